"""The commands that change, stop, remove and repeat experiments."""

import sys
import time

import click

from polyaxon.cli import display, following
from polyaxon.cli.connection import connect
from polyaxon.cli.options import ID, env_options, experiment_argument, name_option, split_tags
from polyaxon.cli.output import BadInput, json_option, note, print_result, printable
from polyaxon.client import Client, Json
from polyaxon.client.rest import FINAL_STATUSES

BACKEND_TIMEOUT = 10

concurrency_option = click.option(
    "--concurrency", type=click.IntRange(1), help="How many trials of a group, or steps of a pipeline, run at once."
)
max_trials_option = click.option("--max-trials", type=click.IntRange(1), help="How many trials a group makes in all.")


@click.command()
@experiment_argument
@name_option
@click.option("--tags", metavar="A,B", callback=split_tags, help="Replace those that it has.")
@click.option("--add-tags", metavar="A,B", callback=split_tags, help="Add to those that it has.")
@click.option("--remove-tags", metavar="A,B", callback=split_tags, help="Take these off.")
@click.option("--archive/--unarchive", "archived", default=None, help="Lists leave out what is archived.")
@click.option("--bookmark/--unbookmark", default=None, help="For you alone; `ls -q bookmarked:true` lists them.")
@click.option("--priority", type=int, help="Higher starts first.")
@concurrency_option
@max_trials_option
@json_option
def update(pk: int, bookmark: bool | None, as_json: bool, **options: object) -> None:
    """Rename, tag, archive or bookmark an experiment. It also sets the priority, and steers a group or a pipeline.

    \b
    polyaxon update 7 --name baseline --add-tags paper
    polyaxon update 7 --archive
    polyaxon update 12 --concurrency 8 --max-trials 200
    """
    changes = {name: value for name, value in options.items() if value is not None}
    if not changes and bookmark is None:
        raise BadInput("Say what to change, such as --name, --tags, --archive or --priority; --help has all.")
    client = connect()
    if bookmark is not None:
        client.bookmark(pk, remove=not bookmark)
    display.show_experiment(client.update(pk, **changes) if changes else client.get(pk), as_json)


@click.command()
@experiment_argument
@click.option("--force", is_flag=True, help="Do not wait for the cluster, which may be gone for good.")
@json_option
def stop(pk: int, force: bool, as_json: bool) -> None:
    """Stop an experiment. Returns once no process or pod of it is left.

    \b
    polyaxon stop 7
    """
    client = connect()
    _show(_wait_for_status(client, client.stop(pk, force=force)), as_json)


@click.command()
@experiment_argument
@json_option
def suspend(pk: int, as_json: bool) -> None:
    """Take an experiment's replicas down until it is unsuspended.

    This reaches all steps of a pipeline. A schedule stops firing, and the runs that it has started go on.

    \b
    polyaxon suspend 7
    """
    client = connect()
    _show(_wait_for_status(client, client.suspend(pk), "suspended"), as_json)


@click.command()
@experiment_argument
@json_option
def unsuspend(pk: int, as_json: bool) -> None:
    """Start a suspended experiment's next attempt. It has the same outputs.

    \b
    polyaxon unsuspend 7
    """
    client = connect()
    _show(_wait_for_status(client, client.unsuspend(pk), "queued", "starting", "running"), as_json)


@click.command()
@click.argument("ids", metavar="ID...", type=ID, nargs=-1, required=True)
@click.option("--to", "project", metavar="PROJECT", required=True, help="The project that they go to.")
@json_option
def move(ids: tuple[int, ...], project: str, as_json: bool) -> None:
    """Move ended experiments to another project. Their trials, nested runs and resumes go with them.

    \b
    polyaxon move 7 8 --to paper
    """
    moved = connect().move(*ids, project=project)
    print_result(moved, moved["summary"], as_json)
    for remark in moved["notes"]:
        note(f"note: {printable(remark)}")


@click.command()
@experiment_argument
@click.option("--yes", is_flag=True, help="Do not ask, though other runs go with it.")
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@json_option
def delete(pk: int, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Stop an experiment, and remove it with its logs and outputs. Its trials, steps or scheduled runs go with it.

    \b
    polyaxon delete 7
    polyaxon delete 12 --dry-run
    """
    client = connect()
    scope = client.deletion_preview(pk)
    takes_others = any(scope.get(others) for others in ("trials", "nested_runs", "steps", "firings"))
    warning = " ".join([f"This deletes {scope['summary']}.", *scope["notes"]])
    if dry_run:
        print_result(scope, warning, as_json)
        return
    if takes_others and not yes and sys.stdin.isatty() and sys.stderr.isatty():
        click.confirm(f"{warning} Go on?", abort=True, err=True)
    if client.get(pk)["user"] == client.about["username"]:  # another's must not be stopped if it may not be deleted
        _wait_for_status(client, client.stop(pk))
    client.delete(pk)
    deleted = scope["summary"] if takes_others else f"experiment {pk}"
    print_result({"id": pk, "deleted": True}, f"Deleted {deleted}.", as_json)


@click.command()
@experiment_argument
@click.option("--copy", is_flag=True, help="Start with a copy of its outputs.")
@click.option("--from", "from_step", metavar="STEP", help="Of a pipeline, run only this step and all after it.")
@env_options
@following.wait_options
@json_option
def restart(
    pk: int, copy: bool, from_step: str | None, env: dict[str, str], wait: bool, follow: bool, as_json: bool
) -> None:
    """Run the same file and code again. The new experiment has outputs of its own.

    \b
    polyaxon restart 7 --follow
    polyaxon restart 7 --copy
    polyaxon restart 20 --from evaluate
    """
    client = connect(to_submit=True)
    restarted = client.restart(pk, copy=copy, from_step=from_step, env=env)
    following.report_submission(client, restarted, wait=wait, follow=follow, as_json=as_json)


@click.command()
@experiment_argument
@concurrency_option
@max_trials_option
@env_options
@following.wait_options
@json_option
def resume(pk: int, env: dict[str, str], wait: bool, follow: bool, as_json: bool, **overrides: int | None) -> None:
    """Continue an ended experiment. The new one has the same outputs, and a group goes on with its search.

    A pipeline runs only the steps that failed or were left.

    \b
    polyaxon resume 7 --follow
    polyaxon resume 12 --max-trials 200
    """
    client = connect(to_submit=True)
    following.report_submission(
        client, client.resume(pk, env=env, **overrides), wait=wait, follow=follow, as_json=as_json
    )


@click.command()
@experiment_argument
@following.wait_options
@json_option
def fire(pk: int, wait: bool, follow: bool, as_json: bool) -> None:
    """Start a schedule's run now. Its due times and its count stay as they are.

    \b
    polyaxon fire 30
    polyaxon fire 30 --follow
    """
    client = connect(to_submit=True)
    firing = client.fire(pk)
    if not firing["run"]:
        raise BadInput(f"The firing was {firing['outcome']}: {printable(firing['message'])}")
    following.report_submission(client, client.get(firing["run"]["id"]), wait=wait, follow=follow, as_json=as_json)


def _wait_for_status(client: Client, asked: Json, *statuses: str) -> Json:
    """Waits for one of the statuses or for the end, but not long for a backend that does not answer."""
    answered_at = time.monotonic()
    # A suspension that the request ends is no news, however long the server takes to act.
    watched = client.watch(asked["id"])
    news = (seen for seen in watched if seen["reason"] != "suspend_requested" or "suspended" in statuses)
    for seen in following.reporting_status(news):
        if seen["status"] in (*statuses, *FINAL_STATUSES):
            break
        if seen["reason"] != "backend_unavailable":
            answered_at = time.monotonic()
        elif time.monotonic() - answered_at > BACKEND_TIMEOUT:
            last_resort = f"If it is gone for good, use `polyaxon stop {asked['id']} --force`"
            raise click.ClickException(f"It goes on once the backend can be reached. {last_resort}.")
    return seen


def _show(experiment: Json, as_json: bool) -> None:
    print_result(experiment, display.status_line(experiment), as_json)
