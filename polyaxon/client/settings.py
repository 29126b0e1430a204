"""Reads which server is meant, and its token, from the environment and from what `polyaxon login` has saved."""

import json
import os
from dataclasses import asdict, dataclass
from urllib.parse import urlsplit

import httpx

from polyaxon.backends.registry import BACKENDS
from polyaxon.client.transport import Unreachable
from polyaxon.home import Home
from polyaxon.storage.files import write_atomically

NEW_TOKEN_HINT = "After `polyaxon server stop`, the next command makes a new one."


class BadSetting(ValueError):
    """A variable or the saved login cannot be used to find the server."""


@dataclass(frozen=True)
class Login:
    url: str
    token: str

    def is_for(self, url: str) -> bool:
        return _is_same(self.url, url)


def wanted_backend() -> str | None:
    backend = os.environ.get("POLYAXON_BACKEND") or None
    if backend and backend not in BACKENDS:
        raise BadSetting(f"POLYAXON_BACKEND is {backend!r}; it must be {' or '.join(BACKENDS)}.")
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
        raise BadSetting("POLYAXON_HOST is set, so POLYAXON_TOKEN must be too. Or else run `polyaxon login`.")
    return _embedded_token()


def token_for(url: str) -> str:
    """Returns the token that is known for this very server. One that is meant for another is never sent to it."""
    embedded = Home.from_environment().running_server()
    if (meant := remote_url() or (embedded and embedded.url)) and _is_same(meant, url):
        return current_token()
    if (saved := saved_login()) and saved.is_for(url):
        return saved.token
    if embedded and _is_same(embedded.url, url):
        return _embedded_token()
    raise BadSetting(f"No token is known for {url}. Give one, or run `polyaxon login {url}`.")


def checked_token(written: str, source: str) -> str:
    token = written.strip()
    if not (token.isascii() and token.isprintable()):
        raise BadSetting(f"{source} holds characters that no token has.")
    return token


def checked_url(host: str, source: str) -> str:
    url = host if "://" in host else f"http://{host}"
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            httpx.URL(url)
            return url.rstrip("/")
    except (ValueError, httpx.InvalidURL):
        pass
    raise BadSetting(f"{source} is {host!r}; it must be a URL such as https://polyaxon.example.com.")


def saved_login() -> Login | None:
    file = Home.from_environment().login_file
    try:
        saved = json.loads(file.read_text())
        return Login(str(saved["url"]), str(saved["token"]))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise BadSetting(f"{file} cannot be read ({error}). Delete it, and run `polyaxon login` again.") from None


def save_login(login: Login) -> None:
    home = Home.from_environment()
    try:
        home.make()
        write_atomically(home.login_file, json.dumps(asdict(login)))
    except OSError as error:
        raise BadSetting(f"POLYAXON_HOME cannot be used: {error}") from None


def _embedded_token() -> str:
    try:
        return Home.from_environment().token_file.read_text().strip()
    except OSError as error:
        raise Unreachable(f"{error}. {NEW_TOKEN_HINT}") from error


def _is_same(url: str, other: str) -> bool:
    first, second = ((u.scheme, u.host, u.port, u.path.rstrip("/")) for u in map(httpx.URL, (url, other)))
    return first == second
