"""The interface of a reader: the Dialect that describes it, what it is given and the Reading that it returns."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.templates import Sandbox
from polyaxon.lifecycle.diagnosis import Remedies
from polyaxon.spec.kinds import Kind
from polyaxon.spec.operation import Operation
from polyaxon.spec.problems import Problem
from polyaxon.spec.workload import Scope, Template, Workload

NO_END = "with no limit on trials or time, it runs until it is stopped"
"""How a reader begins its warning of a sweep with no end."""
Loader = Callable[[str], str | None]
"""Gives the text of a file, by its path from the first file's folder."""


class CommandLineText(str):
    """A `-P` value: its type is not known until the file's inputs are."""


class AcceptedParams(dict[str, Any]):
    """Params for a stored template. Their names are not checked, since that was done at submission."""


@dataclass(frozen=True)
class Given:
    """The params, variables and side files that are submitted with a file."""

    params: Mapping[str, Any]
    env: dict[str, str]
    files: Mapping[str, str]
    """The texts of the files that it names, by those names."""
    scope: Scope = field(default_factory=Scope)
    sandbox: Sandbox | None = None
    """That of its pipeline, whose steps share one limit on the work of templates."""


@dataclass(frozen=True)
class Reading:
    """The result of reading a valid file: its Operation, with warnings and a preview."""

    operation: Operation
    warnings: list[Problem] = field(default_factory=list)
    blockers: list[Problem] = field(default_factory=list)
    """Problems that keep a valid file from running. They are warnings in `check`, and errors at submission."""
    commands: list[str] = field(default_factory=list)
    trials: int | None = None
    given_params: dict[str, Any] = field(default_factory=dict)
    """The params passed to the reader, typed. Reading again with these gives the same Operation."""
    code_folder: str | None = "."
    """What `run` uploads unless it is told otherwise, relative to the first file's folder."""
    code_paths: list[str] = field(default_factory=list)
    """For a tool that starts in the current folder, the paths of the code that the command names, likeliest first."""
    is_provisional: bool = False
    """Whether values that are not known yet decide its replicas, its resources or its trials."""
    kind_as_written: Kind | None = None
    """What `check` calls it, if its format has one word for two of our kinds."""

    @property
    def spec(self) -> Workload:
        return self.operation.workload


@dataclass(frozen=True)
class Advice:
    """The remedies that messages and pages give, in the terms of the dialect that the user wrote."""

    command: str = "run"
    pass_param: str = "pass it in run.cmd, as in --{name}={{{{ {name} }}}}, and have the script use that"
    report_metric: str = ""
    """Replaces the usual advice for a trial that has not logged its objective. `{logged}` is what it did log."""
    report_example: str = 'tracking.log_metrics(**{{"{name}": 0.31}})'
    search_title: str = ""
    """Replaces the algorithm's name on a group's page."""
    algorithm_names: Mapping[str, str] = field(default_factory=dict)
    """The dialect's own names for our algorithms, on that page."""
    drop_accelerators: str = ". --no-accelerators drops what it asks of them"
    other_tpu: str = ""
    force: str = ""
    remedies: Remedies = field(default_factory=Remedies)
    """Those for failures in a pod."""


@dataclass(frozen=True)
class Dialect:
    """One file format. `formats/reader.py` lists them."""

    name: str
    recognises: Callable[[Cursor], bool]
    read: Callable[[Cursor, Given], Reading]
    instantiate: Callable[[Template, Given], Workload] | None = None
    """Makes a Workload from one of the templates that `read` gives. Raises InvalidSpec for params that do not fit."""
    side_files: Callable[[Cursor], list[str]] = lambda _: []
    """Returns the names of the other files that `read` will want."""
    advice: Advice = Advice()
    takes_sections: bool = False
    """Whether it has no keys for an image or resources, and so takes a polyaxonfile's, and flags for them."""
    find_side_files: Callable[[Cursor, Loader], dict[str, str]] | None = None
    """In place of `side_files`, for files that may name further ones. It returns the texts of all."""

    def load_side_files(self, at: Cursor, load: Loader) -> dict[str, str]:
        if self.find_side_files:
            return self.find_side_files(at, load)
        return {name: text for name in self.side_files(at) if (text := load(name)) is not None}


def shown_command(spec: Workload) -> str:
    """Returns the command as `check` shows it, with a line for each role if their commands differ."""
    own = {
        role.name: role.command or spec.command or shlex.join(role.template.arguments if role.template else ())
        for role in spec.roles
    }
    if len(set(own.values())) > 1:
        return "\n".join(f"{name}: {command}" for name, command in own.items() if command)
    return next(iter(own.values()), "")
