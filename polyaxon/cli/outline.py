"""Describes a file's steps and its timetable, for `polyaxon check`."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice

import click

from polyaxon.cli import graph
from polyaxon.cli.display import amounts_asked, traits_of
from polyaxon.cli.output import print_table
from polyaxon.client import Json
from polyaxon.lifecycle.due_times import due_times
from polyaxon.spec.operation import Trigger
from polyaxon.spec.timetable import Timetable

DUE_TIMES_SHOWN = 5
MAX_NEEDS = 6
OVERLAPS = {"skip": "is skipped", "wait": "waits for it", "allow": "starts all the same"}
CATCH_UPS = {"latest": "the latest is", "all": "all are", "none": "none is"}


def print_steps(steps: Sequence[Json], path: str = "") -> None:
    """Prints the graph with each step's totals, and then that of each pipeline within it."""
    drawing = graph.draw(steps)
    names = [f"{drawing[place][0]} {step['name']}" if drawing else step["name"] for place, step in enumerate(steps)]
    rows = [(name, _needs(step["needs"]), "; ".join(_facts(step))) for name, step in zip(names, steps, strict=True)]
    click.echo(f"\nThe steps of {path.removesuffix('/')}:" if path else "")
    print_table(("STEP", "AFTER", "RUNS"), rows, keep_first=True)
    if any(step["provisional"] for step in steps):
        click.echo("Provisional totals depend on what earlier steps give, so they may differ in the run.")
    for step in steps:
        if step["steps"]:
            print_steps(step["graph"], f"{path}{step['name']}/")


def next_due_times(schedule: Json) -> list[str]:
    """Returns the first times at which it would fire if it were submitted now."""
    timetable = _timetable(schedule)
    now = datetime.now(UTC).replace(microsecond=0)
    times = (time for time in due_times(timetable, now) if time >= now)
    return [time.isoformat() for time in islice(times, min(timetable.count or DUE_TIMES_SHOWN, DUE_TIMES_SHOWN))]


def print_timetable(schedule: Json) -> None:
    timetable = _timetable(schedule)
    click.echo(f"\nSchedule: {schedule['summary']}")
    if not timetable.at:
        click.echo(f"A firing that is due while the one before still runs {OVERLAPS[timetable.overlap]}.")
        click.echo(f"Of those that are missed while the server is down, {CATCH_UPS[timetable.catch_up]} made up.")
    click.echo("If it is submitted now, it " + ("is first due at:" if schedule["due_times"] else "is never due."))
    for time in schedule["due_times"]:
        click.echo(f"  {timetable.shown(datetime.fromisoformat(time))}")


def _timetable(schedule: Json) -> Timetable:
    return Timetable(**{name: schedule[name] for name in Timetable.model_fields})


def _needs(needs: Sequence[str]) -> str:
    if len(needs) > MAX_NEEDS:
        return f"{needs[0]}, {needs[1]} and {len(needs) - 2:,} more"
    return ", ".join(needs)


def _facts(step: Json) -> Iterator[str]:
    yield _totals(step) + ", provisional" * step["provisional"]
    if step["for_each"]:
        yield f"for each of {_bare(step['for_each'])}"
    if step["trigger"] != Trigger.ALL_SUCCEEDED:
        yield f"trigger {step['trigger']}"
    if step["when"]:
        yield f"when {_bare(step['when'])}"
    if step["cache"]:
        yield "cache"


def _totals(step: Json) -> str:
    if step["steps"]:
        return f"a pipeline of {_counted(step['steps'], 'step')}"
    replicas = ", ".join(f"{count} {role}" for role, count in step["replicas"].items())
    each = replicas + (f" ({step['framework']})" if step["framework"] else "")
    each += f" with {asked}" if (asked := amounts_asked(step["total_resources"] or {})) else ""
    if traits_of(step).has_trials:
        return f"{_counted(step['trials'], 'trial') if step['trials'] else 'trials'}, each {each}"
    return each or f"a {traits_of(step).noun}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _bare(expression: str) -> str:
    is_wrapped = expression.startswith("{{") and expression.endswith("}}") and expression.count("{{") == 1
    return expression[2:-2].strip() if is_wrapped else expression
