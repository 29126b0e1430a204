"""A client finds its server as the command line does."""

import pytest

from polyaxon.client import BadSetting, Client
from polyaxon.client.settings import Login, save_login


@pytest.fixture(autouse=True)
def _empty_home(monkeypatch, tmp_path):
    monkeypatch.setenv("POLYAXON_HOME", str(tmp_path / "home"))
    for name in ("POLYAXON_HOST", "POLYAXON_TOKEN"):
        monkeypatch.delenv(name, raising=False)


def test_it_finds_the_embedded_server(local, monkeypatch):
    url = local.client.url
    monkeypatch.setenv("POLYAXON_HOME", str(local.home.path))

    assert Client().url == url
    assert Client().me() == Client(url).me() == local.client.me()


def test_the_variables_come_before_the_saved_login(local, monkeypatch):
    url = local.client.url
    save_login(Login("http://127.0.0.1:1", "another"))
    monkeypatch.setenv("POLYAXON_HOST", url.removeprefix("http://"))
    monkeypatch.setenv("POLYAXON_TOKEN", local.home.token_file.read_text())

    assert Client().me() == local.client.me()


def test_it_uses_the_saved_login(local):
    save_login(Login(local.client.url, local.home.token_file.read_text()))

    assert Client().me() == Client(local.client.url).me() == local.client.me()


def test_a_token_goes_only_to_the_server_that_it_is_for(monkeypatch):
    save_login(Login("http://127.0.0.1:1", "saved"))
    monkeypatch.setenv("POLYAXON_HOST", "http://127.0.0.1:2")
    with pytest.raises(BadSetting, match="POLYAXON_TOKEN must be too"):
        Client()

    monkeypatch.setenv("POLYAXON_TOKEN", "given")
    with pytest.raises(BadSetting, match=r"No token is known for http://127\.0\.0\.1:3"):
        Client("http://127.0.0.1:3")


@pytest.mark.slow
def test_it_starts_the_embedded_server_and_says_so(own_platform, monkeypatch, caplog):
    platform = own_platform()
    assert platform.client.me()
    platform.cli("server", "stop")
    monkeypatch.setenv("POLYAXON_HOME", str(platform.home.path))

    client = Client()

    assert client.me()["backend"] == "local"
    assert f"Started a server at {platform.home.running_server().url}" in caplog.text
