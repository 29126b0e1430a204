"""Sends a run that its script has kept on disk."""

from __future__ import annotations

from pathlib import Path

from ..agent.server import PermanentError
from .delivery import KILLED, RETRYABLE_ERRORS, Delivery
from .destination import OFFLINE, find
from .outbox import Outbox


class NotSent(Exception):
    """The run is still in its folder."""


def send(folder: Path) -> int:
    """Delivers the run, removes its folder, and returns the experiment's id. After a break it goes on from there."""
    outbox = Outbox.at(folder.resolve())
    if outbox.read("run").get("host") != OFFLINE:
        raise NotSent("it is not the folder of an offline run, which a script names as it ends")
    if not outbox.claim():
        raise NotSent("its script still runs, or the folder cannot be written")
    try:
        destination, run = find(), outbox.read("run")
        server = destination.host or str(destination.home)
        if "id" in run and run.get("server") != server:  # that id is another run's here
            raise NotSent(f"a part of it has gone to {run.get('server')}, so send the rest there")
        outbox.write("run", {**run, "server": server})
        Delivery(outbox, destination).finish(outbox.read("ending") or KILLED)
        experiment = int(outbox.read("run")["id"])
        if not outbox.has_records():  # or a child of its script still logs
            outbox.remove()
    except (PermanentError, *RETRYABLE_ERRORS) as error:
        raise NotSent(str(error).rstrip(".")) from error
    finally:
        outbox.release()
    return experiment
