"""Writes the flags of `run` and `check` as one further file, so that the server and the editor need nothing else."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from operator import truediv
from typing import Any

from polyaxon.formats.core.parsing import dump
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.tree import Place, ReadBudget, from_value
from polyaxon.spec import nested
from polyaxon.spec.problems import InvalidSpec, Problem, Source
from polyaxon.spec.scalars import Bare, typed

NAME = "(flags)"
OF_ANY_SWEEP = {
    "concurrency": "sweep.concurrency",
    "max_trials": "sweep.max_trials",
    "max_duration": "sweep.max_duration",
}
OF_SECTIONS = {
    "image": "build.image",
    "cpu": "environment.resources.cpu",
    "memory": "environment.resources.memory",
    "gpu": "environment.resources.gpu",
    "secret": "environment.secret_refs",
    "volume": "environment.data_refs",
}
"""The keys of the flags for a dialect that takes a polyaxonfile's sections."""
_MOUNT_PATHS = "environment.mount_paths"


def as_source(flags: Mapping[str, Any], root: Cursor, *, takes_sections: bool, is_pipeline: bool) -> Source:
    """Returns the file that says what the flags do, over the merged files. Raises InvalidSpec for one that cannot."""
    keys = {"concurrency": "concurrency"} if is_pipeline else OF_ANY_SWEEP | (OF_SECTIONS if takes_sections else {})
    if refused := [flag for flag in flags if flag not in keys]:
        raise InvalidSpec(Problem(_why_not(flag), _spelled(flag)) for flag in refused)
    file: dict[str, Any] = {}
    for key, value in (entry for flag in flags for entry in _entries(flag, keys[flag], flags[flag], root)):
        file = nested.with_value(file, tuple(key.split(".")), value)
    try:
        return Source(NAME, dump(from_value(file, Place(NAME), ReadBudget())))
    except ValueError as error:
        raise InvalidSpec([Problem(str(error), NAME)]) from None


def by_flag(problems: Iterable[Problem]) -> list[Problem]:
    """Locates the problems of that file at their flags, since the user has never seen it."""
    keys = [*(OF_ANY_SWEEP | OF_SECTIONS).items(), ("volume", _MOUNT_PATHS), ("concurrency", "concurrency")]

    def located(problem: Problem) -> Problem:
        flag = next((flag for flag, key in keys if (problem.path or "").startswith(key)), None)
        return Problem(problem.message, _spelled(flag)) if flag and problem.file == NAME else problem

    return list(dict.fromkeys(map(located, problems)))


def _entries(flag: str, key: str, value: Any, root: Cursor) -> Iterator[tuple[str, Any]]:
    value = Bare(value) if isinstance(value, str) and re.fullmatch(r"[0-9]\w*", value) else value  # needs no quotes
    if flag in ("cpu", "memory", "gpu"):  # a limit on cpu would only throttle a trial
        yield key, {"requests": value, "limits": None if flag == "cpu" else value}
    elif flag in ("secret", "volume"):
        parts = [one.partition(":") if flag == "volume" else (one, "", "") for one in value]
        listed = typed(reduce(truediv, key.split("."), root).node.plain())
        yield key, [*(listed if isinstance(listed, list) else []), *(name for name, _, _ in parts)]
        if paths := {name: path for name, colon, path in parts if colon}:
            yield _MOUNT_PATHS, paths
    else:
        yield key, value


def _why_not(flag: str) -> str:
    if flag in OF_ANY_SWEEP:
        return "this is for a sweep, and the file is a pipeline; set it in the file of the step"
    return "this is only for a W&B sweep, whose file has no key for it; set it in your file, or in a further -f"


def _spelled(flag: str) -> str:
    return f"--{flag.replace('_', '-')}"
