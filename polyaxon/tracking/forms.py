"""Lets a function be called as in Polyaxon 1.1 and 2.x too, where its parameters differ from those of our own."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound="Callable[..., None]")


def also_data_first(parameter: str, *order: str) -> Callable[[Function], Function]:
    """Also takes `(data, name=None, *order)` for a function whose parameters begin with `name` and `parameter`."""

    def decorate(function: Function) -> Function:
        @wraps(function)
        def either(*args: Any, **options: Any) -> None:
            if parameter not in options and _is_data_first(args):
                options.update(zip(("data", "name", *order), args))
                data = options.pop("data", None)
                own_name = os.path.splitext(os.path.basename(data))[0] if _is_file(data) else parameter  # noqa: PTH119, PTH122
                args = (options.pop("name", None) or own_name, data)
            function(*args, **options)

        return cast("Function", either)

    return decorate


def also_bins_third(function: Function) -> Function:
    """Also takes `(name, values, bins, max_bins, step)`, wherever the third argument cannot be a step."""

    @wraps(function)
    def either(*args: Any, **options: Any) -> None:
        if len(args) > 3 or (len(args) == 3 and ("step" in options or _is_bins(args[2]) or "max_bins" in options)):
            options.update(zip(("bins", "max_bins", "step", "timestamp"), args[2:]))
            args = args[:2]
        function(*args, **options)

    return cast("Function", either)


def _is_data_first(args: tuple[Any, ...]) -> bool:
    if len(args) < 2:
        return True
    if isinstance(args[0], str):
        return isinstance(args[1], str) and _is_file(args[0]) and not _is_file(args[1])
    return isinstance(args[1], str) and not isinstance(args[0], int)


def _is_file(given: Any) -> bool:
    return isinstance(given, (str, os.PathLike)) and os.path.isfile(given)  # noqa: PTH113 - it raises for no name


def _is_bins(given: Any) -> bool:
    return isinstance(given, (str, list, tuple, range)) or bool(getattr(given, "shape", ()))
