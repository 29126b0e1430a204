"""Finds and loads the files and the `-P` values that a command is given."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from polyaxon.cli.options import combine, files_option, param_option
from polyaxon.spec.problems import InvalidSpec, Problem

if TYPE_CHECKING:  # These load pydantic, which commands that read no file should not wait for.
    from polyaxon.formats.core.reading import CommandLineText
    from polyaxon.spec.problems import Source


DEFAULT_NAMES = [
    f"{stem}.{suffix}"
    for stem in ("polyaxon", "polyaxonci", "polyaxon-ci", "polyaxon.ci", "polyaxonfile")
    for suffix in ("yaml", "yml", "json")
]


file_options = combine(
    files_option("A polyaxonfile, Kubeflow job or NNI config; each further one overrides. Default: polyaxonfile.yaml."),
    param_option,
)


def find_files(files: Sequence[Path]) -> list[Path]:
    found = list(files) or [path for path in map(Path, DEFAULT_NAMES) if path.is_file()][:1]
    if not found:
        message = "this folder has no polyaxonfile.yaml; name a file with -f, or run `polyaxon init`"
        raise InvalidSpec([Problem(message)])
    return found


def load(paths: Iterable[Path], flag: str = "-f") -> list[Source]:
    from polyaxon.formats.core.limits import MAX_FILE_BYTES
    from polyaxon.formats.core.parsing import decode

    sources, problems = [], []
    for path in paths:
        name = click.format_filename(path)
        try:
            with path.open("rb") as file:
                sources.append(decode(name, file.read(MAX_FILE_BYTES + 1)))
        except OSError as error:
            problems.append(Problem(f"cannot be read: {error.strerror}; give {flag} the path of a file", name))
        except InvalidSpec as error:
            problems += error.problems
    if problems:
        raise InvalidSpec(problems)
    return sources


def load_side_files(sources: Sequence[Source], folder: Path) -> dict[str, str]:
    """Returns the texts of the files that the sources name. The reader reports a missing one, with its line."""
    from polyaxon.formats.reader import side_files

    def text_of(name: str) -> str | None:
        return load([folder / name])[0].text if os.path.isfile(folder / name) else None  # noqa: PTH113 - never raises

    return side_files(sources, text_of)


def parse_params(params: Sequence[str]) -> dict[str, CommandLineText]:
    from polyaxon.formats.core.reading import CommandLineText

    parts = [param.partition("=") for param in params]
    if faulty := [name + equals + value for name, equals, value in parts if not (name.strip() and equals)]:
        raise InvalidSpec(Problem(f"{param!r} is not a name with a value; write NAME=VALUE", "-P") for param in faulty)
    return {name.strip(): CommandLineText(value) for name, _, value in parts}
