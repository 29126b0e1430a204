"""The part of `polyaxon ls` that prints a row for each group of runs."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from polyaxon.cli import display
from polyaxon.cli.connection import connect
from polyaxon.cli.output import BadInput, note, print_json, print_table
from polyaxon.client import Json
from polyaxon.spec.scalars import rounded

Command = TypeVar("Command", bound=Callable[..., Any])

DEFAULT_LIMIT = 100
MAX_IDS = 5


def options(command: Command) -> Command:
    for option in (
        click.option("--count-all", is_flag=True, help="In groups, count runs that have not succeeded too."),
        click.option("--group-over", metavar="A,B", help="The same, by all params that vary but these, such as seed."),
        click.option("--group-by", metavar="A,B", help="A row for each value of these params, with means and spreads."),
    ):
        command = option(command)
    return command


def take_options(filters: Json) -> Json:
    """Takes the options of grouping out of a command's, and returns them as the API names them."""
    by, over, counts_all = (filters.pop(name) for name in ("group_by", "group_over", "count_all"))
    if by is not None and over is not None:
        raise BadInput("Choose one of --group-by and --group-over.")
    if by is None and over is None:
        if counts_all:
            raise BadInput("--count-all is for groups; add --group-by or --group-over.")
        return {}
    return {"group_by": by if over is None else f"~{over}", **({"counted": "all"} if counts_all else {})}


def saved_in(view: Json) -> Json:
    """Returns a saved view's grouping. One that lists a single group's runs gives that group's row."""
    settings = view["settings"]
    return {
        name: settings[name]
        for name in ("group_by", "counted", "like")
        if settings.get("group_by") and name in settings
    }


def show_groups(project: str | None, limit: int | None, filters: Json, *, as_csv: bool, as_json: bool) -> None:
    if as_csv:
        for block in connect().grouped_csv(project=project, limit=limit, **filters):
            click.echo(block, nl=False)
        return
    limit, groups = limit or DEFAULT_LIMIT, list[Json]()
    for page in connect().grouped_pages(project=project, limit=limit, **filters):
        groups += page["results"][: limit - len(groups)]
        if len(groups) == limit:
            break
    if as_json:
        print_json(groups)
    elif groups:
        rows = (_row(group, page["params"], page["columns"]) for group in groups)
        print_table((*page["params"], *page["columns"], "RUNS", "IDS"), rows)
        which = "runs, finished or not, that" if "counted" in filters else "runs that succeeded and"
        note(f"Each figure is the mean ± the sample standard deviation of the n {which} have a finite value.")
    else:
        note("No experiment matches.")
    for sentence in page["notes"]:
        note(sentence)
    if page["count"] > limit:
        note(f"These are the first {limit} of {page['count']:,} groups; --limit shows more.")


def _row(group: Json, params: list[str], columns: list[str]) -> tuple[object, ...]:
    statuses = ", ".join(f"{count} {status}" for status, count in group["statuses"].items())
    ids = ",".join(map(str, group["ids"][:MAX_IDS])) + ",..." * (group["runs"] > MAX_IDS)
    figures = (_figure(group["figures"][column]) for column in columns)
    return *(display.cell(group["params"].get(name)) for name in params), *figures, statuses, ids


def _figure(figure: Json) -> str | None:
    if not figure["n"]:
        return None
    spread = "" if figure["std"] is None else f" ± {rounded(figure['std'], 3)}"
    return f"{rounded(figure['mean'])}{spread} (n={figure['n']})"
