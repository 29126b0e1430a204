"""Finds out how a script ends: by returning, by an exception, by `sys.exit` or by SIGTERM."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

from .records import as_text

TERMINATED = ("stopped", "its script got SIGTERM")


class WrappedHandler:
    """Wraps a script's own handler of SIGTERM, to note the signal. It compares equal to that handler."""

    def __init__(self, handler: Callable[..., Any], note: Callable[[], None]) -> None:
        self._handler, self._note = handler, note

    def __call__(self, number: int, frame: FrameType | None) -> Any:
        self._note()
        return self._handler(number, frame)

    def __eq__(self, other: object) -> bool:
        return self._handler == other

    def __hash__(self) -> int:
        return hash(self._handler)


class ExitWatcher:
    def __init__(self, before_dying: Callable[[], None]) -> None:
        self._before_dying = before_dying
        self._previous: Any = None
        self._was_terminated = False
        self._sees_later_handlers = False
        self._exit: SystemExit | None = None
        self._inherited: BaseException | None = None
        self._uncaught: Callable[[], BaseException | None] = lambda: None

    def watch_exit(self) -> None:
        """Notes the exception that ends a script outside the platform. A job's library lacks the module for it."""
        from ..agent.startup.polyaxon_hooks import exits

        def note(error: SystemExit, _: Any) -> None:
            if threading.current_thread() is threading.main_thread():
                self._exit = error

        exits.on_exit(note)
        self._uncaught = exits.uncaught
        # There `sys.exit` makes no exception object unless somebody looks at it.
        if sys.version_info < (3, 12) and sys.implementation.name == "cpython":
            _replace_sys_exit()
            _look_when_callers_return()

    def watch(self) -> None:
        previous = signal.getsignal(signal.SIGTERM)
        if self._previous is None and previous not in (None, signal.SIG_IGN):
            with contextlib.suppress(ValueError):  # only the main thread may
                signal.signal(signal.SIGTERM, self._on_sigterm)
                self._previous = previous
        if not self._sees_later_handlers:
            self._sees_later_handlers = True
            self._watch_later_handlers()

    def stop_watching(self) -> None:
        """Restores the earlier handler in a forked child, which must die as promptly as it would without us."""
        self._exit, self._inherited = None, sys.exc_info()[1]
        if self._owns_sigterm:
            signal.signal(signal.SIGTERM, self._previous)
            self._previous = None

    def exit_status(self) -> tuple[str, str]:
        """Returns the status and the message of a script that ends now."""
        error = self._error()
        if self._was_terminated:
            return TERMINATED
        if isinstance(error, KeyboardInterrupt):
            return "stopped", "its script was interrupted"
        if isinstance(error, SystemExit):
            if error.code is not None and not (isinstance(error.code, int) and error.code == 0):
                return "failed", f"its script exited with: {as_text(error.code)}"[:1000]
        elif error is not None:
            return "failed", f"{type(error).__name__}: {as_text(error)}"[:1000]
        return "succeeded", "its script has ended"

    def _error(self) -> BaseException | None:
        passing = sys.exc_info()[1]  # multiprocessing ends a process while its exception is on the way
        if passing is not None and passing is not self._inherited:
            return passing
        if hasattr(sys, "ps1"):  # a prompt outlives its errors
            return None
        return self._exit or self._uncaught()

    @property
    def _owns_sigterm(self) -> bool:
        return bool(signal.getsignal(signal.SIGTERM) == self._on_sigterm)

    def _watch_later_handlers(self) -> None:
        """Wraps the SIGTERM handlers that are installed later. One may save and exit with 0, which is still a stop."""
        original = signal.signal

        @functools.wraps(original)
        def install(signalnum: int, handler: Any) -> Any:
            is_ours = handler == self._on_sigterm or isinstance(handler, WrappedHandler)
            if signalnum == signal.SIGTERM and callable(handler) and not is_ours:
                handler = WrappedHandler(handler, self._note_sigterm)
            return original(signalnum, handler)

        signal.signal = install

    def _note_sigterm(self) -> None:
        self._was_terminated = True

    def _on_sigterm(self, number: int, frame: FrameType | None) -> None:
        self._note_sigterm()
        if callable(self._previous):
            self._previous(number, frame)
        elif self._owns_sigterm:  # or a later handler has called us, as Lightning's does, and will end the script
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            try:
                self._before_dying()
            finally:
                os.kill(os.getpid(), signal.SIGTERM)


def _replace_sys_exit() -> None:
    original = sys.exit

    @functools.wraps(original)
    def raising(code: Any = None) -> NoReturn:
        raise SystemExit if code is None else SystemExit(code)

    for holder in gc.get_referrers(original):  # `from sys import exit` may have come first
        if isinstance(holder, dict) and "__name__" in holder:
            holder.update({name: raising for name, value in holder.items() if value is original})


def _look_when_callers_return() -> None:
    """Catches the exit in `sys.exit(main())`, which holds the original function if it is `main` that imports us."""
    frame = sys._getframe()
    while frame.f_back:
        if frame.f_trace is None and "exit" in frame.f_back.f_code.co_names:
            frame.f_trace = _TraceOnRelease()
        frame = frame.f_back


class _TraceOnRelease:
    """Turns tracing on, until the next call, when its frame is released. Tracing makes Python build each exception."""

    def __call__(self, *_: Any) -> None:
        """Does nothing, but must exist: a debugger may call a frame's `f_trace`."""

    def __del__(self) -> None:
        if sys.gettrace() is None:
            sys.settrace(lambda *_: sys.settrace(None))
