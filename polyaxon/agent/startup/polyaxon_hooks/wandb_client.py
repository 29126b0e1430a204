"""Has the `wandb` client work without an account, and copies what it logs into the job's spool.

Its offline files are written only every 15 s or so, and its uploads as seldom, so a kill would lose the end of either.
Pointing it at our server would also send us the key of a script that logs in later. So its address is never changed.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import netrc
import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from . import STARTING_ENV
from .wandb_agent import stand_in
from .wandb_console import Console, secrets_in
from .wandb_runs import Runs
from .wandb_sweep import as_in_a_sweep, hide_sweep

WANDBS_HOSTS = {"api.wandb.ai", "api.forge.coreweave.com", "forge.coreweave.com"}
"""The hosts of W&B's own service. An address that names another is a server that someone has set up."""
WITHOUT_SERVER = ("offline", "dryrun", "disabled")
WITHOUT_ACCOUNT = {"mode": "offline", "console": "off"}
"""The job's log has the console, and nobody else would read the client's copy."""
COPIED = {
    "_deliver_run": "describe",
    "_publish_run": "describe",
    "_publish_config": "configure",
    "_publish_metric": "define",
    "_publish_partial_history": "log",
    "_publish_summary": "summarise",
    "_deliver_exit": "finish",
}
"""The methods through which the client sends records to its own background process, and ours that get them too."""


def adapt(wandb: Any) -> None:
    if not (hasattr(wandb, "init") and hasattr(wandb, "login")):  # it is a folder of that name, not the client
        return
    stand_in(wandb)
    hide_sweep(wandb)
    spool = os.environ.get("POLYAXON_AGENT_SPOOL") or os.environ.get("POLYAXON_SPOOL")
    if not spool or os.environ.get("POLYAXON_NO_OP", "").lower() in ("true", "1"):
        return
    runs = Runs(spool)
    Account(wandb, runs).install()
    try:
        from wandb.sdk.interface.interface_shared import InterfaceShared  # type: ignore[import-not-found]

        for theirs, ours in COPIED.items():
            setattr(InterfaceShared, theirs, _copying(getattr(InterfaceShared, theirs), ours, runs))
    except (ImportError, AttributeError) as error:
        runs.warn(
            f"what wandb {getattr(wandb, '__version__', '')} logs is not stored, as it is not known here: {error}"
        )
    try:
        from wandb.sdk.interface.interface_shared import InterfaceShared
        from wandb.sdk.lib import filesystem  # type: ignore[import-not-found]

        Console(secrets_in(STARTING_ENV)).install(InterfaceShared, getattr(filesystem, "CRDedupedFile", None))
    except (ImportError, AttributeError):
        os.environ["WANDB_CONSOLE"] = "off"
        runs.warn("this version of wandb keeps no copy of the console, since secrets could not be masked in it")


class Account:
    """Wraps `login` and `init`, which go offline only for as long as the script has shown no account."""

    def __init__(self, wandb: Any, runs: Runs) -> None:
        self._wandb, self._runs = wandb, runs
        self._login, self._init = wandb.login, wandb.init
        self._has_logged_in = False
        self._replaced: dict[str, str] = {}

    def install(self) -> None:
        # Plain functions, since callers pickle them by name and read their signatures.
        self._wandb.login = functools.wraps(self._login)(lambda *args, **options: self.login(*args, **options))
        self._wandb.init = functools.wraps(self._init)(lambda *args, **options: self.init(*args, **options))

    def login(self, *arguments: Any, **options: Any) -> Any:
        named = {**dict(zip(inspect.signature(self._login).parameters, arguments)), **options}
        if not (named.get("key") or _is_own_server(named.get("host")) or self._exists() or _is_in_jupyter()):
            return True  # scripts take False to mean that they should log nothing
        self._go_back_online()
        result = self._login(*arguments, **options)
        self._has_logged_in = self._has_logged_in or bool(result)
        return result

    def init(self, *arguments: Any, **options: Any) -> Any:
        given = options.get("settings")
        asked = options.get("mode") or _setting(given, "mode", "online")
        if (asked or os.environ.get("WANDB_MODE")) not in WITHOUT_SERVER:
            if self._exists(given):
                self._go_back_online()
            else:
                self._go_offline()
                options["mode"] = "disabled" if self._settings.mode == "disabled" and not asked else "offline"
        run = self._init(*arguments, **as_in_a_sweep(options))
        self._runs.note_start(run)
        return run

    @property
    def _settings(self) -> Any:
        return self._wandb.setup().settings

    def _exists(self, given: Any = None) -> bool:
        return self._has_logged_in or _names_account(given) or _names_account(self._settings) or _has_credentials()

    def _go_offline(self) -> None:
        """Changes the mode of the whole process. With only its run offline, the client still sends W&B telemetry."""
        if self._settings.mode not in WITHOUT_SERVER:
            sys.stderr.write("polyaxon: wandb has no account here, so it runs offline; the platform stores its runs\n")
            self._replaced = {name: getattr(self._settings, name) for name in WITHOUT_ACCOUNT}
            self._set(WITHOUT_ACCOUNT)

    def _go_back_online(self) -> None:
        self._set(self._replaced)
        self._replaced = {}

    def _set(self, settings: dict[str, str]) -> None:
        with contextlib.suppress(TypeError):  # before 0.19 the settings are frozen
            for name, value in settings.items():
                setattr(self._settings, name, value)


def _names_account(settings: Any) -> bool:
    has_key = _setting(settings, "api_key") or _setting(settings, "identity_token_file")
    return bool(has_key) or _is_own_server(_setting(settings, "base_url"))


def _has_credentials() -> bool:
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    named = os.environ.get("NETRC")
    for path in [named] if named else ["~/.netrc", "~/_netrc"]:
        with contextlib.suppress(OSError, RuntimeError, UnicodeError, netrc.NetrcParseError):
            if WANDBS_HOSTS.intersection(netrc.netrc(str(Path(path).expanduser())).hosts):
                return True
    return _is_own_server(os.environ.get("WANDB_BASE_URL"))


def _is_in_jupyter() -> bool:
    """Says whether a person is there to answer the client's question for a key."""
    is_kernel = "JPY_SESSION_NAME" in os.environ and "ipykernel" in sys.modules
    return is_kernel or ("JUPYTER_SERVER_URL" in os.environ and os.isatty(0))


def _is_own_server(url: str | None) -> bool:
    return bool(url) and urlsplit(url).netloc not in WANDBS_HOSTS


def _setting(settings: Any, name: str, default: Any = None) -> Any:
    """Returns a setting from a map or an object, or None if it is at its default."""
    value = settings.get(name) if isinstance(settings, dict) else getattr(settings, name, None)
    return None if value == default else value


def _copying(send: Any, method: str, runs: Runs) -> Any:
    @functools.wraps(send)
    def copying(interface: Any, record: Any, *arguments: Any, **options: Any) -> Any:
        try:
            getattr(runs.get(getattr(record, "run_id", "") or interface._stream_id), method)(record)
        except Exception as error:  # which must not end the training
            runs.warn(f"some of what wandb logged was not stored: {error!a}")
        return send(interface, record, *arguments, **options)

    return copying
