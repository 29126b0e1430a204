"""`polyaxon token` and `polyaxon user`."""

import click

from polyaxon.cli.connection import connect, current_token
from polyaxon.cli.display import local_time
from polyaxon.cli.output import (
    BadInput,
    json_option,
    note,
    print_json,
    print_records,
    print_result,
    printable,
)
from polyaxon.client import Json


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def token(context: click.Context, as_json: bool) -> None:
    """Print your API token, or manage your tokens.

    \b
    curl -H "Authorization: Bearer $(polyaxon token)" URL/api/v1/experiments/
    polyaxon token create ci --expires-in 30d
    """
    if context.invoked_subcommand:
        if as_json:
            raise BadInput(f"Put --json after `{context.invoked_subcommand}`.")
        return
    connect()
    print_result({"token": current_token()}, current_token(), as_json)


@token.command()
@click.argument("name")
@click.option("--expires-in", default="90d", metavar="TIME", help="Such as 12h or 30d, or never. Default: 90d.")
@json_option
def create(name: str, expires_in: str, as_json: bool) -> None:
    """Make a token, and print it this once.

    \b
    polyaxon token create ci --expires-in 30d
    """
    made = connect().create_token(name, expires_in)
    if as_json:
        print_json(made)
    else:
        click.echo(made["token"])
        note(f"Token {made['id']} is not shown again. It expires: {_time(made['expires_at'])}.")


@token.command()
@json_option
def ls(as_json: bool) -> None:
    """List your tokens. A * marks the one in use.

    \b
    polyaxon token ls
    """
    print_records(list(connect().tokens()), ("ID", "NAME", "CREATED", "EXPIRES", "LAST USED"), _token_row, as_json)


@token.command()
@click.argument("which", metavar="ID|NAME")
@json_option
def revoke(which: str, as_json: bool) -> None:
    """Revoke a token, at once.

    \b
    polyaxon token revoke ci
    """
    client = connect()
    tokens = list(client.tokens())
    ids = [t["id"] for t in tokens if str(t["id"]) == which] or [t["id"] for t in tokens if t["name"] == which]
    if not ids:
        raise BadInput(f"You have no token {which!r}; `polyaxon token ls` lists yours.")
    if len(ids) > 1:
        raise BadInput(f"Several tokens are called {which!r}; give one of the ids {', '.join(map(str, ids))}.")
    client.revoke_token(ids[0])
    print_result({"id": ids[0], "revoked": True}, f"Revoked token {ids[0]}.", as_json)


@click.group()
def user() -> None:
    """Make accounts, as an administrator.

    \b
    polyaxon user create analyst
    """


@user.command("create")
@click.argument("username")
@click.option("--admin", is_flag=True, help="An administrator of the whole server.")
@json_option
def create_user(username: str, admin: bool, as_json: bool) -> None:
    """Make an account. Prints a link at which its user chooses a password.

    \b
    polyaxon user create analyst
    polyaxon user create operator --admin
    """
    _show_invitation(username, connect().create_user(username, admin=admin), as_json)


@user.command()
@click.argument("username")
@json_option
def invite(username: str, as_json: bool) -> None:
    """Print a link at which a user chooses a password. For one who has none, or has forgotten it.

    \b
    polyaxon user invite analyst
    """
    _show_invitation(username, connect().invite(username), as_json)


def _token_row(token: Json) -> tuple[object, ...]:
    times = [_time(token[name]) for name in ("created_at", "expires_at", "last_used_at")]
    return f"{token['id']}{'*' * token['current']}", token["name"], *times


def _time(moment: str | None) -> str:
    return local_time(moment) if moment else "never"


def _show_invitation(username: str, invitation: Json, as_json: bool) -> None:
    if as_json:
        print_json({"username": username, **invitation})
    else:
        click.echo(printable(invitation["link"]))
        note(f"Give this link to {username}. It works once, within three days.")
