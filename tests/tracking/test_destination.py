import json

import pytest

from polyaxon.tracking import destination


@pytest.fixture
def find(tmp_path, monkeypatch):
    (tmp_path / "login.json").write_text(json.dumps({"url": "https://team.example", "token": "kept"}))

    def with_variables(**variables):
        for name, value in {"HOME": str(tmp_path), **variables}.items():
            monkeypatch.setenv(f"POLYAXON_{name}", value)
        return destination.find()[1:]

    return with_variables


@pytest.mark.parametrize(
    ("variables", "found"),
    [
        ({}, ("https://team.example", "kept")),
        ({"HOST": "https://team.example/"}, ("https://team.example", "kept")),
        ({"TOKEN": "given"}, ("https://team.example", "given")),
        ({"HOST": "other.example", "TOKEN": "given"}, ("http://other.example", "given")),
    ],
)
def test_a_script_reports_to_the_server_of_polyaxon_login_unless_the_variables_say_otherwise(find, variables, found):
    assert find(**variables) == found


@pytest.mark.parametrize("host", ["https://other.example", "http://team.example"])
def test_the_kept_token_goes_to_no_other_host(find, host):
    with pytest.raises(LookupError, match="POLYAXON_TOKEN holds no token"):
        find(HOST=host)
