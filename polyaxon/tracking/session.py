"""Decides, on first use, where this process's records go: to its job's spool, to an external run, or nowhere."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

from . import job
from .endings import ExitWatcher
from .notices import warn_once
from .writer import Writer

if TYPE_CHECKING:
    from .external import ExternalRun

FLUSH_TIMEOUT = 10.0


class Session:
    def __init__(self) -> None:
        self._writer: Writer | None = None
        self._outputs: Path | None = None
        self._last_outputs: Path | None = None
        self._is_open = False
        self._is_offline: bool | None = None
        self.runs_begun = 0
        """How often `begin` has replaced an earlier run."""
        self._opening = threading.RLock()
        # Chosen now, so that children that are forked before the first call agree on the run.
        self._key = os.urandom(16).hex()
        self._is_owner = True
        self._has_forked = False
        self._run: ExternalRun | None = None
        self._ended: list[ExternalRun] = []
        self._exit_watcher = ExitWatcher(self._close)
        if not job.is_managed():
            self._exit_watcher.watch_exit()
        atexit.register(self._at_exit)
        os.register_at_fork(after_in_parent=self._in_parent, after_in_child=self._in_child)

    def write(self, line: str) -> None:
        if not self._is_open:
            self._open()
        writer = self._writer
        if writer and line:
            writer.write(line)

    def outputs(self, may_be_ended: bool = False) -> Path | None:
        if job.is_managed() and os.environ.get("POLYAXON_RUN_OUTPUTS_PATH"):
            return Path(os.environ["POLYAXON_RUN_OUTPUTS_PATH"])
        if may_be_ended and self._last_outputs and not self._is_open:
            return self._last_outputs
        self._open()
        return self._outputs

    def begin(self, project: str, is_offline: bool | None = None) -> None:
        """Begins a new external run, which this process owns. `is_offline` also holds for the runs after it."""
        if is_offline is not None:
            self._is_offline = is_offline
        if self._run and self._run.adopt(project, self._stays_on_disk()):
            return
        if self._is_open or self._ended:
            self.runs_begun += 1
        if self._is_open or not self._is_owner:
            self.end("succeeded", "its script began another run", FLUSH_TIMEOUT)
            self._reset()
        self._is_owner = True
        self._open(project)

    def exit_status(self) -> tuple[str, str]:
        return self._exit_watcher.exit_status()

    def end(self, status: str, message: str, timeout: float | None) -> None:
        """Ends the external run. With no timeout it waits for the whole backlog, unless the script was stopped."""
        if self._is_owner and self._has_forked and not job.is_managed():
            self._open(only_if_used=True)
        run = self._run
        if not run:
            return
        after_backlog = timeout is None and self._exit_watcher.exit_status()[0] != "stopped"
        try:
            run.end(status, message, FLUSH_TIMEOUT if timeout is None else timeout, after_backlog)
        finally:  # or after Ctrl-C the exit would wait again
            self._ended.append(run)
            self._last_outputs = self._outputs
            self._reset()

    def _stays_on_disk(self) -> bool:
        return job.is_offline() if self._is_offline is None else self._is_offline

    def _reset(self) -> None:
        writer, self._writer, self._outputs, self._run = self._writer, None, None, None
        self._key, self._is_open = os.urandom(16).hex(), False
        if writer:
            writer.close()

    def _open(self, project: str | None = None, only_if_used: bool = False) -> None:
        with self._opening:
            if self._is_open:
                return
            try:
                if job.is_no_op():
                    pass
                elif job.is_managed():
                    self._open_in_job()
                elif not self._open_outside(project, only_if_used):
                    return
            except (LookupError, OSError, ValueError, RuntimeError, ImportError) as error:
                if only_if_used:
                    return
                warn_once(f"nothing is tracked: {error}")
            self._is_open = True

    def _open_in_job(self) -> None:
        folder = job.spool_path()
        if not (folder and Path(folder).is_dir()):
            raise LookupError("this job has no route to the server")
        self._writer = Writer(Path(folder))

    def _open_outside(self, project: str | None, only_if_used: bool) -> bool:
        # A job pays for none of these, and lacks what they import.
        from ..agent.startup.polyaxon_hooks.provenance import machine_line, python_line
        from .destination import find
        from .external import ExternalRun
        from .outbox import Outbox

        destination = find(self._stays_on_disk())
        outbox = Outbox(destination.home, self._key)
        if only_if_used and not outbox.path.exists():
            return False
        outbox.make()
        if self._is_owner:
            self._run = ExternalRun(outbox, destination, project)
            self._exit_watcher.watch()
            multiprocessing = sys.modules.get("multiprocessing")
            if multiprocessing and multiprocessing.current_process().name != "MainProcess":
                self._close_after_children()  # such a process skips atexit
        self._writer = Writer(outbox.spool, python_line() + machine_line() if self._is_owner else "")
        self._outputs = outbox.outputs
        return True

    def _at_exit(self) -> None:
        if job.is_managed() or not self._close_after_children():
            self._close()

    def _close_after_children(self) -> bool:
        """Has multiprocessing's own exit close the run, if that is still to come. To join a Manager here would hang."""
        util = sys.modules.get("multiprocessing.util")
        if not util or util.is_exiting():
            return False
        util.Finalize(None, self._close, exitpriority=-1)  # below 0: after the children are joined
        return True

    def _close(self) -> None:
        with contextlib.suppress(KeyboardInterrupt):  # the script is leaving anyway
            self.end(*self._exit_watcher.exit_status(), None)
            deadline = time.monotonic() + FLUSH_TIMEOUT
            while self._ended:
                self._ended.pop().clean_up(max(0, deadline - time.monotonic()))

    def _in_parent(self) -> None:
        self._has_forked = True

    def _in_child(self) -> None:
        self._opening = threading.RLock()
        for run in filter(None, [self._run, *self._ended]):
            run.outbox.release()
        self._is_owner, self._run, self._ended = False, None, []
        self._exit_watcher.stop_watching()
        if self._writer:
            self._writer.close()
