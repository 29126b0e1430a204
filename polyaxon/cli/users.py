"""`polyaxon user`."""

import click

from polyaxon.cli.connection import connect
from polyaxon.cli.output import json_option, note, print_json, printable
from polyaxon.client import Json


@click.group()
def user() -> None:
    """Make accounts, as an administrator.

    \b
    polyaxon user create analyst
    """


@user.command()
@click.argument("username")
@click.option("--admin", is_flag=True, help="An administrator of the whole server.")
@json_option
def create(username: str, admin: bool, as_json: bool) -> None:
    """Make an account. Prints a link at which its user chooses a password.

    \b
    polyaxon user create analyst
    polyaxon user create operator --admin
    """
    _show(username, connect().create_user(username, admin=admin), as_json)


@user.command()
@click.argument("username")
@json_option
def invite(username: str, as_json: bool) -> None:
    """Print a link at which a user chooses a password. For one who has none, or has forgotten it.

    \b
    polyaxon user invite analyst
    """
    _show(username, connect().invite(username), as_json)


def _show(username: str, invitation: Json, as_json: bool) -> None:
    if as_json:
        print_json({"username": username, **invitation})
    else:
        click.echo(printable(invitation["link"]))
        note(f"Give this link to {username}. It works once, within three days.")
