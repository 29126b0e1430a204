"""`polyaxon run`."""

import os
from pathlib import Path
from typing import Any

import click

from polyaxon.cli import following, submission
from polyaxon.cli.connection import connect
from polyaxon.cli.files import file_options, find_files, load, load_side_files, parse_params
from polyaxon.cli.options import check_one_upload, code_option, name_option, upload_option
from polyaxon.cli.output import json_option
from polyaxon.cli.submission import export_manifests, export_target
from polyaxon.cli.variables import note_unsent_variables
from polyaxon.spec.problems import InvalidSpec


@click.command()
@file_options
@submission.options
@name_option
@click.option("--no-accelerators", is_flag=True, help="Drop every GPU and TPU request, for a trial run.")
@code_option(default="the one that holds the first file; for a Kubeflow job, none")
@upload_option
@following.wait_options
@json_option
def run(
    files: tuple[Path, ...],
    params: tuple[str, ...],
    project: str | None,
    name: str | None,
    tags: list[str] | None,
    priority: int | None,
    no_accelerators: bool,
    env: dict[str, str],
    code: Path | None,
    upload: bool,
    no_upload: bool,
    dry_run: bool,
    export: Path | None,
    wait: bool,
    follow: bool,
    as_json: bool,
) -> None:
    """Upload the code and submit an experiment.

    \b
    polyaxon run -f polyaxonfile.yaml --follow
    polyaxon run -f polyaxonfile.yaml -f gpu.yaml -P lr=0.01 --name baseline
    """
    from polyaxon.formats.reader import read  # slow to import, so only for the commands that need it

    check_one_upload(code, upload, no_upload)
    paths = find_files(files)
    sources = load(paths)
    side_files = load_side_files(sources, paths[0].parent)
    # Read here too, so that a bad file starts no server and uploads nothing.
    reading = read(sources, parse_params(params), env, side_files)
    if reading.obstacles:
        raise InvalidSpec(reading.obstacles)

    fields: dict[str, Any] = {
        "content": sources[0].text,
        "overrides": [source.text for source in sources[1:]],
        "file_names": [source.name for source in sources],
        "files": side_files,
        "params": reading.given_params,
        "env": env,
        "name": name,
        "tags": tags or [],
        "priority": priority,
        "accelerators": not no_accelerators,
    }
    usual = paths[0].parent / os.path.expanduser(reading.code_folder) if reading.code_folder else None  # noqa: PTH111
    folder = None if no_upload else code or (Path() if upload else usual)
    revision = reading.spec.build.commit or reading.spec.build.branch
    export = export_target(export, is_dry_run=dry_run)
    client = connect(to_submit=not (dry_run or export))
    project = project or client.about["default_project"]
    if dry_run or export:
        code_size = submission.packed_size(client, folder, revision)
        export_manifests(client, project, [fields], reading.warnings, code_size, export, as_json)
        return
    experiment = client.submit(project, **fields, **submission.upload(client, folder, revision))
    note_unsent_variables(client, reading.spec.environment.env)
    following.report_submission(client, experiment, wait=wait, follow=follow, as_json=as_json)
