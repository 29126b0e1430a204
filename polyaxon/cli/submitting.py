"""What goes with a submission, from `run` and `submit` alike: their common options, and the code."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from polyaxon.cli import progress
from polyaxon.cli.options import no_upload_option, project_option, split_tags, together
from polyaxon.cli.output import BadInput, note
from polyaxon.cli.variables import env_options
from polyaxon.client import Client, Json
from polyaxon.spec.omissions import summary

if TYPE_CHECKING:
    from polyaxon.client.snapshots import Snapshot

options = together(
    project_option,
    click.option("--tags", metavar="A,B", callback=split_tags, help="Added to those that it has."),
    click.option("--priority", type=int, help="Higher starts first. Default: a file's own, or 0."),
    env_options,
    no_upload_option,
    click.option("--dry-run", is_flag=True, help="Print the Kubernetes objects, and store nothing."),
    click.option(
        "--export", type=click.Path(dir_okay=False, path_type=Path), help="Write them to a .yaml or .json file."
    ),
)


def upload(client: Client, folder: Path | None, revision: str | None = None) -> Json:
    """Sends the folder, unless the server has it. Gives the submission's fields about the code."""
    if folder is None:
        return {}
    with _packed(client, folder, revision) as snapshot:
        if not client.has_code(snapshot.digest):
            with progress.showing("Uploading the code") as shown:
                client._put_code(snapshot.digest, snapshot.archive, shown)  # packing has left the credentials out
    return snapshot.options


def packed_size(client: Client, folder: Path | None, revision: str | None = None) -> int | None:
    if folder is None:
        return None
    with _packed(client, folder, revision) as snapshot:
        return snapshot.size


@contextmanager
def _packed(client: Client, folder: Path, revision: str | None) -> Iterator["Snapshot"]:
    from polyaxon.client.packing import CannotPack  # slow to import, so only for the commands that need it
    from polyaxon.client.snapshots import snapshot_of

    with ExitStack() as stack:
        try:
            with progress.showing("Packing the code") as shown:
                snapshot = stack.enter_context(snapshot_of(folder, revision, client.about["code_limit"], shown))
        except CannotPack as error:
            raise BadInput(str(error)) from error
        if snapshot.left_out:
            note(summary(snapshot.left_out))
        yield snapshot
