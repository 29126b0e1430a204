"""The commands that look at experiments."""

import json
from collections.abc import Iterable

import click

from polyaxon.cli import display, following
from polyaxon.cli.connection import connect
from polyaxon.cli.options import experiment_argument
from polyaxon.cli.output import BadInput, json_option, note, print_records
from polyaxon.client import Client, Json


@click.command()
@experiment_argument
@json_option
def get(pk: int, as_json: bool) -> None:
    """Show an experiment and its jobs, and why it waits or ended.

    Of a pipeline it shows the steps, and of a schedule the next firing and the latest ones.

    \b
    polyaxon get 7
    polyaxon get 7 --json
    """
    client = connect()
    experiment = client.get(pk)
    if display.is_workflow(experiment):
        from polyaxon.cli.workflows import show_workflow  # only these kinds need it

        show_workflow(client, experiment, as_json)
        return
    if experiment["sweep"] and experiment["sweep"]["metric"]:
        experiment["importance"] = client.importance(pk)
    display.show_experiment(experiment, as_json)


@click.command()
@experiment_argument
@json_option
def statuses(pk: int, as_json: bool) -> None:
    """Show an experiment's history, with the cluster's warnings.

    \b
    polyaxon statuses 7
    """
    print_records(list(connect().statuses(pk)), ("TIME", "ATTEMPT", "STATUS", "REASON", "MESSAGE"), _row, as_json)


@click.command()
@experiment_argument
@json_option
def wait(pk: int, as_json: bool) -> None:
    """Wait for an experiment to end; exit 1 unless it succeeded.

    \b
    polyaxon wait 7 && echo done
    """
    client = connect()
    experiment = client.get(pk)  # a server that was never there is an error now, not after a long wait
    following.wait_for_end(client, experiment, follow=False, as_json=as_json)


@click.command()
@experiment_argument
@click.option("--job", metavar="NAME", help="One replica, such as worker-1, without labels.")
@click.option("--attempt", type=click.IntRange(1), help="One attempt. Default: all.")
@click.option("--completion", type=click.IntRange(0), metavar="N", help="One completion of a Job, from 0.")
@click.option("--tail", type=click.IntRange(0), metavar="N", help="Start N lines before the end.")
@click.option("-f", "-l", "--follow", is_flag=True, help="Go on until the experiment has ended.")
@json_option
def logs(
    pk: int, job: str | None, attempt: int | None, completion: int | None, tail: int | None, follow: bool, as_json: bool
) -> None:
    """Print the replicas' logs, in order of time.

    Of a pipeline it prints each step's log, and of a schedule that of the latest run. There --tail counts for each
    step, and --follow also shows the graph and the firings.

    \b
    polyaxon logs 7 --follow
    polyaxon logs 7 --job worker-1 --tail 20
    """
    client = connect()
    experiment = client.get(pk)
    if experiment["reason"] == "reused":
        if not experiment["origin"]:
            note(f"Experiment {pk} reused a run that has since been deleted, with its log.")
        else:
            note(f"Experiment {pk} reused #{experiment['origin']}, so this is the log of that run.")
            pk = experiment["origin"]
    if display.is_workflow(experiment):
        if job or attempt or completion is not None:
            raise BadInput(f"--job and --attempt are for one run; `polyaxon get {pk}` lists the runs of this one.")
        _print_logs_within(client, experiment, tail, follow, as_json)
        return
    pages = client.log_pages(pk, job=job, attempt=attempt, completion=completion, tail=tail, follow=follow)
    with following.detach_on_interrupt(pk):
        if as_json:
            _print_json_lines(pages)
        else:
            following.print_log(following.reporting_status(pages) if follow else pages, labelled=not job)


def _print_logs_within(client: Client, experiment: Json, tail: int | None, follow: bool, as_json: bool) -> None:
    from polyaxon.cli.watching import printing  # only these kinds need it

    pk = experiment["id"]
    with following.detach_on_interrupt(pk, display.noun_for(experiment)):
        if as_json:
            _print_json_lines(printing.log_pages(client, experiment, follow=follow, tail=tail))
        else:
            printing.print_logs(client, experiment, follow=follow, tail=tail)
    if follow:
        note(display.status_line(client.get(pk)))
    elif display.traits_of(experiment).has_firings:
        note(f"A schedule's log is that of its latest run, if it has one; `polyaxon get {pk}` lists its runs.")


def _print_json_lines(pages: Iterable[Json]) -> None:
    """Prints the log's lines as one JSON list, a page at a time, so that it is never whole in memory."""
    separator = "["
    for page in pages:
        if page["results"]:
            click.echo(separator + ",\n".join(map(json.dumps, page["results"])), nl=False)
            separator = ",\n"
    click.echo("[]" if separator == "[" else "]")


def _row(entry: Json) -> tuple[object, ...]:
    return display.local_time(entry["created_at"]), entry["attempt"], entry["status"], entry["reason"], entry["message"]
