"""`polyaxon media`."""

import posixpath
import re
from collections import Counter
from pathlib import Path
from typing import Any

import click

from polyaxon.agent.files.disk_full import disk_full_reason
from polyaxon.agent.files.folder import Entry, Folder
from polyaxon.cli.commands.outputs import check_destination, format_size
from polyaxon.cli.connection import connect
from polyaxon.cli.display import local_time, traits_of
from polyaxon.cli.options import experiment_argument
from polyaxon.cli.output import BadInput, json_option, note, print_json, print_table
from polyaxon.cli.pointers import where_to_look
from polyaxon.client import Client

Json = dict[str, Any]


@click.command()
@experiment_argument
@click.argument("name", required=False)
@click.option("--step", type=int, help="Only this step, or else the nearest earlier one.")
@click.option(
    "--download", "target", metavar="DIR", type=click.Path(file_okay=False, path_type=Path), help="Copy the files here."
)
@json_option
def media(pk: int, name: str | None, step: int | None, target: Path | None, as_json: bool) -> None:
    """List or download an experiment's media.

    Media are images, audio, tables, histograms and text. With NAME it lists that series' files.

    \b
    polyaxon media 7
    polyaxon media 7 samples --step 300
    polyaxon media 7 samples --download frames
    """
    client = connect()
    if name is None and step is None and not target:
        _list_series(client, pk, as_json)
        return
    files = list(client.media_files(pk, name, step=step))
    if target:
        _download(client, pk, files, target)
    if as_json:
        print_json(files)
    elif not files:
        missing = f"Experiment {pk} has no such media{'' if step is None else f' at or before step {step}'}."
        note(where_to_look(client, client.get(pk), "media") or missing)
    elif target:
        click.echo(f"Downloaded {len(files):,} {'file' if len(files) == 1 else 'files'} to {target}.")
    else:
        print_table(("NAME", "STEP", "REPLICA", "SIZE", "LOGGED", "PATH"), map(_file_row, files))


def _list_series(client: Client, pk: int, as_json: bool) -> None:
    found = client.media(pk)
    if as_json:
        print_json(found["results"])
    elif found["results"]:
        print_table(("NAME", "KIND", "STEPS", "FIRST", "LAST"), map(_series_row, found["results"]))
    elif traits_of(run := client.get(pk)).has_trials:
        note(f"A group's media is its trials'. `polyaxon get {pk}` names the best; `ls --group {pk}` has all.")
    elif elsewhere := where_to_look(client, run, "media"):
        note(elsewhere)
    else:
        note(f'Experiment {pk} has no media. A script logs it with, say, tracking.log_image("samples", image, step).')
    if found["left_out"]:
        note(f"{found['left_out']:,} more files are not listed; `polyaxon outputs {pk}` has them.")


def _series_row(series: Json) -> tuple[str, ...]:
    steps = series["steps"]
    return series["name"], series["kind"], *(map(str, (len(steps), steps[0], steps[-1])) if steps else "---")


def _file_row(file: Json) -> tuple[str, ...]:
    step = "-" if file["step"] is None else str(file["step"])
    when = local_time(file["logged_at"])
    return file["name"], step, file["replica"] or "-", format_size(file["size"]), when, file["path"]


def _download(client: Client, pk: int, files: list[Json], target: Path) -> None:
    """Saves each as NAME/STEP.EXTENSION, with steps padded so that the files sort in order."""
    width = max((len(str(file["step"])) for file in files if file["step"] is not None), default=0)
    taken: Counter[str] = Counter()
    for file in files:
        stem, extension = posixpath.splitext(file["path"])
        if file["step"] is not None:
            stem = f"{_as_folder(file['name'])}/{file['step']:0{width}}"
        taken[stem + extension] += 1
        path = stem + (f"-{count}" if (count := taken[stem + extension]) > 1 else "") + extension
        _save(client, pk, file["path"], target, path)
        if file["caption_path"]:
            _save(client, pk, file["caption_path"], target, f"{path}.caption")


def _as_folder(name: str) -> str:
    return "/".join(re.sub(r"^\.*$|\0", "_", part) for part in name.split("/"))


def _save(client: Client, pk: int, output: str, target: Path, path: str) -> None:
    check_destination(target, path)
    try:
        with client.open_output(pk, output) as content:
            Folder(target).put(Entry(path), content)
    except OSError as error:
        if disk_full_reason(error):
            raise
        raise BadInput(f"--download {target}: {error}") from error
