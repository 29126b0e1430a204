"""Finds the server: POLYAXON_HOST, that of `polyaxon login`, or else the embedded one, which is started if need be."""

import json
import os
import time
from dataclasses import asdict, dataclass
from urllib.parse import urlsplit

import click
import httpx

from polyaxon.backends.registry import BACKENDS, DEFAULT, capabilities
from polyaxon.cli import embedded
from polyaxon.cli.embedded import Options
from polyaxon.cli.output import BadInput, note, printable
from polyaxon.client import Client
from polyaxon.home import SERVER_VARIABLES, Home, ServerInfo, settings_from_environment
from polyaxon.storage.files import write_atomically

UNFINISHED = ["created", "building", "queued", "starting", "running", "stopping"]
NEW_TOKEN_HINT = "After `polyaxon server stop`, the next command makes a new one."
DEFAULTS = {"POLYAXON_BACKEND": DEFAULT, "POLYAXON_NAMESPACE": "default"}


def connect(*, to_submit: bool = False) -> Client:
    """Returns a client of the user's server. With `to_submit`, refuses one that differs from the environment."""
    wanted = wanted_backend()
    if url := remote_url():
        client = Client(url, current_token(), on_lost=Reconnector(None), on_warning=_warn)
        if to_submit and wanted and (actual := client.about["backend"]) != wanted:
            raise BadInput(f"POLYAXON_BACKEND is {wanted}, but the server at {client.url} uses {actual}.")
        return client
    home = Home.from_environment()
    server = home.running_server() or _start(home, Options(settings_from_environment(), on_demand=True))
    client = Client(server.url, current_token(), on_lost=Reconnector(home), on_warning=_warn)
    _restart_if_settings_differ(home, server, client, to_submit)
    return client


def wanted_backend() -> str | None:
    backend = os.environ.get("POLYAXON_BACKEND") or None
    if backend and backend not in BACKENDS:
        raise BadInput(f"POLYAXON_BACKEND is {backend!r}; it must be {' or '.join(BACKENDS)}.")
    return backend


def remote_url() -> str | None:
    """Returns the address from POLYAXON_HOST or `polyaxon login`, or None if the embedded server is to be used."""
    if host := os.environ.get("POLYAXON_HOST"):
        return checked_url(host, "POLYAXON_HOST")
    saved = saved_login()
    return saved.url if saved else None


def current_token() -> str:
    if token := checked_token(os.environ.get("POLYAXON_TOKEN", ""), "POLYAXON_TOKEN"):
        return token
    if url := remote_url():
        if (saved := saved_login()) and saved.is_for(url):
            return saved.token
        raise BadInput("POLYAXON_HOST is set, so POLYAXON_TOKEN must be too. Or else run `polyaxon login`.")
    try:
        return Home.from_environment().token_file.read_text().strip()
    except OSError as error:
        raise click.ClickException(f"{error}. {NEW_TOKEN_HINT}") from error


def checked_token(written: str, source: str) -> str:
    token = written.strip()
    if not (token.isascii() and token.isprintable()):
        raise BadInput(f"{source} holds characters that no token has.")
    return token


def bad_token_hint() -> str:
    if os.environ.get("POLYAXON_TOKEN"):
        return "Check that POLYAXON_TOKEN is for this server, and has neither expired nor been revoked."
    if remote_url():
        return "It has expired or been revoked; run `polyaxon login`."
    return NEW_TOKEN_HINT


class Reconnector:
    """Tells the user that the server is away, and brings the embedded one back after a crash."""

    def __init__(self, home: Home | None) -> None:
        self._home = home
        self._last_call = float("-inf")

    def __call__(self, client: Client) -> None:
        if time.monotonic() - self._last_call > 30:
            note(f"Lost the server at {client.url}; the experiment runs on. Trying again...")
        self._last_call = time.monotonic()
        if self._home and (last := self._home.last_server()):
            if embedded.has_crashed(self._home):
                last = _start(self._home, Options(last.settings, last.host, on_demand=last.on_demand))
            client.url = last.url


def checked_url(host: str, source: str) -> str:
    url = host if "://" in host else f"http://{host}"
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            httpx.URL(url)
            return url.rstrip("/")
    except (ValueError, httpx.InvalidURL):
        pass
    raise BadInput(f"{source} is {host!r}; it must be a URL such as https://polyaxon.example.com.")


@dataclass(frozen=True)
class Login:
    url: str
    token: str

    def is_for(self, url: str) -> bool:
        mine, other = ((u.scheme, u.host, u.port, u.path.rstrip("/")) for u in map(httpx.URL, (self.url, url)))
        return mine == other


def saved_login() -> Login | None:
    file = Home.from_environment().login_file
    try:
        saved = json.loads(file.read_text())
        return Login(str(saved["url"]), str(saved["token"]))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise BadInput(f"{file} cannot be read ({error}). Delete it, and run `polyaxon login` again.") from None


def save_login(login: Login) -> None:
    home = Home.from_environment()
    try:
        home.make()
        write_atomically(home.login_file, json.dumps(asdict(login)))
    except OSError as error:
        raise BadInput(f"POLYAXON_HOME cannot be used: {error}") from None


def _restart_if_settings_differ(home: Home, server: ServerInfo, client: Client, to_submit: bool) -> None:
    """Restarts a server that has other settings, unless that would leave pods unattended."""
    # What `server start` was told holds until it is overridden; a server that nobody asked for has no say.
    wanted = (
        settings_from_environment() if to_submit and server.on_demand else server.settings | settings_from_environment()
    )
    has, wants = DEFAULTS | server.settings, DEFAULTS | wanted
    if not (name := next((name for name in SERVER_VARIABLES if has.get(name) != wants.get(name)), None)):
        return
    mismatch = f"{name} is {wants.get(name, 'not set')} here, but {has.get(name, 'not set')} for the running server"
    attended = (e for e in client.experiments(status=UNFINISHED, columns="") if e["reason"] != "backend_unavailable")
    if not (busy := next((e for e in attended if capabilities(e["backend"]).pods), None)):
        note(f"{mismatch}: starting it again.")
        embedded.stop(home)
        client.url = _start(home, Options(wanted, server.host, server.port, server.on_demand)).url
    elif to_submit:
        advice = "Set it alike, wait for that to end, or use another POLYAXON_HOME"
        raise BadInput(f"{mismatch}, where experiment {busy['id']} is {busy['status']}. {advice}.")


def _warn(text: str) -> None:
    note(f"warning: {printable(text)}")


def _start(home: Home, options: Options) -> ServerInfo:
    info, started = embedded.start(home, options)
    if started:
        note(f"Started a server at {info.url} with the {info.backend} backend; `polyaxon server stop` ends it.")
    return info
