"""`polyaxon server doctor`."""

import os
import sys

import click

from polyaxon.cli import connection
from polyaxon.cli.output import json_option, note


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the database, broker, storage and cluster. Says how to mend each, and exits 1 if a check fails.

    It checks this machine's installation: the embedded server, or the one that the POLYAXON_* variables describe.

    \b
    polyaxon server doctor
    """
    if not os.environ.get("POLYAXON_BROKER_URL") and (url := connection.remote_url()):
        note(f"This checks this machine's own server. For {url}, run it where that server runs.")
    os.environ["DJANGO_SETTINGS_MODULE"] = "polyaxon.server.core.settings"  # the shell's may be another project's
    os.execv(sys.executable, [sys.executable, "-P", "-m", "polyaxon.server", "doctor", *["--json"] * as_json])
