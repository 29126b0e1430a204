"""Prints a submission's Kubernetes objects for `--dry-run`, or writes them for `--export`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click

from polyaxon.agent.files.disk_full import DISK_FULL_ERRNOS
from polyaxon.cli.output import BadInput, note, print_json, print_result
from polyaxon.client import Client, Json
from polyaxon.spec.problems import Problem

NOT_BUILT = "IMAGE-NOT-BUILT-YET"


def export_manifests(
    client: Client,
    project: str,
    submissions: Sequence[Json],
    warnings: Iterable[Problem],
    code_size: int | None,
    file: Path | None,
    as_json: bool,
) -> None:
    """Prints the submissions' objects, or writes them to a file for each."""
    if file and file.suffix.lower() not in (".yaml", ".yml", ".json"):
        raise BadInput(f"--export {file} must end with .yaml or .json.")
    for warning in warnings:
        note(f"warning: {warning}")
    if code_size is not None:
        note("note: the code is not in these objects; with --no-upload they run under `kubectl create`")
    lists = _noting_unbuilt_image(
        client.dry_run(project, **submission, code_size=code_size) for submission in submissions
    )
    if file:
        numbered = [file.with_stem(f"{file.stem}_{number}") for number in range(len(submissions))]
        _write(lists, numbered if len(numbered) > 1 else [file], as_json)
    elif as_json:
        print_json({"apiVersion": "v1", "kind": "List", "items": [item for each in lists for item in each["items"]]})
    else:
        for number, objects in enumerate(lists):
            click.echo("---\n" * (number > 0) + _text(objects, as_json), nl=False)


def export_target(export: Path | None, *, is_dry_run: bool) -> Path | None:
    if export and is_dry_run:
        note(f"note: this is only a check or a dry run, so {export} is not written")
    return None if is_dry_run else export


def _noting_unbuilt_image(lists: Iterable[Json]) -> Iterator[Json]:
    """Yields the lists of objects, with a note if the first has an image yet to be built. All have the same image."""
    for number, objects in enumerate(lists):
        if number == 0 and NOT_BUILT in json.dumps(objects):
            note(f"note: the image is built on submission; in these objects it is {NOT_BUILT}")
        yield objects


def _write(lists: Iterable[Json], files: Sequence[Path], as_json: bool) -> None:
    count = 0
    for file, objects in zip(files, lists, strict=True):
        try:
            file.write_text(_text(objects, as_json=file.suffix.lower() == ".json"))
        except OSError as error:
            if error.errno in DISK_FULL_ERRNOS and file.is_file():
                file.unlink()  # `kubectl create` would take the first half for the whole
            raise BadInput(f"--export: {error}") from error
        count += len(objects["items"])
    where = files[0] if len(files) == 1 else f"{len(files)} files, {files[0]} to {files[-1]}"
    written = {"path": str(files[0]), "paths": list(map(str, files)), "objects": count}
    print_result(written, f"Wrote {count} objects to {where}.", as_json)


def _text(objects: Json, as_json: bool) -> str:
    import yaml  # slow to import, and seldom needed

    if as_json:
        return json.dumps(objects, indent=2) + "\n"

    def text(dumper: yaml.SafeDumper, value: str) -> yaml.Node:
        # Kubernetes takes more plain words for numbers or booleans than PyYAML does, such as `1e5` and `y`.
        is_ambiguous = len(value) <= 1 or not value[0].isalpha()
        return dumper.represent_scalar("tag:yaml.org,2002:str", value, "|" if "\n" in value else '"' * is_ambiguous)

    class Dumper(yaml.SafeDumper):
        pass

    Dumper.add_representer(str, text)
    return yaml.dump_all(objects["items"], Dumper=Dumper, sort_keys=False, width=1000)
