"""`polyaxon server`."""

import os

import click

from polyaxon.cli import backups, connection, doctor, embedded
from polyaxon.cli.output import BadInput, json_option, print_json
from polyaxon.home import Home, chosen_settings


@click.group(commands=[backups.backup, backups.restore, doctor.doctor])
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
    connection.wanted_backend()
    home, options = Home.from_environment(), embedded.Options(chosen_settings(), host, port)
    if foreground:
        os.execv(options.command[0], options.command)
    info, _ = embedded.start(home, options)
    is_elsewhere = (host or info.host, port or info.port) != (info.host, info.port)
    if is_elsewhere or not options.settings.items() <= (connection.DEFAULTS | info.settings).items():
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

    \b
    polyaxon server stop
    """
    home = Home.from_environment()
    if embedded.stop(home) and not as_json:
        click.echo("Stopped the server.")
    else:
        _show_status(home, as_json)


def _show_status(home: Home, as_json: bool) -> None:
    info = home.running_server()
    if as_json:
        facts = {name: getattr(info, name, None) for name in ("url", "pid", "backend")}
        print_json({"running": info is not None, **facts})
    elif info:
        click.echo(f"The server runs at {info.url} (process {info.pid}, {info.backend} backend, home {home.path}).")
    else:
        click.echo(f"No server runs in {home.path}.")
