"""Has the `wandb` client work without an account, and copies what it logs into the job's spool.

Its offline files are written only every 15 s or so, and its uploads as seldom, so a kill would lose the end of either.
Pointing it at our server would also send us the key of a script that logs in later. So its address is never changed.
"""

from __future__ import annotations

import contextlib
import functools
import netrc
import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .wandb_runs import Runs

WANDBS_HOSTS = {"api.wandb.ai", "api.forge.coreweave.com", "forge.coreweave.com"}
"""The hosts of W&B's own service. An address that names another is a server that someone has set up."""
WITHOUT_SERVER = ("offline", "dryrun", "disabled")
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
    spool = os.environ.get("POLYAXON_AGENT_SPOOL") or os.environ.get("POLYAXON_SPOOL")
    if not spool or os.environ.get("POLYAXON_NO_OP", "").lower() in ("true", "1"):
        return
    if not (hasattr(wandb, "init") and hasattr(wandb, "login")):  # it is a folder of that name, not the client
        return
    runs = Runs(spool)
    _work_without_account(wandb, runs)
    try:
        from wandb.sdk.interface.interface_shared import InterfaceShared  # type: ignore[import-not-found]

        for theirs, ours in COPIED.items():
            setattr(InterfaceShared, theirs, _copying(getattr(InterfaceShared, theirs), ours, runs))
    except (ImportError, AttributeError) as error:
        runs.warn(
            f"what wandb {getattr(wandb, '__version__', '')} logs is not stored, as it is not known here: {error}"
        )


def _work_without_account(wandb: Any, runs: Runs) -> None:
    login, init = wandb.login, wandb.init
    has_logged_in = False

    def has_account(given: Any = None) -> bool:
        return has_logged_in or _names_account(given) or _names_account(wandb.setup().settings) or _has_credentials()

    @functools.wraps(login)
    def logging_in(*arguments: Any, **options: Any) -> Any:
        nonlocal has_logged_in
        named = {**dict(zip(login.__code__.co_varnames, arguments)), **options}
        if named.get("key") or _is_own_server(named.get("host")) or has_account():
            result = login(*arguments, **options)
            has_logged_in = has_logged_in or bool(result)
            return result
        return True  # scripts take False to mean that they should log nothing

    @functools.wraps(init)
    def starting(*arguments: Any, **options: Any) -> Any:
        given = options.get("settings")
        mode = options.get("mode") or _setting(given, "mode", "online") or os.environ.get("WANDB_MODE")
        if mode not in WITHOUT_SERVER and not has_account(given):
            if not options.get("mode") and wandb.setup().settings.mode in WITHOUT_SERVER:
                return noted(init(*arguments, **options))
            sys.stderr.write(
                "polyaxon: wandb has no account here, so it runs offline and the platform stores its run\n"
            )
            options["mode"] = "offline"
        return noted(init(*arguments, **options))

    def noted(run: Any) -> Any:
        runs.note_start(run)
        return run

    wandb.login, wandb.init = logging_in, starting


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
