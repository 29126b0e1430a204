"""What `run`, `submit`, `notebook` and `tensorboard` share: their options, the upload, and the submission itself."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click

from polyaxon.backends.registry import capabilities
from polyaxon.cli import following
from polyaxon.cli.connection import connect
from polyaxon.cli.export import export_manifests, export_target
from polyaxon.cli.options import combine, env_options, no_upload_option, project_option, split_tags
from polyaxon.cli.output import BadInput, note, printable, progress_bar
from polyaxon.client import Client, Json
from polyaxon.client.variables import is_own_local_server
from polyaxon.spec.omissions import summary
from polyaxon.spec.problems import Source

if TYPE_CHECKING:
    from polyaxon.client.snapshots import Snapshot
    from polyaxon.formats.core.reading import Reading

COMMON_ML_VARIABLES = re.compile(
    r"HF_(TOKEN|HOME|ENDPOINT|\w+_CACHE|\w+_OFFLINE|HUB_DISABLE_TELEMETRY)|HUGGING_FACE_HUB_TOKEN"
    r"|TRANSFORMERS_(CACHE|OFFLINE)|TORCH_HOME|(WANDB|COMET|NEPTUNE|CLEARML|KAGGLE|NCCL|MLFLOW_TRACKING)_\w+|\w+_API_KEY"
    r"|AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|PROFILE|ENDPOINT_URL)|GOOGLE_APPLICATION_CREDENTIALS"
    r"|AZURE_STORAGE_\w+|(?i:(https?|all|no)_proxy)|DO_NOT_TRACK"
)
PYTHON_ENVIRONMENTS = ("VIRTUAL_ENV", "CONDA_PREFIX")

options = combine(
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


@dataclasses.dataclass(frozen=True)
class Options:
    """The values of the options that both `run` and `submit` have."""

    project: str | None
    tags: list[str] | None
    priority: int | None
    env: dict[str, str]
    no_upload: bool
    dry_run: bool
    export: Path | None
    wait: bool
    follow: bool
    as_json: bool

    @classmethod
    def pop_from(cls, flags: dict[str, Any]) -> Self:
        return cls(**{field.name: flags.pop(field.name) for field in dataclasses.fields(cls)})


def submit_or_export(
    reading: Reading,
    fields: Json,
    folder: Path | None,
    options: Options,
    *,
    jobs: Iterable[Json] = ({},),
    check_fit: bool = False,
) -> None:
    """Uploads the folder and submits, or with `--dry-run` or `--export` only renders the Kubernetes objects.

    Objects are rendered once for each of `jobs`, with its fields added. `check_fit` asks the server first, so that a
    refusal costs no upload.
    """
    fields = fields | {"env": options.env, "tags": options.tags or [], "priority": options.priority}
    revision = reading.spec.build.commit or reading.spec.build.branch
    file = export_target(options.export, is_dry_run=options.dry_run)
    client = connect(to_submit=not (options.dry_run or file))
    project = options.project or client.about["default_project"]
    if options.dry_run or file:
        with _packed(client, folder, revision) if folder else nullcontext() as snapshot:
            size = snapshot.size if snapshot else None
        export_manifests(client, project, [fields | job for job in jobs], reading.warnings, size, file, options.as_json)
        return
    if check_fit and folder:
        client.dry_run(project, **fields, check_fit=True)
    experiment = client.submit(project, **fields, **upload(client, folder, revision))
    note_unsent_variables(client, reading.spec.environment.env)
    following.report_submission(client, experiment, wait=options.wait, follow=options.follow, as_json=options.as_json)


def source_fields(sources: Sequence[Source]) -> Json:
    """Returns the fields of a submission that hold its files: the first, and those that override it."""
    first, *overrides = (source.text for source in sources)
    return {"content": first, "overrides": overrides, "file_names": [source.name for source in sources]}


def upload(client: Client, folder: Path | None, revision: str | None = None) -> Json:
    """Uploads the folder, unless the server has it. Returns the submission's fields about the code."""
    if folder is None:
        return {}
    with _packed(client, folder, revision) as snapshot:
        if not client.has_code(snapshot.digest):
            with progress_bar("Uploading the code") as shown:
                client._put_code(snapshot.digest, snapshot.archive, shown)  # packing has left the credentials out
    return snapshot.options


def note_unsent_variables(client: Client, given: Collection[str]) -> None:
    """Prints a note that names the well-known variables of this shell that the job will not have."""
    if is_own_local_server(client.url):
        return
    names = sorted(name for name, value in os.environ.items() if value and COMMON_ML_VARIABLES.fullmatch(name))
    if capabilities(client.about["backend"]).same_machine:
        names += ["PATH"] * any(map(os.environ.get, PYTHON_ENVIRONMENTS))
        names += filter(os.environ.get, ("PYTHONPATH", "LD_LIBRARY_PATH"))
    if left := [printable(name) for name in names if name not in given]:
        note(f"note: these variables of your shell stay behind: {', '.join(left)}. `--env NAME` sends one.")


@contextmanager
def _packed(client: Client, folder: Path, revision: str | None) -> Iterator[Snapshot]:
    from polyaxon.client.packing import PackingError  # slow to import, so only for the commands that need it
    from polyaxon.client.snapshots import snapshot_of

    with ExitStack() as stack:
        try:
            with progress_bar("Packing the code") as shown:
                snapshot = stack.enter_context(snapshot_of(folder, revision, client.about["code_limit"], shown))
        except PackingError as error:
            raise BadInput(str(error)) from error
        if snapshot.left_out:
            note(summary(snapshot.left_out))
        yield snapshot
