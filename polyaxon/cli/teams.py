"""`polyaxon project members` and `polyaxon project audit`."""

from itertools import islice

import click

from polyaxon.cli.connection import connect
from polyaxon.cli.display import local_time
from polyaxon.cli.output import json_option, note, print_json, print_table
from polyaxon.client import Json

ROLES = click.Choice(["viewer", "member", "admin"])


@click.group()
def members() -> None:
    """Manage who is in a project. Viewers read, members run things, and admins manage the project.

    \b
    polyaxon project members add vision analyst --role viewer
    polyaxon project members set vision analyst admin
    """


@members.command()
@click.argument("project")
@json_option
def ls(project: str, as_json: bool) -> None:
    """List a project's members.

    \b
    polyaxon project members ls vision
    """
    _show(list(connect().members(project)), as_json)


@members.command()
@click.argument("project")
@click.argument("username")
@click.option("--role", type=ROLES, default="member", show_default=True, help="What the user may do.")
@json_option
def add(project: str, username: str, role: str, as_json: bool) -> None:
    """Add a user to a project.

    \b
    polyaxon project members add vision analyst --role viewer
    """
    _show(connect().add_member(project, username, role), as_json)


@members.command("set")
@click.argument("project")
@click.argument("username")
@click.argument("role", type=ROLES)
@json_option
def set_role(project: str, username: str, role: str, as_json: bool) -> None:
    """Give a user a role, whether a member already or not.

    \b
    polyaxon project members set vision analyst admin
    """
    _show(connect().set_member(project, username, role), as_json)


@members.command()
@click.argument("project")
@click.argument("username")
@json_option
def remove(project: str, username: str, as_json: bool) -> None:
    """Remove a member, or leave. The member's runs stay.

    \b
    polyaxon project members remove vision analyst
    """
    connect().remove_member(project, username)
    if as_json:
        print_json({"username": username, "removed": True})
    else:
        click.echo(f"Removed {username} from the project {project}.")


@click.command()
@click.argument("project")
@click.option(
    "--limit", type=click.IntRange(1, 10**9), default=100, show_default=True, metavar="N", help="How many events."
)
@json_option
def audit(project: str, limit: int, as_json: bool) -> None:
    """Show who submitted, stopped, deleted or changed access. Newest first; for the project's admins.

    \b
    polyaxon project audit vision --limit 20
    """
    events = list(islice(connect().audit(project), limit + 1))
    if as_json:
        print_json(events[:limit])
    else:
        print_table([("TIME", "WHO", "ACTION", "EXPERIMENT", "DETAIL"), *map(_event_row, events[:limit])])
    if len(events) > limit:
        note(f"These are the newest {limit}; --limit shows more.")


def _event_row(event: Json) -> tuple[object, ...]:
    return local_time(event["created_at"]), event["actor"], event["action"], event["experiment"], event["detail"]


def _member_row(member: Json) -> tuple[object, ...]:
    role = member["role"] if member["active"] else f"{member['role']} (deactivated)"
    return member["username"], role, local_time(member["created_at"])


def _show(found: Json | list[Json], as_json: bool) -> None:
    if as_json:
        print_json(found)
    else:
        print_table([("USER", "ROLE", "SINCE"), *map(_member_row, found if isinstance(found, list) else [found])])
