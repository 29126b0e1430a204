"""What goes into a reader, and what comes out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from polyaxon.formats.core.report import Cursor
from polyaxon.spec.operation import Operation
from polyaxon.spec.problems import Problem
from polyaxon.spec.workload import Template, Workload


class CommandLineText(str):
    """A `-P` value: its type is not known until the file's inputs are."""


class AcceptedParams(dict[str, Any]):
    """Params with which a stored run is read again. Their names were checked when it was submitted."""


@dataclass(frozen=True)
class Given:
    """What comes with a file."""

    params: Mapping[str, Any]
    env: dict[str, str]
    files: Mapping[str, str]
    """The texts of the files that it names, by those names."""


@dataclass(frozen=True)
class Reading:
    """What a reader makes of a valid file."""

    operation: Operation
    warnings: list[Problem] = field(default_factory=list)
    blockers: list[Problem] = field(default_factory=list)
    """What a valid file may say but cannot run with: warnings in `check`, errors at submission."""
    commands: list[str] = field(default_factory=list)
    trials: int | None = None
    given_params: dict[str, Any] = field(default_factory=dict)
    """The params passed to the reader, typed. Reading again with these gives the same Operation."""
    code_folder: str | None = "."
    """What `run` uploads unless it is told otherwise, relative to the first file's folder."""

    @property
    def spec(self) -> Workload:
        return self.operation.workload


@dataclass(frozen=True)
class Advice:
    """The remedies that messages and pages give, in the terms of the dialect that the user wrote."""

    command: str = "run"
    pass_param: str = "pass it in run.cmd, as in --{name}={{{{ {name} }}}}, and have the script use that"
    report_metric: str = ""
    """Replaces the usual advice for a trial that has not logged its objective."""
    report_example: str = 'tracking.log_metrics(**{{"{name}": 0.31}})'
    search_title: str = ""
    """Replaces the algorithm's name on a group's page."""
    drop_accelerators: str = ". --no-accelerators drops what it asks of them"
    other_tpu: str = ""
    force: str = ""


@dataclass(frozen=True)
class Dialect:
    """One file format. `formats/reader.py` lists them."""

    name: str
    recognises: Callable[[Cursor], bool]
    read: Callable[[Cursor, Given], Reading]
    instantiate: Callable[[Template, Given], Workload] | None = None
    """Needed if `read` gives templates. Raises InvalidSpec for params that do not fit."""
    side_files: Callable[[Cursor], list[str]] = lambda _: []
    """Returns the names of the other files that `read` will want."""
    advice: Advice = Advice()


def shown_command(spec: Workload) -> str:
    """For `check`: a line for each role, where they have commands of their own."""
    own = {role.name: role.command or spec.command or "" for role in spec.roles}
    if len(set(own.values())) > 1:
        return "\n".join(f"{name}: {command}" for name, command in own.items())
    return next(iter(own.values()), "")
