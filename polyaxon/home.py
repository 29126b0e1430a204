"""POLYAXON_HOME: the folder that the command line and the embedded server share."""

import fcntl
import getpass
import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from polyaxon.backends import registry
from polyaxon.storage.files import is_locked, write_atomically

DATABASE = "polyaxon.sqlite3"
PATH_VARIABLES = {"KUBECONFIG", "POLYAXON_CLUSTER_PROFILE", "POLYAXON_OUTPUTS_FOLDER"}
SERVER_VARIABLES = [
    *("POLYAXON_BACKEND", "POLYAXON_NAMESPACE", "POLYAXON_DEFAULT_IMAGE", "POLYAXON_HELPER_IMAGE"),
    *("POLYAXON_IMAGE_PULL_POLICY", "POLYAXON_OUTPUTS_CLAIM", "POLYAXON_JOB_API_URL", "POLYAXON_NODE_LOSS_TIMEOUT"),
    *("POLYAXON_REGISTRY", "POLYAXON_BUILDER_IMAGE", "POLYAXON_PRIVILEGED_BUILDS", "POLYAXON_MAX_CODE_SIZE"),
    *("POLYAXON_APP_DOMAIN", "POLYAXON_NOTEBOOK_IMAGE", "POLYAXON_TENSORBOARD_IMAGE", "POLYAXON_IDLE_TIMEOUT"),
    *("POLYAXON_MAX_UPLOAD_SIZE", "POLYAXON_SUBMISSIONS_A_MINUTE", "POLYAXON_STORAGE_URL"),
    *("POLYAXON_LOG_RETENTION", "POLYAXON_OUTPUTS_RETENTION", "POLYAXON_GIT_IMAGE"),
    *sorted(PATH_VARIABLES),
]


@dataclass(frozen=True)
class ServerInfo:
    pid: int
    url: str
    host: str
    port: int
    settings: dict[str, str]
    on_demand: bool
    """Whether a command started it automatically, rather than `server start`."""

    @property
    def backend(self) -> str:
        return self.settings.get("POLYAXON_BACKEND", registry.DEFAULT)


def settings_from_environment() -> dict[str, str]:
    """Returns this process's variables that say where and how a server runs experiments. None of them is a secret."""
    chosen = {name: os.environ[name] for name in SERVER_VARIABLES if os.environ.get(name)}
    if not registry.capabilities(chosen.get("POLYAXON_BACKEND", registry.DEFAULT)).pods:
        chosen.pop("KUBECONFIG", None)
    for name in chosen.keys() & PATH_VARIABLES:
        chosen[name] = os.pathsep.join(str(Path(p).expanduser().absolute()) for p in chosen[name].split(os.pathsep))
    return chosen


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def from_environment(cls) -> Self:
        return cls(Path(os.environ.get("POLYAXON_HOME") or "~/.polyaxon").expanduser().absolute())

    def make(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    @property
    def database(self) -> Path:
        return self.path / DATABASE

    @property
    def token_file(self) -> Path:
        return self.path / "token"

    @property
    def login_file(self) -> Path:
        return self.path / "login.json"

    @property
    def server_log(self) -> Path:
        return self.path / "server.log"

    @property
    def server_lock(self) -> Path:
        """The file that the embedded server locks for as long as it lives. It holds the process id."""
        return self.path / "server.lock"

    @property
    def start_lock(self) -> Path:
        """The file that a command locks while it starts or stops the server, or restores the store."""
        return self.path / "start.lock"

    def last_server(self) -> ServerInfo | None:
        """Returns the embedded server that was last ready here, whether or not it still runs."""
        try:
            return ServerInfo(**json.loads((self.path / "server.json").read_text()))
        except (OSError, ValueError, TypeError):
            return None

    def running_server(self) -> ServerInfo | None:
        info = self.last_server()
        return info if info and info.pid == self.server_pid() else None

    def server_pid(self) -> int | None:
        """Returns the embedded server's process id, also while it starts or stops, or None if there is none."""
        if not is_locked(self.server_lock):
            return None
        return int(self.server_lock.read_text() or 0) or None

    def read_or_create(self, name: str, make: Callable[[], str]) -> str:
        """Returns a private file's content, which is made on first use. Processes that race all get the same."""
        self.make()
        with open(self.path / name, "a+", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            if not (content := file.read().strip()):
                file.write(content := make())
        return content

    def save_server_info(self, info: ServerInfo) -> None:
        write_atomically(self.path / "server.json", json.dumps(asdict(info)))


def login_name(default: str) -> str:
    """Returns the name of this process's user, or the default: a container's user may have none."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return default
