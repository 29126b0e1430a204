"""The whole platform in one process: API, Celery worker and monitor. `polyaxon server start` runs it."""

import argparse
import gc
import logging
import os
import socket
import sqlite3
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

import django
import psutil
import uvicorn
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DatabaseError, connection

from polyaxon.home import Home, ServerInfo, settings_from_environment
from polyaxon.server.ops import schema
from polyaxon.server.ops.backup import files
from polyaxon.storage.files import try_to_lock

logger = logging.getLogger("polyaxon.server.embedded")  # `__name__` is "__main__"

EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int)
    parser.add_argument("--on-demand", action="store_true")
    args = parser.parse_args()
    gc.disable()  # until `preloaded`: the start makes many objects and little garbage
    home = Home.from_environment()
    home.make()
    with home.server_lock.open("a") as lock:
        _become_the_only_server(lock, home)
        try:
            listener = _listen(args.host, args.port, home.last_server())
            os.environ |= {"POLYAXON_EMBEDDED": "1", "DJANGO_SETTINGS_MODULE": "polyaxon.server.core.settings"}
            os.environ["CELERY_SKIP_CHECKS"] = "1"  # Django's, which are about the code and so belong to its tests
            django.setup()
        except (OSError, ImproperlyConfigured, ValueError) as error:
            sys.exit(f"The server cannot start: {error}")
        settings.ALLOWED_HOSTS += _names_of(args.host)
        settings.OWN_ADDRESS = EVERY_ADDRESS.get(args.host, args.host), listener.getsockname()[1]
        try:
            _migrate()
        except schema.NewerStore as error:
            sys.exit(f"The server cannot start. {error}")
        except (OSError, sqlite3.Error, DatabaseError) as error:
            logger.exception("Could not bring the database up to date")
            sys.exit(f"The server cannot open or upgrade its database: {' '.join(str(error).split())}")
        _serve(home, args.host, listener, args.on_demand)


def _migrate() -> None:
    schema.refuse_newer_store()
    if connection.vendor == "sqlite" and schema.is_blank():
        schema.create_tables()
    elif connection.vendor == "sqlite" and (pending := schema.pending_migrations()):
        copy = files.keep_before(pending[0], Path(connection.settings_dict["NAME"]).absolute())
        logger.info("Upgrading the database; %s is how it was", copy)
    call_command("migrate", verbosity=0, skip_checks=True)


def _serve(home: Home, host: str, listener: socket.socket, on_demand: bool) -> None:
    # These need Django to be set up.
    from polyaxon.server.accounts.tokens import ensure_owner
    from polyaxon.server.asgi.application import preloaded
    from polyaxon.server.controllers.lease import forget_leases
    from polyaxon.server.experiments.backends import own_url
    from polyaxon.server.scheduler.monitor import Monitor
    from polyaxon.server.web.management.commands.api import KEEP_ALIVE

    settings.URL = own_url()
    application = preloaded()
    ensure_owner(home)
    if settings.IN_PROCESS_BROKER:  # so the only worker there ever was died with the last server
        forget_leases()
    _run_vital(_work)
    _run_vital(Monitor().run)

    port, url = listener.getsockname()[1], str(own_url())
    home.save_server_info(ServerInfo(os.getpid(), url, host, port, settings_from_environment(), on_demand))
    print(f"Serving {url} with the {settings.BACKEND} backend", file=sys.stderr)
    config = uvicorn.Config(
        application, lifespan="off", log_config=None, timeout_keep_alive=KEEP_ALIVE, timeout_graceful_shutdown=5
    )
    try:
        uvicorn.Server(config).run([listener])
    finally:
        os._exit(0)  # everything is safe to cut off, and the worker's threads would never end


def _work() -> None:
    from polyaxon.server.core.celery import WORKER_OPTIONS, app

    app.set_default()
    app.finalize()
    app.WorkController(hostname="embedded", **WORKER_OPTIONS).start()


def _run_vital(part: Callable[[], None]) -> None:
    """Runs a part in a thread, and exits when it ends, so that the next command starts a whole server."""

    def run() -> None:
        try:
            part()
        except BaseException:
            logger.exception("A part of the server failed")
        os._exit(1)

    threading.Thread(target=run, daemon=True).start()


def _become_the_only_server(lock: TextIO, home: Home) -> None:
    for _ in range(50):  # a command that checks on the server holds the lock for an instant
        if try_to_lock(lock):
            lock.truncate(0)
            print(os.getpid(), file=lock, flush=True)
            return
        time.sleep(0.01)
    sys.exit(f"A server already runs in {home.path}")


def _listen(host: str, port: int | None, last: ServerInfo | None) -> socket.socket:
    """Opens the socket. Without a port it takes the last one, so that links go on working, or else a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port or (last.port if last else 0)), family=family)
    except OSError:
        if port:
            raise
        listener = socket.create_server((host, 0), family=family)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _names_of(host: str) -> list[str]:
    if host not in EVERY_ADDRESS:
        return [_bracketed(host)]
    addresses = (entry for entries in psutil.net_if_addrs().values() for entry in entries)
    return [socket.gethostname(), *(_bracketed(a.address) for a in addresses if a.family != psutil.AF_LINK)]


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


if __name__ == "__main__":
    main()
