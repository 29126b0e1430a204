"""What goes with a submission, from `run` and `submit` alike: their common options, and the code."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import click

from polyaxon.cli import progress
from polyaxon.cli.options import no_upload_option, project_option, split_tags, together
from polyaxon.cli.output import BadInput, note
from polyaxon.client import Client, Json
from polyaxon.home import Home

FOR_LOCAL_JOBS = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "LD_LIBRARY_PATH")


class Snapshot(NamedTuple):
    archive: IO[bytes]
    digest: str
    size: int
    commit: str | None
    dirty: bool | None


def _variables(context: click.Context, option: click.Parameter, assignments: tuple[str, ...]) -> dict[str, str]:
    if (faulty := next((assignment for assignment in assignments if "=" not in assignment), None)) is not None:
        raise BadInput(f"--env {faulty!r} has no value; write NAME=VALUE.")
    return dict(assignment.split("=", 1) for assignment in assignments)


options = together(
    project_option,
    click.option("--tags", metavar="A,B", callback=split_tags, help="Added to those that it has."),
    click.option("--priority", type=int, help="Higher starts first. Default: a file's own, or 0."),
    click.option(
        "--env", multiple=True, metavar="NAME=VALUE", callback=_variables, help="Set a variable in every replica."
    ),
    no_upload_option,
    click.option("--dry-run", is_flag=True, help="Print the Kubernetes objects, and store nothing."),
    click.option(
        "--export", type=click.Path(dir_okay=False, path_type=Path), help="Write them to a .yaml or .json file."
    ),
)


def upload(client: Client, folder: Path | None, revision: str | None = None) -> Json:
    """Sends the folder, unless the server has it. Gives the submission's fields about the code."""
    is_local = client.about["backend"] == "local"
    fields: Json = {"submitter_env": {key: os.environ[key] for key in FOR_LOCAL_JOBS if key in os.environ and is_local}}
    if folder is None:
        return fields
    with _packed(client, folder, revision) as snapshot:
        if not client.has_code(snapshot.digest):
            with progress.showing("Uploading the code") as shown:
                client.upload_code(snapshot.digest, snapshot.archive, shown)
    return fields | {"code": snapshot.digest, "commit": snapshot.commit, "dirty": snapshot.dirty}


def packed_size(client: Client, folder: Path | None, revision: str | None = None) -> int | None:
    if folder is None:
        return None
    with _packed(client, folder, revision) as snapshot:
        return snapshot.size


@contextmanager
def _packed(client: Client, folder: Path, revision: str | None) -> Iterator[Snapshot]:
    from polyaxon.client.git import checkout  # slow to import, so only for the commands that need it
    from polyaxon.client.packing import CannotPack, Packer

    with ExitStack() as stack:
        archive = stack.enter_context(tempfile.TemporaryFile())
        try:
            code = stack.enter_context(checkout(folder.resolve(), revision))
            with progress.showing("Packing the code") as shown:
                home = Home.from_environment().path.resolve()
                packer = Packer(code.folder, client.about["code_limit"], leave_out=[home], progress=shown)
                digest = packer.pack(archive)
        except CannotPack as error:
            raise BadInput(str(error)) from error
        for remark in packer.notes:
            note(f"warning: {remark}")
        yield Snapshot(archive, digest, os.fstat(archive.fileno()).st_size, code.commit, code.dirty)
