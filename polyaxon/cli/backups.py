"""`polyaxon server backup` and `restore`. They need the server's libraries, so another program does the work."""

import os
import sys

import click

from polyaxon.cli.output import json_option


@click.command()
@click.argument("file")
@json_option
def backup(file: str, as_json: bool) -> None:
    """Write the embedded store to FILE, a .tar.gz. The server and its jobs may run meanwhile.

    It holds the database, code, logs, outputs, the secret key and your token. Files in a bucket or on a volume are
    not in it. An earlier backup of that name is replaced.

    \b
    polyaxon server backup store.tar.gz
    """
    _become("backup", file, json=as_json)


@click.command()
@click.argument("file")
@click.option(
    "--force", is_flag=True, help="Move the home's store aside. In PostgreSQL, replace accounts that have no projects."
)
@json_option
def restore(file: str, force: bool, as_json: bool) -> None:
    """Restore the backup FILE (- is standard input) into POLYAXON_HOME.

    With POLYAXON_DATABASE_URL it goes into that empty PostgreSQL database and POLYAXON_STORAGE_URL instead.
    Experiments that had not ended at the backup are stopped, and can be resumed.

    \b
    polyaxon server restore store.tar.gz
    """
    _become("restore", file, force=force, json=as_json)


def _become(action: str, file: str, **flags: bool) -> None:
    options = [f"--{name}" for name, is_given in flags.items() if is_given]
    os.execv(sys.executable, [sys.executable, "-P", "-m", "polyaxon.server", action, *options, "--", file])
