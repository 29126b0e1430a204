import pytest

from polyaxon.storage.links import follow

LINKS = {"latest": "runs/7", "runs/7/best": "../6/model", "up": "..", "etc": "/etc", "a": "b", "b": "a"}


@pytest.mark.parametrize(
    ("path", "target", "links"),
    [
        ("runs//./7", "runs/7", []),
        ("runs/..", ".", []),
        ("latest/best", "runs/6/model", ["latest", "runs/7/best"]),
        ("latest/../log", "runs/log", ["latest"]),
        ("/runs", None, []),
        ("up/runs", None, ["up"]),
        ("etc/hosts", None, ["etc"]),
    ],
)
def test_a_path_leads_where_a_file_system_would_take_it_and_never_out(path, target, links):
    assert follow(path, LINKS.get) == (target, links)


def test_a_circle_leads_nowhere():
    assert follow("a", LINKS.get).target is None
