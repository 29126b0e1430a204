"""Commands for writing a polyaxonfile. They need no server, and import the reader only when they run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from importlib.resources import files as package_files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from polyaxon.agent.files.disk_full import DISK_FULL_ERRNOS
from polyaxon.cli.display import traits_of
from polyaxon.cli.files import file_options, find_files, load, load_side_files, parse_params, sweep_options
from polyaxon.cli.output import json_option, note, print_json
from polyaxon.spec.problems import InvalidSpec, Problem
from polyaxon.spec.quantities import SIZES

if TYPE_CHECKING:
    from polyaxon.formats.core.reading import Reading


@click.command()
@file_options
@sweep_options
@click.option("--merged", is_flag=True, help="Print the files merged into one, instead of the summary.")
@json_option
def check(files: Sequence[Path], params: Sequence[str], sweep: dict[str, Any], merged: bool, as_json: bool) -> None:
    """Check a file, and show what it would run.

    \b
    polyaxon check -f polyaxonfile.yaml -P lr=0.01
    polyaxon check -f polyaxonfile.yaml -f gpu.yaml --merged
    """
    from polyaxon.formats.reader import merged_text, read, with_flags

    paths = find_files(files)
    sources = with_flags(load(paths), sweep)
    side_files = load_side_files(sources, paths[0].parent)
    reading = read(sources, parse_params(params), files=side_files)
    report(reading, as_json, merged_text(sources, side_files) if merged else None)


def report(reading: Reading, as_json: bool, merged: str | None = None) -> None:
    from polyaxon.formats.reader import advice_for
    from polyaxon.formats.summary import summarise

    summary = summarise(reading)
    if summary["steps"] or summary["schedule"]:
        from polyaxon.cli import outline  # only such files need it
    if schedule := summary["schedule"]:
        schedule["due_times"] = outline.next_due_times(schedule)
    if as_json:
        print_json(summary | ({"merged": merged} if merged else {}))
        return
    for problem in reading.blockers:
        note(f"warning: {problem} (`{advice_for(reading.spec).command}` refuses this)")
    for problem in reading.warnings:
        note(f"warning: {problem}")
    click.echo(merged.removesuffix("\n") if merged else "\n".join(_describe(summary)))
    if summary["steps"] and not merged:
        outline.print_steps(summary["graph"])
    if schedule and not merged:
        outline.print_timetable(schedule)


@click.command()
def schema() -> None:
    """Print the JSON Schema of a polyaxonfile, for editors.

    \b
    polyaxon schema > polyaxonfile.schema.json
    """
    from polyaxon.formats.json_schema import json_schema

    print_json(json_schema())


@click.command()
@click.argument("path", type=click.Path(path_type=Path), default="polyaxonfile.yaml")
def init(path: Path) -> None:
    """Write a commented polyaxonfile to start from.

    \b
    polyaxon init
    polyaxon init sweep.yaml
    """
    starter = package_files("polyaxon.formats.polyaxon.v1").joinpath("starter.yaml").read_bytes()
    try:
        with path.open("xb") as file:
            file.write(starter)
    except OSError as error:
        if error.errno in DISK_FULL_ERRNOS:
            path.unlink(missing_ok=True)
        raise InvalidSpec([Problem(f"cannot be written: {error.strerror}; name another file", str(path))]) from None
    note(f"Wrote {path}. Run it with `polyaxon run -f {path} --follow`.")


def _describe(summary: dict[str, Any]) -> Iterator[str]:
    if steps := summary["steps"]:
        yield f"A valid {summary['kind']} of {steps:,} step{'s' * (steps != 1)}."
        return
    framework = f" ({summary['framework']})" if summary["framework"] else ""
    yield f"A valid {summary['kind']}{framework}."
    each = " of one trial" if traits_of(summary).has_trials else ""
    if summary["trials"] is not None:
        yield f"Trials: {summary['trials']:,}"
    yield f"Replicas{each}: " + ", ".join(f"{count} {role}" for role, count in summary["replicas"].items())
    yield f"Total resources{each}:" + ("" if summary["total_resources"] else " none set")
    for name, bounds in (summary["total_resources"] or {}).items():
        unit = " MiB" if name in SIZES else ""
        yield f"  {name}: " + ", ".join(f"{bound} {amount}{unit}" for bound, amount in bounds.items())
    if commands := summary["commands"]:
        yield f"Commands ({len(commands)} of {summary['trials'] or 'the'} trials):" if each else "Command:"
        yield from (f"  {line}" for command in commands for line in command.splitlines())
