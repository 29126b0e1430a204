"""`polyaxon server`. Backup, restore and doctor need the server's libraries, so another program does their work."""

import os
import sys
from contextlib import suppress

import click

from polyaxon.cli.output import BadInput, json_option, note, print_result
from polyaxon.client import ApiError, Client, Unreachable, embedded
from polyaxon.client.locating import DEFAULTS
from polyaxon.client.settings import remote_url, wanted_backend
from polyaxon.home import Home, settings_from_environment
from polyaxon.spec.kinds import TRAITS
from polyaxon.spec.messages import listing

ASKING_TIMEOUT = 2


@click.group()
def server() -> None:
    """Manage the embedded server. Commands start it when they need it.

    \b
    polyaxon server status
    polyaxon server stop
    """


@server.command()
@click.option("--host", help="The address to listen on. Default: 127.0.0.1.")
@click.option("--port", type=click.IntRange(1, 65535), help="Default: the last one used, or a free one.")
@click.option("--foreground", is_flag=True, help="Stay in this terminal.")
@json_option
def start(host: str | None, port: int | None, foreground: bool, as_json: bool) -> None:
    """Start the server, unless it runs.

    \b
    polyaxon server start
    polyaxon server start --port 8000 --foreground
    """
    wanted_backend()
    home, options = Home.from_environment(), embedded.Options(settings_from_environment(), host, port)
    if foreground:
        os.execv(options.command[0], options.command)
    info, _ = embedded.start(home, options)
    is_elsewhere = (host or info.host, port or info.port) != (info.host, info.port)
    if is_elsewhere or not options.settings.items() <= (DEFAULTS | info.settings).items():
        running = f"A server with other settings already runs on {info.host}, port {info.port}"
        raise BadInput(f"{running}; run `polyaxon server stop` first.")
    _show_status(home, as_json)


@server.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether the server runs, and where.

    \b
    polyaxon server status --json
    """
    _show_status(Home.from_environment(), as_json)


@server.command()
@json_option
def stop(as_json: bool) -> None:
    """Stop the server. Experiments run on, and it catches up with them when it is back.

    Until then no schedule fires, and no pipeline starts a step.

    \b
    polyaxon server stop
    """
    home = Home.from_environment()
    schedules = _active_schedules(home)
    if embedded.stop(home) and not as_json:
        click.echo("Stopped the server.")
    else:
        _show_status(home, as_json)
    if schedules:
        which = f"schedule{'s' * (len(schedules) > 1)} {listing(schedules)}"
        note(f"note: the {which} will not fire until it runs again; `polyaxon server start` starts it")


@server.command()
@click.argument("file")
@json_option
def backup(file: str, as_json: bool) -> None:
    """Write the embedded store to FILE, a .tar.gz. The server and its jobs may run meanwhile.

    It holds the database, code, logs, outputs, the secret key and your token. Files in a bucket or on a volume are
    not in it. An earlier backup of that name is replaced.

    \b
    polyaxon server backup store.tar.gz
    """
    _exec_server_command("backup", file, json=as_json)


@server.command()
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
    _exec_server_command("restore", file, force=force, json=as_json)


@server.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the database, broker, storage and cluster. Says how to mend each, and exits 1 if a check fails.

    It checks this machine's installation: the embedded server, or the one that the POLYAXON_* variables describe.

    \b
    polyaxon server doctor
    """
    if not os.environ.get("POLYAXON_BROKER_URL") and (url := remote_url()):
        note(f"This checks this machine's own server. For {url}, run it where that server runs.")
    os.environ["DJANGO_SETTINGS_MODULE"] = "polyaxon.server.core.settings"  # the shell's may be another project's
    _exec_server_command("doctor", json=as_json)


def _active_schedules(home: Home) -> list[str]:
    """Returns their ids. A server that is stuck, old or refuses the token must still stop, so it then returns none."""
    if not (info := home.running_server()):
        return []
    kinds = "|".join(kind for kind, traits in TRAITS.items() if traits.has_firings)
    query = {"query": f"kind:{kinds}, status:created|running, archived:*", "sort": "id", "limit": 1000}
    with suppress(ApiError, Unreachable, OSError, ValueError), Client(info.url, home.token_file.read_text()) as client:
        page = client._json("GET", "experiments/", params=query, timeout=ASKING_TIMEOUT)
        return [str(schedule["id"]) for schedule in page["results"]]
    return []


def _show_status(home: Home, as_json: bool) -> None:
    text = f"No server runs in {home.path}."
    if info := home.running_server():
        text = f"The server runs at {info.url} (process {info.pid}, {info.backend} backend, home {home.path})."
    facts = {name: getattr(info, name, None) for name in ("url", "pid", "backend")}
    print_result({"running": info is not None, **facts}, text, as_json)


def _exec_server_command(action: str, *paths: str, **flags: bool) -> None:
    """Replaces this process with `python -m polyaxon.server ACTION`."""
    arguments = [f"--{name}" for name, is_given in flags.items() if is_given] + (["--", *paths] if paths else [])
    os.execv(sys.executable, [sys.executable, "-P", "-m", "polyaxon.server", action, *arguments])
