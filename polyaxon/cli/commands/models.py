"""`polyaxon model`."""

import re
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from polyaxon.agent.files.disk_full import disk_full_reason
from polyaxon.agent.snapshot import megabytes
from polyaxon.cli.commands.outputs import unpack_into
from polyaxon.cli.connection import connect
from polyaxon.cli.display import local_time
from polyaxon.cli.options import ID
from polyaxon.cli.output import (
    BadInput,
    json_option,
    note,
    print_json,
    print_records,
    print_result,
    print_table,
    printable,
)
from polyaxon.cli.pointers import pointing
from polyaxon.client import Client, Json
from polyaxon.client.models import split_reference
from polyaxon.spec.scalars import rounded

LOGGED_MODEL = re.compile("(?:models:/)?(m-[0-9a-f]{32})")
MAX_FILES_SHOWN = 20

project_option = click.option("-p", "--project", help="Default: whichever of yours has the model.")
reference_argument = click.argument("reference", metavar="NAME[/VERSION|@ALIAS]")


@click.group()
def model() -> None:
    """Manage the model registry: versions, aliases and tags.

    \b
    polyaxon model register classifier 7 checkpoints/best --alias champion
    polyaxon model download classifier@champion ./model
    """


@model.command()
@click.option("-p", "--project", help="Default: all of yours.")
@click.option("--run", metavar="ID", type=ID, help="List what this run has logged and registered.")
@json_option
def ls(project: str | None, run: int | None, as_json: bool) -> None:
    """List the registered models, or the models of a run.

    \b
    polyaxon model ls -p vision
    polyaxon model ls --run 7
    """
    if run and project:
        raise BadInput("--run and --project exclude each other.")
    if run:
        _list_of_run(connect(), run, as_json)
    elif (found := sorted(connect().models(project), key=lambda one: one["name"])) or as_json:
        print_records(found, ("NAME", "PROJECT", "VERSIONS", "LATEST", "ALIASES", "UPDATED"), _model_row, as_json)
    else:
        note("There are no models. `polyaxon model register NAME ID PATH` makes one of a run's outputs.")


@model.command()
@reference_argument
@project_option
@json_option
def get(reference: str, project: str | None, as_json: bool) -> None:
    """Show a model or a version. A version has its run, code, data and files.

    \b
    polyaxon model get classifier
    polyaxon model get classifier@champion
    """
    client, (name, version) = connect(), split_reference(reference)
    if version:
        found = client.model_version(reference, project)
    else:
        found = client.model(name, project)
        found["versions"] = list(client.model_versions(model=found["id"]))
    if as_json:
        print_json(found)
    else:
        (_show_version if version else _show_model)(found)


@model.command()
@click.argument("name")
@click.argument("source", metavar="ID")
@click.argument("path", default="")
@click.option("-p", "--project", help="Default: that of the run.")
@click.option("--alias", "aliases", multiple=True, help="Give it this alias. May be repeated.")
@click.option("--tag", "tags", multiple=True, metavar="KEY=VALUE", help="May be repeated.")
@click.option("--description", default="", help="What is special about this version.")
@json_option
def register(
    name: str, source: str, aliases: tuple[str, ...], tags: tuple[str, ...], as_json: bool, **given: Any
) -> None:
    """Register a run's outputs as a model's next version. With PATH, only that file or folder.

    PATH may also be the name of a model that the run logged with MLflow, and ID a logged model's id.

    \b
    polyaxon model register classifier 7 checkpoints/best --alias champion
    """
    logged = LOGGED_MODEL.fullmatch(source)
    given |= {"logged_model": logged[1]} if logged else {"experiment": ID(source)}
    pairs = {key: value for key, _, value in (tag.partition("=") for tag in tags)}
    client = connect()
    with nullcontext() if logged else pointing(client, given["experiment"], "outputs"):
        version = client.register_model(name, aliases=list(aliases), tags=pairs, **given)
    text = f"Registered {_title(version)} in the project {version['project']}: {_amount(version)}."
    print_result(version, text, as_json)


@model.command()
@click.argument("reference", metavar="NAME[/VERSION]")
@click.argument("name", metavar="ALIAS")
@click.option("--remove", is_flag=True, help="Delete the alias.")
@project_option
@json_option
def alias(reference: str, name: str, remove: bool, project: str | None, as_json: bool) -> None:
    """Point an alias at a version, taking it from any other.

    \b
    polyaxon model alias classifier/3 champion
    polyaxon model alias classifier challenger --remove
    """
    client, (of_model, which), name = connect(), split_reference(reference), name.removeprefix("@")
    if not (which or remove):
        raise BadInput(
            f"Say which version gets the alias, as in {printable(of_model)}/3 or {printable(of_model)}/latest."
        )
    found = client.model_version(reference if which else f"{of_model}@{name}", project)
    version = client.update_model_version(found["id"], **{"remove_aliases" if remove else "add_aliases": [name]})
    text = f"{printable(version['name'])}@{name} is {'no longer' if remove else 'now'} version {version['version']}."
    print_result(version, text, as_json)


@model.command()
@reference_argument
@click.argument("tags", metavar="[KEY=VALUE]...", nargs=-1)
@click.option("--remove", multiple=True, metavar="KEY", help="Delete this tag. May be repeated.")
@project_option
@json_option
def tag(reference: str, tags: tuple[str, ...], remove: tuple[str, ...], project: str | None, as_json: bool) -> None:
    """Set or delete tags of a model or of a version.

    \b
    polyaxon model tag classifier task=vision
    polyaxon model tag classifier/3 reviewed=yes --remove draft
    """
    if not (tags or remove):
        raise BadInput("Say which tags to set, as KEY=VALUE, or to --remove.")
    changed = _update(reference, project, add_tags=list(tags), remove_tags=list(remove))
    print_result(changed, f"The tags of {_title(changed)}: {printable(_pairs(changed['tags'])) or 'none'}.", as_json)


@model.command()
@reference_argument
@click.argument("text")
@project_option
@json_option
def describe(reference: str, text: str, project: str | None, as_json: bool) -> None:
    """Set the description of a model or of a version.

    \b
    polyaxon model describe classifier/3 'Trained on the cleaned labels'
    """
    changed = _update(reference, project, description=text)
    print_result(changed, f"Saved the description of {_title(changed)}.", as_json)


@model.command()
@click.argument("name")
@click.argument("new_name")
@project_option
@json_option
def rename(name: str, new_name: str, project: str | None, as_json: bool) -> None:
    """Rename a model. Scripts that load it by its old name will no longer find it.

    \b
    polyaxon model rename classifier digits
    """
    changed = connect().update_model(name, project, new_name=new_name)
    print_result(changed, f"Renamed {printable(name)} to {_title(changed)}.", as_json)


@model.command()
@reference_argument
@click.argument("target", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@project_option
@json_option
def download(reference: str, target: Path, project: str | None, as_json: bool) -> None:
    """Download a version's files into a new or empty folder. NAME alone is its latest; a logged model's id works too.

    \b
    polyaxon model download classifier@champion ./model
    """
    if target.is_dir() and any(target.iterdir()):  # two versions' files together would load as neither
        raise BadInput(f"{target} is not empty; download to a new folder.")
    client, logged = connect(), LOGGED_MODEL.fullmatch(reference)
    found: Json = (
        {"id": logged[1], "name": logged[1], "size": 0} if logged else client.model_version(reference, project)
    )
    with client.model_archive(found["id"]) as stream:
        try:
            count, size = unpack_into(target, stream, found["size"])
        except OSError as error:
            raise click.ClickException(f"The download is not complete: {disk_full_reason(error) or error}.") from error
    text = f"Downloaded {_title(found)} to {target}: {count:,} file{'s' * (count != 1)}, {megabytes(size)}."
    print_result(found, text, as_json)


@model.command()
@click.argument("reference", metavar="NAME[/VERSION]")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@project_option
@json_option
def delete(reference: str, yes: bool, project: str | None, as_json: bool) -> None:
    """Delete a version, or a model with all its versions. Their files go too.

    \b
    polyaxon model delete classifier/1
    polyaxon model delete classifier --yes
    """
    client, (name, which) = connect(), split_reference(reference)
    if which.startswith("@"):
        raise BadInput("Name the version by its number. `polyaxon model alias NAME ALIAS --remove` deletes an alias.")
    found = client.model_version(reference, project) if which else client.model(name, project)
    if which:
        what = _title(found) + "".join(f", with the alias {alias}" for alias in found["aliases"])
    else:
        what = f"{_title(found)}, with {found['version_count']:,} version{'s' * (found['version_count'] != 1)}"
    if not yes and sys.stdin.isatty() and sys.stderr.isatty():
        click.confirm(f"This deletes {what}. Go on?", abort=True, err=True)
    if which:
        client.delete_model_version(found["id"])
    else:
        client.delete_model(found["name"], found["project"])
    print_result({"id": found["id"], "deleted": True}, f"Deleted {what}.", as_json)


def _update(reference: str, project: str | None, **changes: Any) -> Json:
    client, (name, version) = connect(), split_reference(reference)
    if version:
        return client.update_model_version(client.model_version(reference, project)["id"], **changes)
    return client.update_model(name, project, **changes)


def _list_of_run(client: Client, run: int, as_json: bool) -> None:
    logged, versions = client.logged_models(run), list(client.model_versions(experiment=run))
    rows = [
        *(("logged", one["id"], one["name"], one["experiment"], megabytes(one["size"])) for one in logged),
        *(
            ("version", _title(one), ",".join(one["aliases"]), one["experiment"], megabytes(one["size"]))
            for one in versions
        ),
    ]
    if as_json:
        print_json({"logged_models": logged, "versions": versions})
    elif rows:
        print_table(("KIND", "REFERENCE", "NAME OR ALIASES", "RUN", "SIZE"), rows)
    else:
        note(f"Experiment {run} has logged no model.")


def _show_model(found: Json) -> None:
    _print_facts(
        Model=found["name"], Project=found["project"], Description=found["description"], Tags=_pairs(found["tags"])
    )
    click.echo()
    print_table(("VERSION", "ALIASES", "RUN", "SIZE", "BY", "CREATED", "TAGS"), map(_version_row, found["versions"]))


def _show_version(found: Json) -> None:
    facts = {
        "Version": _title(found),
        "Project": found["project"],
        "Aliases": ", ".join(found["aliases"]),
        "Stage": "" if found["stage"] == "None" else found["stage"],
        "Description": found["description"],
        "Tags": _pairs(found["tags"]),
        "Registered": f"{local_time(found['created_at'])} by {found['user']}",
    }
    if run := found["lineage"]:
        facts |= {
            "Run": f"{run['run']} {run['run_name']}".strip() + " (deleted)" * run["deleted"],
            "Commit": run["commit"] and run["commit"] + " with uncommitted changes" * bool(run["dirty"]),
            "Code": run["code"],
            "Image": run["image"],
            "Data": ", ".join(
                f"{one['kind']} {one['name']}" + f" ({one['detail']})" * bool(one["detail"]) for one in run["data"]
            ),
            "Params": _pairs(run["params"]),
            "Metrics": _pairs(
                {name: rounded(last, 5) if isinstance(last, float) else last for name, last in run["metrics"].items()}
            ),
        }
    _print_facts(**facts, Files=found["location"] or _amount(found))
    for file in found["files"][:MAX_FILES_SHOWN]:
        click.echo(f"  {printable(file['path'])}")
    if more := len(found["files"][MAX_FILES_SHOWN:]):
        click.echo(f"  and {more:,} more, which --json lists")


def _print_facts(**facts: str | None) -> None:
    print_table((), [(f"{name}:", value) for name, value in facts.items() if value])


def _model_row(found: Json) -> tuple[object, ...]:
    counts = found["version_count"], found["latest_version"]
    return found["name"], found["project"], *counts, _pairs(found["aliases"]), local_time(found["updated_at"])


def _version_row(found: Json) -> tuple[object, ...]:
    made = megabytes(found["size"]), found["user"], local_time(found["created_at"])
    return found["version"], ",".join(found["aliases"]), found["experiment"], *made, _pairs(found["tags"])


def _title(found: Json) -> str:
    return printable(found["name"]) + (f"/{found['version']}" if "version" in found else "")


def _amount(version: Json) -> str:
    return f"{len(version['files']):,} file{'s' * (len(version['files']) != 1)}, {megabytes(version['size'])}"


def _pairs(pairs: Json) -> str:
    return ", ".join(key if value == "" else f"{key}={value}" for key, value in pairs.items())
