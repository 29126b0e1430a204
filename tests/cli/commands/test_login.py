"""The command line's ways to sign in, against a real server."""

import json
import stat

import httpx
import pytest
from click.testing import CliRunner

from polyaxon.cli.main import main
from tests.support.platform import Platform

PASSWORD = "right horse battery"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    platform = Platform(tmp_path_factory.mktemp("accounts"))
    yield platform
    platform.close()


@pytest.fixture
def owner(server):
    assert server.client
    return terminal(server.home.path)


@pytest.fixture
def laptop(tmp_path):
    return terminal(tmp_path)


def terminal(home):
    def run(*args, stdin=None, **env):
        return CliRunner().invoke(main, args, stdin, {"POLYAXON_HOME": str(home), **env}, catch_exceptions=False)

    return run


def status_with(server, token):
    headers = {"Authorization": f"Bearer {token.strip()}"}
    return httpx.get(f"{server.client.url}/api/v1/me/", headers=headers, trust_env=False).status_code


@pytest.mark.slow
def test_a_new_user_logs_in_changes_the_password_and_logs_out(server, owner, laptop, tmp_path):
    url = server.client.url
    with httpx.Client(trust_env=False) as browser:
        link = owner("user", "create", "member").stdout.strip()
        browser.get(link)
        (csrf,) = browser.cookies.values()
        assert browser.post(
            link, data={"password": PASSWORD, "again": PASSWORD, "csrfmiddlewaretoken": csrf}
        ).is_redirect

    wrong = laptop("login", url, "-u", "member", stdin="guess\n")
    assert wrong.exit_code == 2
    assert "password is wrong" in wrong.stderr
    assert list(tmp_path.iterdir()) == []
    assert laptop("login", url, "-u", "member", stdin=f"{PASSWORD}\n").exit_code == 0
    assert stat.S_IMODE((tmp_path / "login.json").stat().st_mode) == 0o600
    assert laptop("whoami").stdout.startswith(f"member on {url}")
    first = laptop("token").stdout

    assert laptop("password", stdin=f"{PASSWORD}\nanother fine phrase\n").exit_code == 0
    assert laptop("login", "-u", "member", stdin="another fine phrase\n").exit_code == 0
    second = laptop("token").stdout
    assert status_with(server, first) == 401
    assert status_with(server, second) == 200
    assert json.loads(laptop("logout", "--json").stdout) == {"url": url, "revoked": True}
    assert status_with(server, second) == 401
    assert list(tmp_path.iterdir()) == []


def test_a_kept_token_yields_to_the_environment_and_goes_to_no_other_host(server, owner, laptop):
    url, token = server.client.url, owner("token", "create", "laptop").stdout
    assert laptop("login", url, stdin=token).exit_code == 0

    assert laptop("token", POLYAXON_HOST=f"{url}/").stdout == token
    assert laptop("token", POLYAXON_TOKEN="other").stdout == "other\n"
    elsewhere = laptop("whoami", POLYAXON_HOST=url.replace("127.0.0.1", "localhost"))
    assert elsewhere.exit_code == 2
    assert "POLYAXON_TOKEN must be too" in elsewhere.stderr

    assert "laptop" in owner("token", "ls").stdout
    assert owner("token", "revoke", "laptop").exit_code == 0
    assert "run `polyaxon login`" in laptop("ls").stderr
    assert laptop("logout").exit_code == 0


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["login"], "Say which server"),
        (["login", "ftp://localhost"], "must be a URL"),
        (["token", "revoke", "none"], "no token 'none'"),
        (["token", "create", "ci", "--expires-in", "soon"], "not a duration"),
        (["dashboard", "999"], "no experiment 999"),
        (["user", "invite", "nobody"], "no active user"),
    ],
)
def test_bad_input_is_named(owner, args, words):
    result = owner(*args)

    assert result.exit_code == 2
    assert words in result.stderr


def test_dashboard_opens_a_link_that_signs_in_once(server, owner, monkeypatch):
    opened, pk = [], server.submit("true")
    monkeypatch.setattr("webbrowser.open", opened.append)

    link = owner("dashboard", str(pk), DISPLAY=":0").stdout.strip()

    assert opened == [link]
    assert httpx.get(link, trust_env=False).headers["Location"] == f"/experiments/{pk}/"
    assert httpx.get(link, trust_env=False).status_code == 403
    assert json.loads(owner("dashboard", "--json").stdout).keys() == {"link", "expires_at"}
