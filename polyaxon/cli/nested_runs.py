"""Prints the runs that an experiment's script began."""

from collections.abc import Callable

import click

from polyaxon.cli.output import print_table
from polyaxon.client import Json


def show_nested_runs(experiment: Json, cell: Callable[[object], object]) -> None:
    if not (runs := experiment.get("runs")):
        return
    first = runs["results"][0]
    header = [*(f"params.{name}" for name in first["params"]), *(f"metric.{name}" for name in first["metrics"])]
    rows = [
        (run["id"], run["name"], run["status"], *map(cell, [*run["params"].values(), *run["metrics"].values()]))
        for run in runs["results"]
    ]
    click.echo()
    print_table(("RUN", "NAME", "STATUS", *header), rows)
    if more := runs["count"] - len(rows):
        click.echo(f"and {more:,} more; `polyaxon ls --group {experiment['id']}` lists them")
