"""The hook's own decisions, with a stand-in for the client. `test_wandb_client.py` has the real one."""

import json
import os
import sys
from types import SimpleNamespace

import pytest

from polyaxon.agent.startup.polyaxon_hooks.wandb_client import Account
from polyaxon.agent.startup.polyaxon_hooks.wandb_runs import Runs


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    monkeypatch.setattr(sys, "argv", ["train.py"])
    (tmp_path / "spool").mkdir()
    runs = Runs(str(tmp_path / "spool"))
    yield runs
    runs.spool.close()


@pytest.fixture
def wandb(runs):
    settings = SimpleNamespace(mode="online", console="auto", base_url="https://api.wandb.ai", api_key=None)
    client = SimpleNamespace(
        setup=lambda: SimpleNamespace(settings=settings),
        login=lambda key=None, host=None: f"logged in while {settings.mode}",
        init=lambda mode=None, settings=None: mode,
    )
    Account(client, runs).install()
    return client


def spooled(tmp_path):
    return [json.loads(line) for path in (tmp_path / "spool").iterdir() for line in path.read_text().splitlines()]


@pytest.mark.parametrize(
    ("env", "netrc", "mode"),
    [
        ({}, "", "offline"),
        ({"WANDB_API_KEY": "", "WANDB_BASE_URL": "https://api.wandb.ai/"}, "", "offline"),
        ({}, "machine github.com login a password b\ndefault login c password d", "offline"),
        ({}, "not a netrc", "offline"),
        ({}, "machine api.wandb.ai login user password k", None),
        ({}, "machine api.forge.coreweave.com login user password k", None),
        ({"WANDB_API_KEY": "k"}, "", None),
        ({"WANDB_IDENTITY_TOKEN_FILE": "/token"}, "", None),
        ({"WANDB_BASE_URL": "https://wandb.lab.example"}, "", None),
        ({"WANDB_MODE": "disabled"}, "", None),
    ],
)
def test_only_a_client_without_an_account_is_sent_offline(wandb, tmp_path, env, netrc, mode):
    os.environ.update(env)
    (tmp_path / ".netrc").write_text(netrc)

    assert wandb.init() == mode


def test_a_bare_login_succeeds_at_once_and_a_later_key_brings_the_client_back_online(wandb):
    assert wandb.login() is True
    assert wandb.init(mode="online") == wandb.setup().settings.mode == "offline"
    assert wandb.setup().settings.console == "off"

    assert wandb.login("k") == "logged in while online"
    assert wandb.setup().settings.console == "auto"
    assert wandb.init() is None


def test_in_a_notebook_a_bare_login_asks_as_usual(wandb, monkeypatch):
    os.environ["JPY_SESSION_NAME"] = "Untitled.ipynb"
    monkeypatch.setitem(sys.modules, "ipykernel", sys)

    assert wandb.login() == "logged in while online"


def test_a_later_rank_is_not_heard_of_until_it_logs_so_that_rank_0_has_the_job(runs, tmp_path):
    os.environ["LOCAL_RANK"] = "1"
    lr = SimpleNamespace(key="lr", nested_key=[], value_json="0.1")

    runs.get("a").configure(SimpleNamespace(update=[lr]))
    assert spooled(tmp_path) == []

    runs.get("a").finish(SimpleNamespace(exit_code=0))
    assert spooled(tmp_path) == [
        {"via": "wandb", "run": "a", **record}
        for record in ({"script": "train.py"}, {"params": {"lr": 0.1}}, {"status": "succeeded"})
    ]
