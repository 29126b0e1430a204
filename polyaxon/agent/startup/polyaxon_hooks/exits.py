"""Finds out which exception is ending the process, which Python shows to no exit handler."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

LEAST_PATIENCE = 5
OUTERMOST = ("<module>", "_run_module_as_main")
"""The code in which Python begins a script, and a module that `-m` names."""
_calls: list[Callable[[SystemExit, Any], None]] = []


def uncaught() -> BaseException | None:
    """Returns the exception that is ending the program, other than a SystemExit.

    `sys.last_value` also keeps one that C has printed and survived, as NumPy does for a module built for another
    version. The traceback of such a one begins further in.
    """
    traceback = getattr(sys, "last_traceback", None)
    is_fatal = traceback and traceback.tb_frame.f_back is None and traceback.tb_frame.f_code.co_name in OUTERMOST
    return sys.last_value if is_fatal else None


def on_exit(call: Callable[[SystemExit, Any], None]) -> None:
    """Has `call` called with a SystemExit that nothing catches, and its `code`.

    The interpreter reads that attribute once no frame is left, and nobody else reads it then. So it becomes a property.
    Before Python 3.12 it is read after `sys.exit` only if that is written in Python, as `Exit` is.
    """
    _calls.append(call)
    if len(_calls) > 1 or sys.implementation.name != "cpython":
        return
    import gc

    attributes = gc.get_referents(vars(SystemExit))[0]  # the dict behind a built-in type's read-only view
    original = attributes["code"]

    def read(error: SystemExit) -> Any:
        status = original.__get__(error)
        if sys._getframe().f_back is None:
            for each in _calls:
                each(error, status)
        return status

    attributes["code"] = property(read, original.__set__, original.__delete__)
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()


def on_failure(call: Callable[[SystemExit, int], None]) -> None:
    """Has `call` called with the SystemExit that ends the process, and its exit code, unless that is 0."""
    on_exit(lambda error, status: call(error, code_of(status)) if code_of(status) else None)


def code_of(status: Any) -> int:
    return 0 if status is None else int(status) if isinstance(status, int) else 1


def patience() -> float:
    """Returns how long a process that exits waits for its peers. After a stop, they may still be saving."""
    return max(LEAST_PATIENCE, float(os.environ.get("POLYAXON_GRACE_PERIOD") or 0))


class Exit:
    """Stands in for `sys.exit`. Like that, and unlike a function, it is no method when a class holds it."""

    def __init__(self, prepare: Callable[[SystemExit], SystemExit] = lambda error: error) -> None:
        self._prepare = prepare
        self.__module__, self.__name__, self.__qualname__ = "sys", "exit", "exit"

    def __call__(self, status: Any = None) -> Any:
        arguments = () if status is None else status if isinstance(status, tuple) else (status,)
        raise self._prepare(SystemExit(*arguments))

    def __reduce__(self) -> str:
        return "exit"  # so that it pickles as the original does
