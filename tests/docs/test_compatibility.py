"""The first promise of docs/reference/compatibility.md."""

from polyaxon.cli.commands.listing import ls
from polyaxon.client import Client
from tests.support import surface


def test_nothing_public_is_gone():
    assert surface.lost(surface.pinned(), surface.current()) == []


def test_a_removal_and_a_renamed_argument_are_noticed(monkeypatch):
    monkeypatch.setattr(ls, "params", [option for option in ls.params if "--csv" not in option.opts])
    monkeypatch.setattr(Client, "get", lambda self, pk: None, raising=False)
    monkeypatch.delattr(Client, "cluster")

    assert surface.lost(surface.pinned(), surface.current()) == [
        "python polyaxon.client.Client.cluster",
        "command polyaxon ls: --csv",
        "python polyaxon.client.Client.get: 1=experiment",
    ]
