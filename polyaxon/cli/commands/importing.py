"""The command that imports another tracker's history."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from polyaxon.agent.snapshot import megabytes
from polyaxon.cli.connection import connect
from polyaxon.cli.options import project_option
from polyaxon.cli.output import PROGRESS_LINE_INTERVAL, BadInput, json_option, note, print_json, print_table, printable
from polyaxon.client import Json
from polyaxon.client.importing.report import KINDS, OUTCOMES, Report
from polyaxon.client.importing.source import BadSource

GO_ON = "What has been imported stays, and the same command goes on from there."


@click.group("import")
def import_() -> None:
    """Bring in the history of another tracker.

    \b
    polyaxon import mlflow ./mlruns
    """


@import_.command()
@click.argument("uri", envvar="MLFLOW_TRACKING_URI")
@project_option
@click.option("--experiment", "experiments", multiple=True, metavar="NAME", help="Only this one of MLflow's.")
@click.option("--artifacts/--no-artifacts", default=True, help="Copy the files of runs and models. Default: yes.")
@click.option("--artifacts-from", metavar="PLACE", default="", help="The folder or URI that the artifacts are in now.")
@click.option("--bring-back", is_flag=True, help="Also import again what has been deleted or has expired here.")
@json_option
def mlflow(uri: str, project: str | None, as_json: bool, **options: Any) -> None:
    """Import an MLflow server, database or mlruns folder.

    It brings runs, artifacts and models, and never changes the source. Run it again to go on after a break, or to bring
    what is new. The exit status is 1 if a part could not be imported.

    \b
    polyaxon import mlflow ./mlruns
    polyaxon import mlflow sqlite:///mlflow.db -p vision
    polyaxon import mlflow https://mlflow.example.com --experiment churn
    """
    client, reports = connect(), list[Report]()
    project = project or client.about["default_project"]
    with _progress() as show:

        def on_progress(report: Report) -> None:
            reports[:] = [report]
            show(report)

        try:
            done = client.import_mlflow(uri, project, on_progress=on_progress, on_problem=_show_problem, **options)
        except BadSource as error:
            text = printable(str(error))
            raise click.ClickException(f"{text}\n{GO_ON}") if reports else BadInput(text) from None
        except KeyboardInterrupt:
            note(GO_ON)
            raise
    _show_result(done, as_json)
    sys.exit(bool(done["problem_count"]))


@import_.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(file_okay=False, path_type=Path))
def offline(folders: tuple[Path, ...]) -> None:
    """Send runs that were tracked offline, and remove their folders.

    \b
    polyaxon import offline ~/.polyaxon/tracking/0f3a...
    """
    from polyaxon.tracking.offline import NotSent, send

    connect()  # it starts the embedded server, if that is the one
    for folder in folders:
        try:
            note(f"Sent {printable(str(folder))} as experiment {send(folder)}.")
        except NotSent as error:
            raise BadInput(printable(f"{folder} is not sent: {error}.")) from None


def _show_problem(text: str) -> None:
    print(f"not imported: {printable(text)}", file=sys.stderr)


def _show_result(done: Json, as_json: bool) -> None:
    if as_json:
        print_json(done)
    else:
        rows = ([kind.replace("_", " "), *(f"{done[kind][outcome]:,}" for outcome in OUTCOMES)] for kind in KINDS)
        print_table(["KIND", "NEW", "CHANGED", "UNCHANGED", "DELETED HERE"], rows)
        sent = _amounts(done["points"], done["files"], done["bytes"])
        click.echo(printable(f"Imported {sent} from {done['source']} into the project {done['project']}."))
    for remark in done["notes"]:
        note(f"note: {printable(remark)}")
    if count := done["problem_count"]:
        note(f"{count:,} of its parts could not be imported, as named above. The same command tries those again.")


@contextmanager
def _progress() -> Iterator[Callable[[Report], None]]:
    """Yields a callback that shows a bar in a terminal, and otherwise prints a line every few seconds."""
    if sys.stderr.isatty():
        from rich import console, progress  # slow to import, so only for a terminal

        columns = progress.BarColumn(), progress.TextColumn("{task.description}"), progress.TimeElapsedColumn()
        with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
            task = bar.add_task("Reading the source", total=None)
            yield lambda now: bar.update(task, description=_line(now), completed=now.done, total=now.total or None)
        return
    printed_at = float("-inf")

    def show(now: Report) -> None:
        nonlocal printed_at
        if time.monotonic() - printed_at >= PROGRESS_LINE_INTERVAL:
            printed_at = time.monotonic()
            note(_line(now))

    yield show


def _line(now: Report) -> str:
    of_total = f" of {now.total:,}" if now.total else ""
    return f"{now.stage.capitalize()}: {now.done:,}{of_total}; {_amounts(now.points, now.files, now.bytes)}"


def _amounts(points: int, files: int, size: int) -> str:
    return f"{points:,} point{'s' * (points != 1)} and {files:,} file{'s' * (files != 1)} ({megabytes(size)})"
