"""What goes into a reader, and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from polyaxon.spec.problems import Problem
from polyaxon.spec.workload import Workload


@dataclass(frozen=True)
class Source:
    name: str
    text: str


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
    spec: Workload
    """For a group, that of one trial."""
    warnings: list[Problem] = field(default_factory=list)
    obstacles: list[Problem] = field(default_factory=list)
    """What a valid file may say but cannot run with: warnings in `check`, errors at submission."""
    commands: list[str] = field(default_factory=list)
    trials: int | None = None
    given_params: dict[str, Any] = field(default_factory=dict)
    """The params passed to the reader, typed. Reading again with these gives the same Workload."""
    code_folder: str | None = "."
    """What `run` uploads unless it is told otherwise, relative to the first file's folder."""
