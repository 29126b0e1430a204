"""`polyaxon notebook`, `tensorboard`, `service` and `link`."""

import json
import shlex
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from polyaxon.cli import display, following, submission
from polyaxon.cli.connection import connect
from polyaxon.cli.files import load, parse_params
from polyaxon.cli.options import (
    check_one_upload,
    code_option,
    combine,
    env_options,
    experiment_argument,
    files_option,
    name_option,
    no_upload_option,
    param_option,
    project_option,
    upload_option,
)
from polyaxon.cli.output import BadInput, json_option, note, print_json, printable
from polyaxon.client import ApiError, Client, Json
from polyaxon.client.reaching import safari_advice
from polyaxon.spec.kinds import Kind
from polyaxon.spec.problems import InvalidSpec

COMMAND_LINE = "the command line"
PATIENCE = 5
"""The seconds for which a running app may be silent before we say what we wait for."""


@dataclass(frozen=True)
class Options:
    files: tuple[Path, ...]
    params: tuple[str, ...]
    project: str | None
    name: str | None
    image: str | None
    idle_timeout: str | None
    env: dict[str, str]
    as_json: bool


service_options = combine(
    files_option("A polyaxonfile; none is needed."),
    param_option,
    project_option,
    name_option,
    click.option("--image", help="On Kubernetes. Default: the file's, or the server's."),
    click.option("--idle-timeout", metavar="TIME", help="Such as 8h, or 0 for never. Default: the server's."),
    env_options,
    json_option,
)


@click.command()
@service_options
@code_option(default="the one that holds the first file, or none")
@upload_option
@no_upload_option
def notebook(code: Path | None, upload: bool, no_upload: bool, **given: Any) -> None:
    """Start Jupyter, and print a link into it.

    \b
    polyaxon notebook -u
    polyaxon notebook -f notebook.yaml --idle-timeout 8h
    """
    check_one_upload(code, upload, no_upload)
    options = Options(**given)
    beside_the_file = options.files[0].parent if options.files and not no_upload else None
    _start(Kind.NOTEBOOK, {}, options, code or (Path() if upload else beside_the_file))


@click.command()
@click.argument("runs", metavar="ID...", nargs=-1)
@service_options
def tensorboard(runs: tuple[str, ...], **given: Any) -> None:
    """Start TensorBoard, and print a link into it. An ID is an experiment's or a group's.

    \b
    polyaxon tensorboard 7 8 12
    """
    options = Options(**given)
    if not (runs or options.files):
        raise BadInput("Name the runs to show, as in `polyaxon tensorboard 7 8`; `polyaxon ls` has them.")
    _start(Kind.TENSORBOARD, {"environment": {"outputs": {"experiments": runs}}} if runs else {}, options, None)


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1)
@click.option("--port", type=click.IntRange(1, 65535), help="The port that it always listens on. Default: $PORT.")
@service_options
@code_option(default="the one that holds the first file, or none")
@upload_option
@no_upload_option
def service(
    command: tuple[str, ...], port: int | None, code: Path | None, upload: bool, no_upload: bool, **given: Any
) -> None:
    """Start any web program, and print a link into it. A COMMAND in one pair of quotes is a shell script.

    \b
    polyaxon service -u streamlit run app.py
    polyaxon service -u 'python -m http.server $PORT'
    polyaxon service -f service.yaml
    """
    check_one_upload(code, upload, no_upload)
    options = Options(**given)
    if not (command or options.files):
        raise BadInput("Name the program, as in `polyaxon service -u streamlit run app.py`, or give a file with -f.")
    sections: Json = {"service": {"port": port}} if port else {}
    if command:
        sections["run"] = {"cmd": command[0] if len(command) == 1 else shlex.join(command)}
    beside_the_file = options.files[0].parent if options.files and not no_upload else None
    _start(Kind.SERVICE, sections, options, code or (Path() if upload else beside_the_file))


@click.command()
@experiment_argument
@json_option
def link(pk: int, as_json: bool) -> None:
    """Print a fresh link into a notebook, TensorBoard or service.

    \b
    polyaxon link 7
    """
    client = connect()
    if not _print_link_when_ready(client, pk, as_json):
        try:
            client.app_link(pk)
        except ApiError as refusal:  # it says how to go on
            note(printable(str(refusal)))
        sys.exit(1)


def _start(kind: Kind, sections: Json, options: Options, folder: Path | None) -> None:
    from polyaxon.formats.reader import read  # slow to import, so only for the commands that need it
    from polyaxon.spec.problems import Source

    sections = sections | ({"build": {"image": options.image}} if options.image else {})
    sections |= {"termination": {"idle_timeout": options.idle_timeout}} if options.idle_timeout else {}
    sources = load(options.files)
    if sections or not sources:
        document = {"version": 1, **({} if sources else {"kind": kind}), **sections}
        sources.append(Source(COMMAND_LINE, json.dumps(document)))
    reading = read(sources, parse_params(options.params), options.env)
    if reading.blockers:
        raise InvalidSpec(reading.blockers)
    if reading.operation.kind != kind:
        raise BadInput(f"{sources[0].name} has `kind: {reading.operation.kind}`; this command takes `kind: {kind}`.")
    build = reading.spec.build
    if not folder and kind.traits.views_runs and options.files and build.needs_builder:
        folder = options.files[0].parent  # only its build reads code

    client = connect(to_submit=True)
    experiment = client.submit(
        options.project or client.about["default_project"],
        **submission.source_fields(sources),
        params=reading.given_params,
        name=options.name,
        env=options.env,
        **submission.upload(client, folder, build.commit or build.branch),
    )
    if kind.traits.is_personal:
        submission.note_unsent_variables(client, reading.spec.environment.env)
    following.print_warnings_and_notes(experiment)
    where = f"the project {experiment['project']} ({display.backend_summary(client.about)})"
    note(f"Starting {kind} {experiment['id']} in {where}.")
    if not _print_link_when_ready(client, experiment["id"], options.as_json):
        sys.exit(1)


def _print_link_when_ready(client: Client, pk: int, as_json: bool) -> bool:
    """Waits for the service, then prints a short-lived link. If it ends first, shows how and returns False."""
    said, silent_since = "", time.monotonic()
    with following.detach_on_interrupt(pk):
        for experiment in following.reporting_status(client.watch(pk)):
            if (app := client.app(pk))["ready"]:
                break
            if experiment["status"] != "running":
                silent_since = time.monotonic()
            elif time.monotonic() - silent_since > PATIENCE and app["message"] != said:
                note(f"waiting: {printable(said := app['message'])} `polyaxon logs {pk}` shows its log.")
            if experiment["status"] == "suspended" and experiment["requested"] == "suspend":
                raise BadInput(f"Experiment {pk} is suspended; `polyaxon unsuspend {pk}` starts it.")
        else:
            display.show_experiment(experiment, as_json)
            return False
    url = client.app_link(pk)["link"]
    if as_json:
        print_json(client.get(pk) | {"link": url})
    else:
        how = f"`polyaxon link {pk}` gives another; `polyaxon stop {pk}` ends it."
        note(f"This link works once, for five minutes. {how}")
        click.echo(url)
    if advice := safari_advice(host := urlsplit(url).hostname or ""):
        note(f"Safari cannot find {host} on this Mac. {advice}")
    return True
