"""What `polyaxon login` keeps: one server's address together with its token, so that the two never part."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import httpx

from polyaxon.cli.output import BadInput
from polyaxon.home import Home, write_atomically


@dataclass(frozen=True)
class Login:
    url: str
    token: str

    def is_for(self, url: str) -> bool:
        mine, other = httpx.URL(self.url), httpx.URL(url)
        return _place(mine) == _place(other)


def load() -> Login | None:
    try:
        saved = json.loads(_file().read_text())
        return Login(str(saved["url"]), str(saved["token"]))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise BadInput(f"{_file()} cannot be read ({error}). Delete it, and run `polyaxon login` again.") from None


def save(login: Login) -> None:
    try:
        Home.from_environment().make()
        write_atomically(_file(), json.dumps(asdict(login)))
    except OSError as error:
        raise BadInput(f"POLYAXON_HOME cannot be used: {error}") from None


def forget() -> None:
    _file().unlink(missing_ok=True)


def _file() -> Path:
    return Home.from_environment().path / "login.json"


def _place(url: httpx.URL) -> tuple[object, ...]:
    return url.scheme, url.host, url.port, url.path.rstrip("/")
