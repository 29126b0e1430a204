"""`polyaxon project`, with its members and its audit log."""

import sys
from itertools import islice

import click

from polyaxon.cli.connection import connect
from polyaxon.cli.display import local_time
from polyaxon.cli.output import BadInput, json_option, note, print_records, print_result, printable
from polyaxon.client import Json

ROLES = click.Choice(["viewer", "member", "admin"])


@click.group()
def project() -> None:
    """Manage projects, which hold experiments.

    \b
    polyaxon project create vision
    polyaxon project members add vision analyst
    """


@project.command()
@click.argument("name")
@click.option("--description", default="", help="What it is for.")
@json_option
def create(name: str, description: str, as_json: bool) -> None:
    """Create a project.

    \b
    polyaxon project create vision --description 'Image models'
    """
    _show(connect().create_project(name, description), as_json)


@project.command()
@json_option
def ls(as_json: bool) -> None:
    """List your projects.

    \b
    polyaxon project ls
    """
    _show(list(connect().projects()), as_json)


@project.command()
@click.argument("name")
@json_option
def get(name: str, as_json: bool) -> None:
    """Show a project.

    \b
    polyaxon project get vision
    """
    _show(connect().project(name), as_json)


@project.command()
@click.argument("name")
@click.option("--description", help="What it is for.")
@click.option("--quota", metavar="gpu=4,cpu=32", help="Limit cpu, memory, gpu, tpu or running; `none` lifts a limit.")
@click.option("--max-priority", metavar="N", help="The highest priority that its experiments may have, or `none`.")
@click.option("--allow", metavar="A,B", multiple=True, help="Widen the pod allowlist. May be repeated.")
@click.option("--disallow", metavar="A,B", multiple=True, help="Take back what was allowed. May be repeated.")
@json_option
def update(
    name: str,
    description: str | None,
    quota: str | None,
    max_priority: str | None,
    allow: tuple[str, ...],
    disallow: tuple[str, ...],
    as_json: bool,
) -> None:
    """Change a project. Its admins may change the description, and staff the rest.

    \b
    polyaxon project update vision --quota gpu=4,cpu=32
    polyaxon project update vision --allow host-network,capability=IPC_LOCK
    """
    changes: Json = {} if description is None else {"description": description}
    if quota is not None:
        limits = [limit.partition("=") for limit in quota.split(",")]
        if not all(equals for _, equals, _ in limits):
            raise BadInput(f"--quota {quota!r} is not a list of limits; write them as gpu=4,memory=64Gi.")
        if bare := next((amount for name, _, amount in limits if name.strip() == "memory" and amount.isdecimal()), ""):
            raise BadInput(f"memory={bare} has no unit; write {bare}Gi or {bare}Mi.")
        changes["quota"] = {resource.strip(): _or_none(amount) for resource, _, amount in limits}
    if max_priority is not None:
        changes["max_priority"] = _or_none(max_priority)
    for key, lists in (("allow", allow), ("disallow", disallow)):
        if lists:
            changes[key] = ",".join(lists).split(",")
    if not changes:
        raise BadInput("Say what to change: --description, --quota, --max-priority, --allow or --disallow.")
    _show(connect().update_project(name, **changes), as_json)


@project.command()
@click.argument("name")
@click.option("-y", "--yes", is_flag=True, help="Delete its registered models too, without asking.")
@json_option
def delete(name: str, yes: bool, as_json: bool) -> None:
    """Delete a project. Its experiments are stopped and deleted first. If it has registered models, this asks.

    \b
    polyaxon project delete vision
    """
    client = connect()
    count = sum(1 for _ in client.experiments(name, query="archived:*", columns=""))
    models = ", ".join(
        f"{printable(one['name'])} ({one['version_count']:,} version{'s' * (one['version_count'] != 1)})"
        for one in sorted(client.models(name), key=lambda one: one["name"])
    )
    if models and not yes:
        warning = f"The project's registered models would go with it: {models}."
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise BadInput(f"{warning} Pass --yes to delete them too.")
        click.confirm(f"{warning} Go on?", abort=True, err=True)
    client.delete_project(name)
    text = f"Deleted the project {name} and its {count:,} experiment{'s' * (count != 1)}."
    text += f" Its models went with it: {models}." * bool(models)
    print_result({"name": name, "deleted": True}, text, as_json)


@project.group()
def members() -> None:
    """Manage who is in a project. Viewers read, members run things, and admins manage the project.

    \b
    polyaxon project members add vision analyst --role viewer
    polyaxon project members set vision analyst admin
    """


@members.command("ls")
@click.argument("project")
@json_option
def list_members(project: str, as_json: bool) -> None:
    """List a project's members.

    \b
    polyaxon project members ls vision
    """
    _show_members(list(connect().members(project)), as_json)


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
    _show_members(connect().add_member(project, username, role), as_json)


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
    _show_members(connect().set_member(project, username, role), as_json)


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
    print_result({"username": username, "removed": True}, f"Removed {username} from the project {project}.", as_json)


@project.command()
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
    print_records(events[:limit], ("TIME", "WHO", "ACTION", "EXPERIMENT", "DETAIL"), _event_row, as_json)
    if len(events) > limit:
        note(f"These are the newest {limit}; --limit shows more.")


def _or_none(text: str) -> str | None:
    return None if text.strip().lower() == "none" else text


def _quota(project: Json) -> str:
    limits = project["quota"].items()
    return ",".join(f"{name}={_size(limit) if name == 'memory' else limit}" for name, limit in limits)


def _size(mebibytes: float) -> str:
    return f"{mebibytes}Mi" if mebibytes % 1024 else f"{mebibytes // 1024:.0f}Gi"


def _row(project: Json) -> tuple[object, ...]:
    rules = _quota(project), project["max_priority"], ",".join(project["allowed"])
    whose = project["owner"], project["role"]
    return project["name"], *whose, local_time(project["created_at"]), *rules, project["description"]


def _show(found: Json | list[Json], as_json: bool) -> None:
    header = "NAME", "OWNER", "ROLE", "CREATED", "QUOTA", "MAX PRIORITY", "ALLOWED", "DESCRIPTION"
    print_records(found, header, _row, as_json)


def _event_row(event: Json) -> tuple[object, ...]:
    return local_time(event["created_at"]), event["actor"], event["action"], event["experiment"], event["detail"]


def _member_row(member: Json) -> tuple[object, ...]:
    role = member["role"] if member["active"] else f"{member['role']} (deactivated)"
    return member["username"], role, local_time(member["created_at"])


def _show_members(found: Json | list[Json], as_json: bool) -> None:
    print_records(found, ("USER", "ROLE", "SINCE"), _member_row, as_json)
