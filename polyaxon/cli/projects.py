"""`polyaxon project`."""

import click

from polyaxon.cli import teams
from polyaxon.cli.connection import connect
from polyaxon.cli.display import local_time
from polyaxon.cli.output import BadInput, json_option, print_json, print_table
from polyaxon.client import Json


@click.group(commands=[teams.members, teams.audit])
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
@json_option
def delete(name: str, as_json: bool) -> None:
    """Delete a project. Its experiments are stopped and deleted first.

    \b
    polyaxon project delete vision
    """
    client = connect()
    count = sum(1 for _ in client.experiments(name, query="archived:*", columns=""))
    client.delete_project(name)
    if as_json:
        print_json({"name": name, "deleted": True})
    else:
        click.echo(f"Deleted the project {name} and its {count:,} experiment{'s' * (count != 1)}.")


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
    if as_json:
        print_json(found)
        return
    projects = found if isinstance(found, list) else [found]
    headings = "NAME", "OWNER", "ROLE", "CREATED", "QUOTA", "MAX PRIORITY", "ALLOWED", "DESCRIPTION"
    print_table([headings, *map(_row, projects)])
