"""The commands that show what runs ran in, and how two differ."""

import json
from typing import Any

import click

from polyaxon.cli.connection import connect
from polyaxon.cli.options import ID, experiment_argument
from polyaxon.cli.output import BadInput, json_option, note, print_json, print_table, printable
from polyaxon.cli.pointers import where_to_look
from polyaxon.client import Json
from polyaxon.spec.messages import listing

COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@click.argument("before", metavar="A", type=ID)
@click.argument("after", metavar="B", type=ID)
@json_option
def diff(before: int, after: int, as_json: bool) -> None:
    """Compare two runs' params, setup, packages and code.

    \b
    polyaxon diff 7 12
    """
    found = connect().diff(before, after)
    if as_json:
        return print_json(found)
    for title, part in (("PARAM", "params"), ("SETUP", "setup"), ("PACKAGE", "packages")):
        if found[part]:
            print_table((title, f"#{before}", f"#{after}"), (_row(row, part == "params") for row in found[part]))
            click.echo()
    _print_code(found["code"], before, after)
    if not (found["params"] or found["setup"] or found["packages"] or found["code"]["count"]):
        click.echo(f"Nothing {'that is recorded ' * bool(found['unknown'])}differs.")
    for sentence in found["unknown"]:
        note(sentence)
    return None


@click.command()
@experiment_argument
@click.option("--packages", is_flag=True, help="Print one replica's Python packages, as `pip freeze` does.")
@click.option("--job", metavar="NAME", help="One replica, such as worker-1.")
@click.option("--attempt", type=click.IntRange(1), help="Default: the last that reported any.")
@json_option
def environment(pk: int, packages: bool, job: str | None, attempt: int | None, as_json: bool) -> None:
    """Show each replica's Python packages, image and machine.

    \b
    polyaxon environment 7
    polyaxon environment 7 --packages > requirements.txt
    """
    client = connect()
    replicas = client.environments(pk, attempt)
    if not replicas and (elsewhere := where_to_look(client, client.get(pk), "environment", "replicas")):
        raise BadInput(elsewhere)
    if not (chosen := [replica for replica in replicas if job in (None, replica["job"])]):
        names = listing([replica["job"] for replica in replicas])
        raise BadInput(f"Experiment {pk} has no record of {f'{job!r}; it has {names}' if names else 'any job'}.")
    if as_json:
        print_json(chosen)
    elif not packages:
        print_table(("JOB", "PYTHON", "PACKAGES", "IMAGE", "HOST", "MACHINE"), map(_replica_row, chosen))
    elif python := next((replica["python"] for replica in chosen if replica["python"]), None):
        for name, version in sorted(python["packages"].items()):
            click.echo(printable(f"{name}=={version}".replace(" (", "  # (", 1)))
    else:
        raise BadInput(f"Experiment {pk} has no record of its Python packages.")


def _row(row: Json, is_param: bool) -> tuple[str, str, str]:
    def cell(value: Any, is_missing: bool) -> str:
        return "" if is_missing else json.dumps(value, ensure_ascii=False) if is_param else str(value)

    return row["name"], cell(row["before"], row["change"] == "added"), cell(row["after"], row["change"] == "removed")


def _print_code(code: Json, before: int, after: int) -> None:
    for file in code["files"]:
        path = printable(file["path"])
        if not file["patch"]:
            click.secho(f"{path} was {file['change']}; {file['note']}", bold=True)
            continue
        old = "/dev/null" if file["change"] == "added" else f"{before}/{path}"
        new = "/dev/null" if file["change"] == "removed" else f"{after}/{path}"
        click.secho(f"--- {old}\n+++ {new}", bold=True)
        for line in file["patch"].removesuffix("\n").split("\n"):
            click.secho("\t".join(map(printable, line.split("\t"))), fg=COLOURS.get(line[:1]))
    if more := code["count"] - len(code["files"]):
        click.echo(f"{more:,} more of the files differ.")


def _replica_row(replica: Json) -> tuple[object, ...]:
    python, machine = replica["python"] or {}, replica["machine"] or {}
    size = machine.get("cores") and f"{machine['cores']} cores, {machine['memory'] / 1024:.1f} GiB"
    parts = filter(None, [machine.get("gpus"), machine.get("cpu"), size, machine.get("system")])
    count = len(python["packages"]) if python else None
    return replica["job"], python.get("version"), count, replica["image"], machine.get("host"), ", ".join(parts)
