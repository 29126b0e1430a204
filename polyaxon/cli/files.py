"""Finds and loads the files and the `-P` values that a command is given."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
    files_option("A polyaxonfile, manifest or sweep; each further one overrides. Default: polyaxonfile.yaml."),
    param_option,
)


_SWEEP_FLAGS = {
    "concurrency": ("N", "How many trials of a sweep, or steps of a pipeline, run at once."),
    "max_trials": ("N", "How many trials a sweep makes in all."),
    "max_duration": ("TIME", "For how long a sweep makes trials, such as 2h."),
    "image": ("NAME", "The image of a W&B sweep's trials."),
    "cpu": ("CORES", "For each trial of a W&B sweep."),
    "memory": ("SIZE", "Likewise, such as 8Gi."),
    "gpu": ("N", "Likewise."),
    "secret": ("NAME", "A secret of the catalogue, for each trial of a W&B sweep."),
    "volume": ("NAME[:PATH]", "Likewise a volume, which the trial finds at PATH, such as ./data."),
}


def sweep_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the flags for what a sweep's file may not be able to say. They reach the command as one dict, `sweep`."""

    @functools.wraps(command)
    def with_sweep(**others: Any) -> Any:
        sweep = {name: others.pop(name) for name in _SWEEP_FLAGS}
        try:
            return command(sweep=sweep, **others)
        except InvalidSpec as error:
            from polyaxon.formats.core.run_flags import by_flag

            raise InvalidSpec(by_flag(error.problems)) from None

    options = (
        click.option(f"--{name.replace('_', '-')}", metavar=metavar, help=text, multiple=name in ("secret", "volume"))
        for name, (metavar, text) in _SWEEP_FLAGS.items()
    )
    return combine(*options)(with_sweep)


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
