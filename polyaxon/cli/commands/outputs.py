"""`polyaxon outputs`."""

import os
import tarfile
from pathlib import Path, PurePosixPath
from typing import IO, Any

import click

from polyaxon.agent.files import archive
from polyaxon.agent.files.archive import is_too_long, too_long
from polyaxon.agent.files.disk_full import disk_full_reason
from polyaxon.agent.files.folder import Folder
from polyaxon.cli.connection import connect
from polyaxon.cli.display import is_workflow, local_time, traits_of
from polyaxon.cli.options import experiment_argument
from polyaxon.cli.output import BadInput, json_option, note, print_json, print_table, printable, progress_bar
from polyaxon.cli.pointers import pointing, where_to_look
from polyaxon.client import Client, Unreachable
from polyaxon.client.progress import ByteCounter


@click.command()
@experiment_argument
@click.argument("path", default="")
@click.option(
    "--download", "target", metavar="DIR", type=click.Path(file_okay=False, path_type=Path), help="Copy them here."
)
@click.option("--preview", is_flag=True, help="Print the start of the text file PATH.")
@json_option
def outputs(pk: int, path: str, target: Path | None, preview: bool, as_json: bool) -> None:
    """List, preview or download an experiment's outputs. With PATH, only those under it.

    \b
    polyaxon outputs 7
    polyaxon outputs 7 report.txt --preview
    polyaxon outputs 7 checkpoints --download results
    """
    if preview and (target or not path):
        raise BadInput("--preview takes the PATH of one file, and no --download.")
    client = connect()
    with pointing(client, pk, "outputs"):
        if preview:
            _preview(client, pk, path, as_json)
            return
        found = list(client.outputs(pk, path))
    if not found and is_workflow(run := client.get(pk)):
        elsewhere = where_to_look(client, run, "outputs") or ""
        if target:
            raise BadInput(elsewhere)
        note(elsewhere)
        if as_json:
            print_json(found)
        return
    total = sum(file["size"] for file in found)
    if target:
        count, total = _download(client, pk, path, target, total)
        if left_out := [file["path"] for file in found if is_too_long(file["path"])]:
            others = f", as are {len(left_out) - 1:,} more" if left_out[1:] else ""
            raise click.ClickException(f"The download is not complete: {too_long(left_out[0])}{others}.")
    if as_json:
        print_json(found)
    elif not found and traits_of(client.get(pk)).has_trials:
        note(f"A group's outputs are its trials'. `polyaxon get {pk}` names the best; `ls --group {pk}` has all.")
    elif not found:
        note(f"Experiment {pk} has no outputs. A job writes them beside its code, or in $POLYAXON_RUN_OUTPUTS_PATH.")
    elif target:
        click.echo(f"Downloaded {count:,} {'file' if count == 1 else 'files'} ({format_size(total)}) to {target}.")
    else:
        print_table(("SIZE", "MODIFIED", "PATH"), map(_row, found))


def _row(file: dict[str, Any]) -> tuple[str, str, str]:
    size, path = (
        ("link", f"{file['path']} -> {file['link']}") if file["link"] else (format_size(file["size"]), file["path"])
    )
    return size, local_time(file["modified_at"]), path


def _preview(client: Client, pk: int, path: str, as_json: bool) -> None:
    file = client.preview(pk, path)
    if as_json:
        print_json(file)
        return
    for line in (file["text"] or "").splitlines():
        click.echo(printable(line.expandtabs()))
    if file["text"] is None or file["truncated"]:
        what = "is not text" if file["text"] is None else "goes on"
        note(f"{printable(path)} {what}; --download fetches all {format_size(file['size'])} of it.")


def _download(client: Client, pk: int, path: str, target: Path, total: int) -> tuple[int, int]:
    """Unpacks the outputs into the target folder, and returns how many files and bytes came."""
    with client.outputs_archive(pk, path) as stream:
        try:
            return unpack_into(target, stream, total)
        except OSError as error:
            if no_room := disk_full_reason(error):
                raise click.ClickException(f"The download is not complete: {no_room}. What came is whole.") from error
            raise BadInput(f"--download {target}: {error}") from error


def unpack_into(target: Path, stream: IO[bytes], total: int) -> tuple[int, int]:
    """Unpacks a tar stream of about `total` bytes with a progress bar, and returns how many files and bytes came."""
    with progress_bar("Downloading") as shown:
        counter, count = ByteCounter(shown, total), 0
        try:
            for entry, content in archive.unpack(stream):
                check_destination(target, entry.path)
                if content:
                    Folder(target).put(entry, counter.reading(content))
                    count += 1
        except tarfile.TarError as error:
            raise Unreachable(f"The download broke off: {error}") from error
    return count, counter.done


def check_destination(target: Path, path: str) -> None:
    """Raises BadInput if writing the path would replace a folder, or lead through a file or a link."""
    # Unlike Path's, these tests do not fail on a path that is too long for the system.
    is_link, is_file, is_folder = os.path.islink, os.path.isfile, os.path.isdir
    parents = (target / parent for parent in PurePosixPath(path).parents[:-1])
    blocking = next((parent for parent in parents if is_link(parent) or is_file(parent)), None)
    if blocking or (is_folder(target / path) and not is_link(target / path)):
        raise BadInput(f"{blocking or target / path} is in the way of {printable(path)}; download to an empty folder.")


def format_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.95:
            return f"{round(size, 1):g} {unit}"
        size /= 1000
    return f"{size:.1f} TB"
