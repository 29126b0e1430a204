"""`polyaxon login`, `logout`, `whoami`, `password` and `dashboard`."""

import contextlib
import os
import socket
import sys
from http import HTTPStatus
from urllib.parse import urlsplit

import click

from polyaxon.cli import connection, display
from polyaxon.cli.connection import Login
from polyaxon.cli.options import ID
from polyaxon.cli.output import BadInput, json_option, note, print_json, print_result, printable
from polyaxon.client import ApiError, Client, Unreachable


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
    earlier = connection.saved_login()
    if not (url := connection.checked_url(url, "The address") if url else connection.remote_url()):
        raise BadInput("Say which server: polyaxon login URL. The embedded one needs no login.")
    if urlsplit(url).scheme == "http" and urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1"):
        note(f"warning: {url} is not https, so what you send can be read on the way.")
    try:
        if username or sys.stdin.isatty():
            credentials = username or click.prompt("Username", err=True), _read_secret("Password")
            name = f"login from {socket.gethostname()}"[:128]
            token = Client(url, "none").create_token(name, expires_in, credentials=credentials)["token"]
        elif not (token := connection.checked_token(_read_secret("Token"), "Stdin")):
            raise BadInput("Stdin holds no token. For a password, run this in a terminal, or give --username.")
        me = Client(url, token).me()
    except ApiError as error:
        raise BadInput(printable(str(error))) from None
    connection.save_login(Login(url, token))
    if earlier and earlier.token != token:
        _revoke(earlier)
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
    saved = connection.saved_login()
    is_revoked = saved is not None and _revoke(saved)
    connection.forget_login()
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
    client = connection.connect()
    me = client.me()
    text = f"{me['username']} on {client.url} ({display.backend_summary(me)})"
    print_result(me | {"url": client.url}, text, as_json)


@click.command()
def password() -> None:
    """Set or change your password. Without a terminal, it reads the old one, if any, and the new one as lines.

    \b
    polyaxon password
    """
    client = connection.connect()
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
    client = connection.connect()
    if pk:
        client.get(pk)
    answer = client.login_link(f"/experiments/{pk}/" if pk else "/")
    if as_json:
        print_json(answer)
        return
    click.echo(printable(answer["link"]))
    note("The link works once, within five minutes.")
    # With no display, the choice would fall on a text browser, which takes the terminal and spends the link.
    has_screen = sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if has_screen and not no_browser and answer["link"].startswith(("http://", "https://")):
        import webbrowser  # no other command should pay for it

        webbrowser.open(answer["link"])


def _read_secret(question: str, *, twice: bool = False) -> str:
    if sys.stdin.isatty():
        return str(click.prompt(question, hide_input=True, confirmation_prompt=twice, err=True))
    return sys.stdin.buffer.readline().decode(errors="replace").rstrip("\r\n")


def _revoke(saved: Login) -> bool:
    """Says whether the token is known to work no more."""
    client = Client(saved.url, saved.token)
    try:
        with contextlib.suppress(StopIteration):
            client.revoke_token(next(token["id"] for token in client.tokens() if token["current"]))
    except (ApiError, Unreachable) as error:
        if not (isinstance(error, ApiError) and error.status == HTTPStatus.UNAUTHORIZED):
            note(f"{printable(str(error))}\nThe token is forgotten, but not revoked: do that at {saved.url}/account/.")
            return False
    return True
