"""Stays with an experiment: prints its log, and why it waits."""

import contextlib
import sys
from collections.abc import Iterable, Iterator

import click

from polyaxon.cli import display
from polyaxon.cli.options import together
from polyaxon.cli.output import note, printable
from polyaxon.client import Client, Json
from polyaxon.client.rest import FINAL
from polyaxon.storage.logs.labels import Labeller

UNREMARKABLE = ("submitted", "awaiting_admission", "launching", "started", "completed")
INTERRUPTED = 130


awaiting_options = together(
    click.option("--wait", is_flag=True, help="Wait for the end; exit 1 unless it succeeds."),
    click.option("-l", "--follow", is_flag=True, help="Like --wait, and print the log as it comes."),
)


def see_through(client: Client, experiment: Json, *, wait: bool, follow: bool, as_json: bool) -> None:
    """What happens after a submission."""
    print_remarks(experiment)
    pk = experiment["id"]
    submitted = f"Submitted experiment {pk} to the project {experiment['project']} ({display.place(client.about)})."
    if wait or follow:
        note(submitted)
        await_end(client, pk, follow=follow, as_json=as_json)
    elif as_json:
        display.show_experiment(experiment, as_json)
    elif experiment["requested"] == "suspend":
        click.echo(f"{submitted} It is suspended; `polyaxon unsuspend {pk}` starts it.")
    elif experiment["kind"] == "group":
        click.echo(f"{submitted} `polyaxon wait {pk}` shows its progress, and `polyaxon ls --group {pk}` its trials.")
    elif experiment["kind"] in ("notebook", "tensorboard"):
        click.echo(f"{submitted} `polyaxon link {pk}` opens it.")
    else:
        click.echo(f"{submitted} `polyaxon logs {pk} --follow` shows it run.")


def print_remarks(experiment: Json) -> None:
    for warning in experiment["warnings"]:
        note(f"warning: {warning}")
    for remark in experiment["notes"]:
        note(f"note: {remark}")


def await_end(client: Client, pk: int, *, follow: bool, as_json: bool) -> None:
    with leaving_it_running(pk):
        if follow:
            print_log(narrated(client.log_pages(pk, follow=True)), to_stderr=as_json)
        for experiment in narrated(client.watch(pk)):  # noqa: B007 - the last is the result
            pass
    display.show_experiment(experiment, as_json, with_last_lines=not follow)
    if experiment["status"] != "succeeded":
        sys.exit(1)


def print_log(pages: Iterable[Json], *, labelled: bool = True, to_stderr: bool = False) -> None:
    labeller = Labeller()

    def render(line: Json) -> str:
        if labelled:
            return labeller.render(line["job"], line["attempt"], line["text"], continues=line["continues"])
        return str(line["text"]) + ("" if line["continues"] else "\n")

    stream = sys.stderr if to_stderr else sys.stdout
    for page in pages:
        stream.buffer.write("".join(map(render, page["results"])).encode(stream.encoding, errors="replace"))
        stream.buffer.flush()
    click.echo(labeller.finish(), nl=False, err=to_stderr)


def narrated(sightings: Iterable[Json]) -> Iterator[Json]:
    """Passes experiments or log pages through, and tells of each problem or restart on the way."""
    last = None
    for seen in sightings:
        yield seen
        is_waiting = seen["status"] == "queued" or seen["reason"] in ("saving_outputs", "searching")
        news = seen["status"], seen["message" if is_waiting else "reason"]
        if news != last and seen["status"] not in FINAL and seen["reason"] not in UNREMARKABLE:
            note(f"{seen['status']}: {printable(seen['message'])}")
        last = news


@contextlib.contextmanager
def leaving_it_running(pk: int) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        note(f"\nExperiment {pk} goes on without you; `polyaxon stop {pk}` ends it.")
        sys.exit(INTERRUPTED)
