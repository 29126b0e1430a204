"""`polyaxon view`."""

import shlex
from typing import Any

import click

from polyaxon.cli import grouping
from polyaxon.cli.connection import connect
from polyaxon.cli.display import local_time
from polyaxon.cli.options import project_option
from polyaxon.cli.output import BadInput, json_option, note, print_records, print_result
from polyaxon.client import ApiError, Json


@click.group()
def view() -> None:
    """Manage a project's saved views. `polyaxon ls --view` and the browser show them.

    \b
    polyaxon view save best -q status:succeeded -s min.loss -c params.lr,min.loss
    polyaxon ls --view best
    """


@view.command()
@click.argument("name")
@project_option
@click.option("--group", type=int, metavar="ID", help="The trials of this group.")
@click.option("-q", "--query", multiple=True, help="FIELD:CONDITION, with commas between. All must hold.")
@click.option("-s", "--sort", help="Fields, with commas between; - before one for descending.")
@click.option("-c", "--columns", help="The params and metrics to show, such as params.lr,min.loss.")
@grouping.options
@click.option("--replace", is_flag=True, help="Replace the view that has this name.")
@json_option
def save(name: str, project: str | None, query: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Save a list under a name. It keeps the query, order, columns and grouping, for all in the project.

    \b
    polyaxon view save best -p vision -q status:succeeded -s min.loss
    polyaxon view save 'by rate' --group-by lr -c metric.accuracy --replace
    """
    client, groups = connect(), grouping.take_options(settings)
    project = project or client.about["default_project"]
    try:
        saved = client.save_view(project, name, query=",".join(query), **settings, **groups)
    except ApiError as error:
        if str(error).endswith(" already."):
            raise BadInput(f"{error} --replace replaces it.") from None
        raise
    hint = f"`{shlex.join(['polyaxon', 'ls', '-p', project, '--view', saved['name']])}` shows it."
    print_result(saved, f"Saved the view {saved['name']!r} in the project {project}.", as_json, hint)


@view.command()
@project_option
@json_option
def ls(project: str | None, as_json: bool) -> None:
    """List a project's saved views.

    \b
    polyaxon view ls -p vision
    """
    client = connect()
    project = project or client.about["default_project"]
    if (views := sorted(client.views(project), key=lambda one: one["name"].casefold())) or as_json:
        print_records(views, ("NAME", "USER", "SAVED", "SHOWS"), _row, as_json)
    else:
        note(f"The project {project} has no saved views. `polyaxon view save` makes one.")


@view.command()
@click.argument("name")
@project_option
@json_option
def delete(name: str, project: str | None, as_json: bool) -> None:
    """Delete a saved view. Its runs stay.

    \b
    polyaxon view delete best -p vision
    """
    client = connect()
    project = project or client.about["default_project"]
    client.delete_view(project, name)
    print_result({"name": name, "deleted": True}, f"Deleted the view {name!r} of the project {project}.", as_json)


def _row(saved: Json) -> tuple[object, ...]:
    settings = saved["settings"] if saved["is_comparison"] else saved["filters"] | grouping.saved_in(saved)
    shows = "; ".join(f"{key} {value}" for key, value in settings.items()) or "all runs"
    return saved["name"], saved["user"], local_time(saved["updated_at"]), "compares " * saved["is_comparison"] + shows
