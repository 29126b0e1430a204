"""`polyaxon run`."""

import os
from pathlib import Path
from typing import Any

import click

from polyaxon.cli import following, submission
from polyaxon.cli.files import file_options, find_files, load, load_side_files, parse_params
from polyaxon.cli.options import check_one_upload, code_option, name_option, upload_option
from polyaxon.cli.output import json_option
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
    name: str | None,
    no_accelerators: bool,
    code: Path | None,
    upload: bool,
    **flags: Any,
) -> None:
    """Upload the code and submit an experiment.

    \b
    polyaxon run -f polyaxonfile.yaml --follow
    polyaxon run -f polyaxonfile.yaml -f gpu.yaml -P lr=0.01 --name baseline
    """
    from polyaxon.formats.reader import read  # slow to import, so only for the commands that need it

    options = submission.Options(**flags)
    check_one_upload(code, upload, options.no_upload)
    paths = find_files(files)
    sources = load(paths)
    side_files = load_side_files(sources, paths[0].parent)
    # Read here too, so that a bad file starts no server and uploads nothing.
    reading = read(sources, parse_params(params), options.env, side_files)
    if reading.obstacles:
        raise InvalidSpec(reading.obstacles)

    fields = submission.source_fields(sources) | {"files": side_files, "params": reading.given_params}
    fields |= {"name": name, "accelerators": not no_accelerators}
    usual = paths[0].parent / os.path.expanduser(reading.code_folder) if reading.code_folder else None  # noqa: PTH111
    folder = None if options.no_upload else code or (Path() if upload else usual)
    submission.submit_or_export(reading, fields, folder, options)
