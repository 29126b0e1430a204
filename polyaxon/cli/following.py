"""Follows an experiment to its end, printing its log and why it waits."""

import contextlib
import sys
import time
from collections.abc import Iterable, Iterator

import click

from polyaxon.cli import display
from polyaxon.cli.options import combine
from polyaxon.cli.output import note, printable
from polyaxon.client import Client, Json
from polyaxon.client.rest import FINAL_STATUSES
from polyaxon.storage.logs.merging import Labeller, label_of

ROUTINE_REASONS = ("submitted", "awaiting_admission", "launching", "started", "completed")
PROGRESS_REASONS = ("running_steps", "scheduled")
PROGRESS_INTERVAL = 5
"""The least seconds between two lines of a pipeline's or a schedule's progress."""
EXIT_INTERRUPTED = 130


wait_options = combine(
    click.option("--wait", is_flag=True, help="Wait for the end; exit 1 unless it succeeds."),
    click.option("-l", "--follow", is_flag=True, help="Like --wait, and print the log as it comes."),
)


def report_submission(client: Client, experiment: Json, *, wait: bool, follow: bool, as_json: bool) -> None:
    """Says what was submitted, and then either waits for its end or names the command that shows it."""
    print_warnings_and_notes(experiment)
    pk = experiment["id"]
    where = f"the project {experiment['project']} ({display.backend_summary(client.about)})"
    submitted = f"Submitted {display.noun_for(experiment)} {pk} to {where}.{_first_firing(experiment)}"
    if wait or follow:
        note(submitted)
        if display.traits_of(experiment).is_service:
            note(f"Its address is {client.app(pk)['url']}, and `polyaxon link {pk}` opens it.")
        wait_for_end(client, experiment, follow=follow, as_json=as_json)
    elif as_json:
        display.show_experiment(experiment, as_json)
    elif experiment["requested"] == "suspend":
        click.echo(f"{submitted} It is suspended; `polyaxon unsuspend {pk}` starts it.")
    elif display.traits_of(experiment).has_trials:
        click.echo(f"{submitted} `polyaxon wait {pk}` shows its progress, and `polyaxon ls --group {pk}` its trials.")
    elif display.traits_of(experiment).has_steps:
        click.echo(
            f"{submitted} `polyaxon logs {pk} --follow` shows its steps run, and `polyaxon get {pk}` lists them."
        )
    elif display.traits_of(experiment).has_firings:
        click.echo(f"{submitted} `polyaxon get {pk}` lists its firings, and `polyaxon fire {pk}` fires it now.")
    elif display.traits_of(experiment).is_service:
        click.echo(f"{submitted} Its address is {client.app(pk)['url']}, and `polyaxon link {pk}` opens it.")
    else:
        click.echo(f"{submitted} `polyaxon logs {pk} --follow` shows it run.")


def print_warnings_and_notes(experiment: Json) -> None:
    for warning in experiment["warnings"]:
        note(f"warning: {warning}")
    for remark in experiment["notes"]:
        note(f"note: {remark}")


def wait_for_end(client: Client, experiment: Json, *, follow: bool, as_json: bool) -> None:
    pk, is_workflow = experiment["id"], display.is_workflow(experiment)
    with detach_on_interrupt(pk, display.noun_for(experiment)):
        if follow and is_workflow:
            from polyaxon.cli.watching.printing import print_logs  # only these kinds need it

            print_logs(client, experiment, follow=True, to_stderr=as_json)
        elif follow:
            print_log(reporting_status(client.log_pages(pk, follow=True)), to_stderr=as_json)
        for experiment in reporting_status(client.watch(pk)):  # noqa: B007 - the last is the result
            pass
    if is_workflow:
        from polyaxon.cli.workflows import show_workflow

        show_workflow(client, experiment, as_json, is_brief=True)
    else:
        display.show_experiment(experiment, as_json, with_last_lines=not follow)
    if experiment["status"] != "succeeded":
        sys.exit(1)


def print_log(pages: Iterable[Json], *, labelled: bool = True, to_stderr: bool = False) -> None:
    labeller = Labeller()

    def render(line: Json) -> str:
        if labelled:
            name = label_of(line["job"], line.get("completion"))
            return labeller.render(name, line["attempt"], line["text"], continues=line["continues"])
        return str(line["text"]) + ("" if line["continues"] else "\n")

    stream = sys.stderr if to_stderr else sys.stdout
    for page in pages:
        stream.buffer.write("".join(map(render, page["results"])).encode(stream.encoding, errors="replace"))
        stream.buffer.flush()
    click.echo(labeller.finish(), nl=False, err=to_stderr)


def reporting_status(updates: Iterable[Json]) -> Iterator[Json]:
    """Yields each experiment or log page, and prints a note for each new problem or restart."""
    last, has_warned, progress_at = None, False, float("-inf")
    for seen in updates:
        yield seen
        if seen.get("gpu_warnings") and not has_warned and seen["status"] not in FINAL_STATUSES:
            note(f"warning: {printable(seen['gpu_warnings'][0])}")
            has_warned = True
        is_waiting = seen["status"] == "queued" or seen["reason"] in ("saving_outputs", "searching", *PROGRESS_REASONS)
        news = seen["status"], seen["message" if is_waiting else "reason"]
        if news != last and seen["reason"] in PROGRESS_REASONS:
            if time.monotonic() - progress_at < PROGRESS_INTERVAL or seen.get("requested") not in (None, "run"):
                continue
            progress_at = time.monotonic()
        if news != last and seen["status"] not in FINAL_STATUSES and seen["reason"] not in ROUTINE_REASONS:
            note(f"{seen['status']}: {printable(seen['message'])}")
        last = news


@contextlib.contextmanager
def detach_on_interrupt(pk: int, noun: str = "experiment") -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        note(f"\n{noun.capitalize()} {pk} goes on without you; `polyaxon stop {pk}` ends it.")
        sys.exit(EXIT_INTERRUPTED)


def _first_firing(experiment: Json) -> str:
    if not (schedule := experiment.get("schedule")):
        return ""
    from polyaxon.cli.firings import next_firing  # only this kind needs it

    # One that was due at once may have fired by now.
    which = "It has fired, and fires next" if schedule["counts"].get("started") else "It first fires"
    return f" {which} at {when}." if (when := next_firing(schedule)) else ""
