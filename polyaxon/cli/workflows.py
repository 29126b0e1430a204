"""Shows a pipeline with its steps, or a schedule with its firings."""

from contextlib import suppress
from itertools import islice

import click

from polyaxon.cli import display, firings, steps
from polyaxon.client import ApiError, Client, Json


def show_workflow(client: Client, experiment: Json, as_json: bool, *, is_brief: bool = False) -> None:
    pk = experiment["id"]
    if display.traits_of(experiment).has_steps:
        experiment = experiment | {"steps": client.steps(pk)}
        display.show_experiment(experiment, as_json)
        if not as_json:
            steps.show_steps(experiment, is_brief=is_brief)
    else:
        latest = islice(client.firings(pk, limit=firings.FIRINGS_SHOWN), firings.FIRINGS_SHOWN)
        experiment = experiment | {"firings": list(latest)}
        display.show_experiment(experiment, as_json, more=firings.schedule_facts(experiment["schedule"]))
        if not as_json:
            firings.show_firings(experiment)
    if not as_json:
        with suppress(ApiError):  # the run that failed has been deleted
            _show_failure(client, experiment)


def _show_failure(client: Client, run: Json) -> None:
    """Prints the last lines of the job that a failure began with, however deep it is."""
    path = []
    while found := _failed_child(client, run):
        path.append(found[0])
        run = client.get(found[1])
    if run["last_lines"]:
        display.show_last_lines(run, f"{'/'.join(path)} {run['culprit']}")
        click.echo(f"`polyaxon logs {run['id']}` prints its whole log.")


def _failed_child(client: Client, run: Json) -> tuple[str, int] | None:
    """Returns the name and the id of the child that has made it fail."""
    traits = display.traits_of(run)
    if traits.has_steps:
        culprit = run["pipeline"]["culprit"]
        return (culprit["step"], culprit["experiment"]) if culprit and culprit["experiment"] else None
    if run["status"] != "failed" or not (traits.has_trials or traits.has_firings):
        return None
    child = next(client.experiments(group=run["id"], status="failed", limit=1), None)
    return (f"#{child['id']}", child["id"]) if child else None
