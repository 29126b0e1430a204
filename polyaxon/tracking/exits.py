"""Finds the SystemExit that ends a script. Python tells no exit hook the code, and no hook sees a `raise`."""

from __future__ import annotations

import functools
import gc
import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn


def watch(on_exit: Callable[[SystemExit], None]) -> None:
    """The interpreter reads the exception's `code` once no frame is left, and nobody else reads it then.

    So that attribute becomes a property that passes all on.
    """
    attributes = gc.get_referents(vars(SystemExit))[0]  # the dict behind a built-in type's read-only view
    original = attributes["code"]

    def read(error: SystemExit) -> Any:
        if sys._getframe().f_back is None and threading.current_thread() is threading.main_thread():
            on_exit(error)
        return original.__get__(error)

    attributes["code"] = property(read, original.__set__, original.__delete__)
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    if sys.version_info < (3, 12):  # there `sys.exit` makes no exception object unless somebody looks at it
        _replace_sys_exit()
        _look_when_callers_return()


def _replace_sys_exit() -> None:
    original = sys.exit

    @functools.wraps(original)
    def raising(code: Any = None) -> NoReturn:
        raise SystemExit if code is None else SystemExit(code)

    for holder in gc.get_referrers(original):  # `from sys import exit` may have come first
        if isinstance(holder, dict) and "__name__" in holder:
            holder.update({name: raising for name, value in holder.items() if value is original})


def _look_when_callers_return() -> None:
    """`sys.exit(main())` holds the original already if it is `main` that imports us."""
    frame = sys._getframe()
    while frame.f_back:
        if frame.f_trace is None and "exit" in frame.f_back.f_code.co_names:
            frame.f_trace = _TraceOnRelease()
        frame = frame.f_back


class _TraceOnRelease:
    """Goes with its frame, and then turns tracing on until the next call. Tracing looks at every exception."""

    def __call__(self, *_: Any) -> None:
        """A debugger may call a frame's `f_trace`."""

    def __del__(self) -> None:
        if sys.gettrace() is None:
            sys.settrace(lambda *_: sys.settrace(None))
