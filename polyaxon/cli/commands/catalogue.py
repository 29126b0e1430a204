"""`polyaxon catalogue`."""

import os
from pathlib import Path
from typing import Any

import click

from polyaxon.cli.connection import connect
from polyaxon.cli.options import combine
from polyaxon.cli.output import BadInput, json_option, note, print_records, print_result
from polyaxon.client import Json

kind_argument = click.argument(
    "kind",
    type=click.Choice(["volume", "secret", "config-map", "registry", "repository"]),
    callback=lambda context, parameter, kind: kind.replace("-", "_"),
)
server_path = click.Path(path_type=Path)


entry_options = combine(
    click.argument("name"),
    click.option("-p", "--project", "projects", multiple=True, help="Grant it to this project. May be repeated."),
    click.option("--all-projects", is_flag=True, help="Grant it to every project."),
    click.option("--description", default="", help="Shown in the list."),
    click.option("--replace", is_flag=True, help="Replace the entry with this name, and its grants."),
    json_option,
)


variables_options = combine(
    click.option("--object", "object_name", metavar="NAME", help="Its name in the cluster. Default: NAME."),
    click.option("--file", type=server_path, help="NAME=value lines on the server, for local jobs."),
    entry_options,
)


@click.group()
def catalogue() -> None:
    """Show and manage volumes, secrets and config maps. Files may name them; only staff change them.

    \b
    polyaxon catalogue ls
    polyaxon catalogue grant volume imagenet vision
    """


@catalogue.command()
@json_option
def ls(as_json: bool) -> None:
    """List what is granted to your projects; for staff, everything.

    \b
    polyaxon catalogue ls
    """
    entries = list(connect().catalogue())
    if entries or as_json:
        _show(entries, as_json)
    else:
        note("The catalogue has nothing for you. Staff fill it with `polyaxon catalogue add`.")


@catalogue.group()
def add() -> None:
    """Add an entry.

    \b
    polyaxon catalogue add volume imagenet --pvc imagenet --read-only --all-projects
    polyaxon catalogue add secret wandb --file ~/wandb.env -p mnist
    """


@add.command()
@click.option("--pvc", metavar="CLAIM", help="A PersistentVolumeClaim in the server's namespace.")
@click.option("--nfs", metavar="SERVER:/PATH", help="An NFS export.")
@click.option("--azure-files", metavar="SHARE:SECRET", help="A share, and the cluster's Secret with its account's key.")
@click.option("--host-path", metavar="PATH", help="A folder that every node has.")
@click.option("--folder", type=server_path, help="Where the server has it: for local jobs, and to show outputs.")
@click.option("--mount-path", metavar="PATH", help="Where pods get it (default: /data/NAME), or with ./PATH all jobs.")
@click.option("--read-only", is_flag=True, help="Pods may not write to it.")
@entry_options
def volume(nfs: str | None, azure_files: str | None, folder: Path | None, **options: Any) -> None:
    """Add a volume, for data_refs, artifact_refs and persistence.

    \b
    polyaxon catalogue add volume imagenet --pvc imagenet --read-only --all-projects
    polyaxon catalogue add volume mnist --folder ~/data/mnist -p vision
    """
    location = {key: options.pop(key) for key in ("pvc", "host_path", "mount_path", "read_only")}
    if nfs:
        server, path = _pair("--nfs", nfs, ":/", "SERVER:/PATH")
        location["nfs"] = {"server": server, "path": f"/{path}"}
    if azure_files:
        share, secret = _pair("--azure-files", azure_files, ":", "SHARE:SECRET")
        location["azure_files"] = {"share": share, "secret": secret}
    _put("volume", location | {"folder": _absolute(folder)}, **options)


@add.command()
@variables_options
def secret(object_name: str | None, file: Path | None, **options: Any) -> None:
    """Add a secret, for secret_refs and image_pull_secrets. Only its place is stored, never its values.

    \b
    polyaxon catalogue add secret wandb --object wandb-key -p vision
    polyaxon catalogue add secret wandb --file ~/wandb.env -p vision
    """
    _put_variables("secret", object_name, file, **options)


@add.command()
@variables_options
def config_map(object_name: str | None, file: Path | None, **options: Any) -> None:
    """Add a config map, for config_map_refs.

    \b
    polyaxon catalogue add config-map proxies --all-projects
    """
    _put_variables("config_map", object_name, file, **options)


@add.command()
@click.option("--secret", "secret_name", metavar="NAME", required=True, help="The cluster's dockerconfigjson Secret.")
@click.option("--prefix", help="Where the images go, in place of the server's POLYAXON_REGISTRY.")
@entry_options
def registry(secret_name: str, prefix: str | None, **options: Any) -> None:
    """Add a registry's credentials. A project's builds push with them, and its pods pull.

    \b
    polyaxon catalogue add registry team --secret registry-keys -p vision
    """
    _put("registry", {"secret": secret_name, "prefix": prefix}, **options)


@add.command()
@click.option("--url", required=True, help="Where jobs clone it from.")
@click.option("--secret", "secret_name", metavar="NAME", help="A secret with POLYAXON_GIT_CREDENTIALS=USER:TOKEN.")
@entry_options
def repository(url: str, secret_name: str | None, **options: Any) -> None:
    """Add a git repository, which `init` names as its connection.

    \b
    polyaxon catalogue add repository models --url https://git.example.com/ml/models --secret git-login -p vision
    """
    _put("repository", {"url": url, "secret": secret_name}, **options)


@catalogue.command()
@kind_argument
@click.argument("name")
@click.argument("projects", nargs=-1, required=True)
@json_option
def grant(kind: str, name: str, projects: tuple[str, ...], as_json: bool) -> None:
    """Let projects use an entry.

    \b
    polyaxon catalogue grant volume imagenet vision speech
    """
    _show(connect().update_entry(kind, name, add_projects=projects), as_json)


@catalogue.command()
@kind_argument
@click.argument("name")
@click.argument("projects", nargs=-1, required=True)
@json_option
def revoke(kind: str, name: str, projects: tuple[str, ...], as_json: bool) -> None:
    """Take an entry from projects. What they have submitted keeps it.

    \b
    polyaxon catalogue revoke volume imagenet speech
    """
    client = connect()
    entry = client.entry(kind, name)
    if entry["all_projects"]:
        raise BadInput(
            f"{name} is granted to all projects; add it with --replace, and --project for those that may keep it."
        )
    if unknown := set(projects) - set(entry["projects"]):
        raise BadInput(f"{name} is not granted to {min(unknown)}; it is to {', '.join(entry['projects']) or 'none'}.")
    _show(client.update_entry(kind, name, remove_projects=projects), as_json)


@catalogue.command()
@kind_argument
@click.argument("name")
@json_option
def delete(kind: str, name: str, as_json: bool) -> None:
    """Delete an entry. What it points to stays.

    \b
    polyaxon catalogue delete secret wandb
    """
    connect().delete_entry(kind, name)
    print_result({"kind": kind, "name": name, "deleted": True}, f"Deleted {name} from the catalogue.", as_json)


def _put_variables(kind: str, object_name: str | None, file: Path | None, **options: Any) -> None:
    _put(kind, {"object": object_name or (None if file else options["name"]), "file": _absolute(file)}, **options)


def _put(kind: str, location: Json, name: str, replace: bool, as_json: bool, **fields: Any) -> None:
    client = connect()
    if not replace and any((entry["kind"], entry["name"]) == (kind, name) for entry in client.catalogue()):
        raise BadInput(f"The catalogue has {name} already; --replace replaces it, with its grants.")
    _show(client.put_entry(kind, name, location=location, **fields), as_json)
    if not (fields["projects"] or fields["all_projects"]):
        note(f"No project may use it yet: `polyaxon catalogue grant {kind.replace('_', '-')} {name} PROJECT`.")


def _pair(option: str, text: str, separator: str, shape: str) -> list[str]:
    if separator not in text:
        raise BadInput(f"{option} {text!r} is not {shape}.")
    return text.split(separator, 1)


def _absolute(path: Path | None) -> str | None:
    return os.path.abspath(path.expanduser()) if path else None  # noqa: PTH100 - links may differ on the server


def _show(found: Json | list[Json], as_json: bool) -> None:
    print_records(found, ("KIND", "NAME", "LOCATION", "PROJECTS", "DESCRIPTION"), _row, as_json)


def _row(entry: Json) -> tuple[object, ...]:
    projects = "(all)" if entry["all_projects"] else ", ".join(entry["projects"])
    return entry["kind"].replace("_", "-"), entry["name"], _location(entry["location"]), projects, entry["description"]


def _location(location: Json) -> str:
    values = {key: ":".join(value.values()) if isinstance(value, dict) else value for key, value in location.items()}
    return ", ".join(key.replace("_", "-") + ("" if value is True else f" {value}") for key, value in values.items())
