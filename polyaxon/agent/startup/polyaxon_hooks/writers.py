"""Notes which logs a job may write. A gang shares its folders, and `agent/loggers/sharing.py` reads this."""

from __future__ import annotations

import os
import sys

from . import HookFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

WRITERS = "writers"
"""A file beside the spool, with process ids, files and folders. A NUL ends each."""
OWNER = ".polyaxon-writer"
"""A file beside a CSV log on the pods' shared volume, with the name of the replica that writes it."""
PACKAGES = ("lightning.fabric", "lightning_fabric")


def install() -> None:
    """Notes this process, which most event files name, and has the loggers that name none note their paths."""
    _note_process()
    os.register_at_fork(after_in_child=_note_process)
    hooks = {f"{package}.loggers.csv_logs": "writers.adapt_csv_logger" for package in PACKAGES}
    sys.meta_path.insert(0, HookFinder({"tensorboardX.record_writer": "writers.adapt_record_writer", **hooks}))


def adapt_record_writer(module: Any) -> None:
    _note_first_argument(module.RecordWriter, "path")


def adapt_csv_logger(module: Any) -> None:
    _note_first_argument(module._ExperimentWriter, "log_dir", then=_sign)


def _note_first_argument(writer: Any, name: str, then: Callable[[str], None] = lambda _: None) -> None:
    original = writer.__init__

    def start(self: Any, *arguments: Any, **options: Any) -> None:
        path = os.path.realpath(arguments[0] if arguments else options.get(name, ""))
        _note(path)
        original(self, *arguments, **options)
        then(path)

    writer.__init__ = start


def _sign(folder: str) -> None:
    """Pods cannot read each other's notes, so the folder itself says whose it is."""
    replica, outputs = os.environ.get("POLYAXON_SIGNS_LOGS_AS"), os.environ.get("POLYAXON_RUN_OUTPUTS_PATH")
    if replica and outputs and (folder + os.sep).startswith(os.path.realpath(outputs) + os.sep):
        try:
            with open(os.path.join(folder, OWNER), "w") as file:
                file.write(replica)
        except OSError:  # the log then counts for the first replica
            pass


def _note_process() -> None:
    _note(str(os.getpid()))


def _note(mark: str) -> None:
    spool = os.environ.get("POLYAXON_AGENT_SPOOL") or os.environ.get("POLYAXON_SPOOL")
    if spool:
        try:
            with open(os.path.join(os.path.dirname(spool), WRITERS), "ab") as file:
                file.write(os.fsencode(mark) + b"\0")
        except OSError:  # its logs then count for the first replica
            pass
