"""The commands for signing in, passwords, tokens and accounts."""

import contextlib
import os
import socket
import sys
from http import HTTPStatus
from urllib.parse import urlsplit

import click

from polyaxon.cli import display
from polyaxon.cli.connection import connect
from polyaxon.cli.display import local_time
from polyaxon.cli.options import ID
from polyaxon.cli.output import BadInput, json_option, note, print_records, print_result, printable
from polyaxon.client import ApiError, Client, Json, Unreachable, settings
from polyaxon.client.settings import Login, current_token
from polyaxon.home import Home


@click.command()
@click.argument("url", required=False)
@click.option("-u", "--username", help="With it, what comes on stdin is the password rather than a token.")
@click.option("--expires-in", default="90d", metavar="TIME", help="Of the token that a password buys. Default: 90d.")
@json_option
def login(url: str | None, username: str | None, expires_in: str, as_json: bool) -> None:
    """Sign in to a server, which later commands then use.

    \b
    polyaxon login https://polyaxon.example.com
    polyaxon login https://polyaxon.example.com < token.txt
    """
    earlier = settings.saved_login()
    if not (url := settings.checked_url(url, "The address") if url else settings.remote_url()):
        raise BadInput("Say which server: polyaxon login URL. The embedded one needs no login.")
    if urlsplit(url).scheme == "http" and urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1"):
        note(f"warning: {url} is not https, so what you send can be read on the way.")
    try:
        if username or sys.stdin.isatty():
            credentials = username or click.prompt("Username", err=True), _read_secret("Password")
            name = f"login from {socket.gethostname()}"[:128]
            token = Client(url, "none").create_token(name, expires_in, credentials=credentials)["token"]
        elif not (token := settings.checked_token(_read_secret("Token"), "Stdin")):
            raise BadInput("Stdin holds no token. For a password, run this in a terminal, or give --username.")
        me = Client(url, token).me()
    except ApiError as error:
        raise BadInput(printable(str(error))) from None
    settings.save_login(Login(url, token))
    if earlier and earlier.token != token:
        _revoke_login(earlier)
    for variable in ("POLYAXON_HOST", "POLYAXON_TOKEN"):
        if os.environ.get(variable):
            note(f"{variable} is set, and wins over this login.")
    text = f"Signed in to {url} as {printable(me['username'])}."
    print_result({"username": me["username"], "url": url}, text, as_json)


@click.command()
@json_option
def logout(as_json: bool) -> None:
    """Revoke and forget the token that `login` kept.

    \b
    polyaxon logout
    """
    saved = settings.saved_login()
    is_revoked = saved is not None and _revoke_login(saved)
    Home.from_environment().login_file.unlink(missing_ok=True)
    text = f"Signed out of {saved.url}." if saved else "You are not signed in to a server."
    print_result({"url": saved and saved.url, "revoked": is_revoked}, text, as_json)
    if saved and not is_revoked:
        sys.exit(1)


@click.command()
@json_option
def whoami(as_json: bool) -> None:
    """Say who you are, and on which server.

    \b
    polyaxon whoami
    """
    client = connect()
    me = client.me()
    text = f"{me['username']} on {client.url} ({display.backend_summary(me)})"
    print_result(me | {"url": client.url}, text, as_json)


@click.command()
def password() -> None:
    """Set or change your password. Without a terminal, it reads the old one, if any, and the new one as lines.

    \b
    polyaxon password
    """
    client = connect()
    old = _read_secret("Old password") if client.me()["has_password"] else ""
    client.set_password(old, _read_secret("New password", twice=True))
    click.echo("Your password is set.")


@click.command()
@click.argument("pk", metavar="[ID]", required=False, type=ID)
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@json_option
def dashboard(pk: int | None, no_browser: bool, as_json: bool) -> None:
    """Open the browser UI, or an experiment in it. The link signs you in once.

    \b
    polyaxon dashboard
    polyaxon dashboard 7 --no-browser
    """
    client = connect()
    if pk:
        client.get(pk)
    answer = client.login_link(f"/experiments/{pk}/" if pk else "/")
    print_result(answer, printable(answer["link"]), as_json, "The link works once, within five minutes.")
    # With no display, the choice would fall on a text browser, which takes the terminal and spends the link.
    has_screen = sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if has_screen and not (no_browser or as_json) and answer["link"].startswith(("http://", "https://")):
        import webbrowser  # no other command should pay for it

        webbrowser.open(answer["link"])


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
    hint = f"Token {made['id']} is not shown again. It expires: {_time(made['expires_at'])}."
    print_result(made, made["token"], as_json, hint)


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
    hint = f"Give this link to {username}. It works once, within three days."
    print_result({"username": username, **invitation}, printable(invitation["link"]), as_json, hint)


def _read_secret(question: str, *, twice: bool = False) -> str:
    if sys.stdin.isatty():
        return str(click.prompt(question, hide_input=True, confirmation_prompt=twice, err=True))
    return sys.stdin.buffer.readline().decode(errors="replace").rstrip("\r\n")


def _revoke_login(saved: Login) -> bool:
    """Revokes a saved login's token, and returns whether it is known to work no more."""
    client = Client(saved.url, saved.token)
    try:
        with contextlib.suppress(StopIteration):
            client.revoke_token(next(token["id"] for token in client.tokens() if token["current"]))
    except (ApiError, Unreachable) as error:
        if not (isinstance(error, ApiError) and error.status == HTTPStatus.UNAUTHORIZED):
            note(f"{printable(str(error))}\nThe token is forgotten, but not revoked: do that at {saved.url}/account/.")
            return False
    return True
