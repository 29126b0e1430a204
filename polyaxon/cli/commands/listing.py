"""`polyaxon ls`. The server parses the query, so that the command starts quickly."""

import re
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any

import click

from polyaxon.cli import display, grouping
from polyaxon.cli.connection import connect
from polyaxon.cli.output import BadInput, json_option, note, print_json
from polyaxon.client import ApiError, Json
from polyaxon.query.columns import leaves

DEFAULT_LIMIT = 100
NAME = re.compile(r"""(?:"[^"]*"|'[^']*'|[^,])+""")


@click.command()
@click.option("-p", "--project", help="Default: all of yours.")
@click.option("--view", metavar="NAME", help="Start from this saved view of the project. Default project: your own.")
@click.option("--group", type=int, metavar="ID", help="Its trials, steps or scheduled runs.")
@click.option("-q", "--query", multiple=True, help="FIELD:CONDITION, with commas between. All must hold.")
@click.option("-s", "--sort", help="Fields, with commas between; - before one for descending. Default: -id.")
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help=f"Default: {DEFAULT_LIMIT}; with --csv, all.")
@click.option("--params", multiple=True, metavar="A,B", help="Show these params too; '*' for all.")
@click.option("--metrics", multiple=True, metavar="A,B", help="Show these metrics too; '*' for all.")
@click.option("-c", "--columns", help="Show these in place of the usual ones, such as params.lr,min.loss.")
@grouping.options
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@json_option
def ls(
    project: str | None,
    view: str | None,
    query: tuple[str, ...],
    limit: int | None,
    params: tuple[str, ...],
    metrics: tuple[str, ...],
    columns: str | None,
    as_csv: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """List experiments, newest first. Archived ones are left out unless the query names `archived`.

    \b
    polyaxon ls -q 'status:running|queued'
    polyaxon ls -q 'metric.loss:<0.3, params.lr:1e-4..1e-2' -s -metric.accuracy --limit 10
    polyaxon ls -q 'name:%resnet%, tags:~draft, created_at:>=2026-01-31 14:30+01:00'
    polyaxon ls -q archived:true
    polyaxon ls --group 7 -s min.loss --params seed --metrics accuracy
    polyaxon ls --group 7 --group-over seed
    polyaxon ls -p mnist --group-by model,optim.lr -s metric.loss
    polyaxon ls -p mnist --csv > mnist.csv
    polyaxon ls -p mnist --view best

    A condition is a value, a|b, >a, <=a, a..b, a%, %a%, or * for any value; ~ before it negates it. Quotes keep a name
    or a value whole. A time without a zone is UTC.

    The table shows the params and metrics that the query and the sort name, and a group's searched params and
    objective. --json and --csv hold all, unless you choose some. With --view, -q narrows the view, and the other
    options take the place of its own.
    """
    if as_csv and as_json:
        raise BadInput("Choose one of --csv and --json.")
    groups = grouping.take_options(filters)
    if view is not None:
        project, found = _find_view(project, view)
        saved, groups = found["filters"], groups or grouping.saved_in(found)
        query = (*filter(None, [saved.get("query")]), *query)
        columns = saved.get("columns") if columns is None else columns
        filters = {key: saved.get(key) if given is None else given for key, given in filters.items()}
    if groups and params:
        raise BadInput("Groups show only the params that they are grouped by; add yours to --group-by.")
    added = [*_prefixed("params", params), *_prefixed("metric", metrics)]
    if added or columns is not None or not (as_csv or as_json):
        filters["columns"] = ",".join(["auto" if columns is None else columns, *added])
    filters["query"] = ",".join(query) or None
    if groups:
        grouping.show_groups(project, limit, filters | groups, as_csv=as_csv, as_json=as_json)
    elif as_csv:
        for block in connect().experiments_csv(project, limit=limit, **filters):
            click.echo(block, nl=False)
    else:
        _show(project, limit or DEFAULT_LIMIT, as_json, filters)


def _find_view(project: str | None, name: str) -> tuple[str, Json]:
    """Returns the view, after the name of its project."""
    client = connect()
    meant = project or client.about["default_project"]
    try:
        return meant, client.view(meant, name)
    except ApiError as error:
        if project or error.status != HTTPStatus.NOT_FOUND:
            raise
        raise BadInput(f"{error} For another project's view, add -p PROJECT.") from None


def _show(project: str | None, limit: int, as_json: bool, filters: Json) -> None:
    found: list[Json] = []
    columns: dict[str, None] = {}
    for page in connect().experiment_pages(project, limit=limit, **filters):
        found += page["results"]
        columns |= dict.fromkeys(page.get("columns", ()))
        if len(found) >= limit:
            break
    if as_json:
        print_json(found[:limit])
    elif found:
        display.show_list(*_with_maps_opened(found[:limit], columns))
    elif filters["query"] or filters["group"]:
        note("No experiment matches.")
    else:
        note("No experiments yet. `polyaxon init` writes a file to start from, and `polyaxon run` submits it.")
    if page["next"] or len(found) > limit:
        note(f"These are the {'first' if filters['sort'] else 'newest'} {limit}; --limit shows more.")


def _with_maps_opened(found: list[Json], columns: Iterable[str]) -> tuple[list[Json], list[str]]:
    """Returns the rows and the columns, with a column for each value within a nested param."""
    opened: list[str] = []
    for column in columns:
        family, _, name = column.partition(".")
        values = [row["params"][name] for row in found if family == "params" and name in row["params"]]
        opened += sorted({leaf for value in values for leaf in leaves({column: value})}) or [column]
    return [row | {"params": leaves(row["params"])} for row in found], list(dict.fromkeys(opened))


def _prefixed(family: str, lists: tuple[str, ...]) -> list[str]:
    return [f"{family}.{name.strip()}" for names in lists for name in NAME.findall(names)]
