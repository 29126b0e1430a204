"""`python -m polyaxon.server backup` and `restore`, which `polyaxon server backup` and `restore` become.

They are no management commands, since a restore has to choose Django's home folder before the settings are read.
"""

import argparse
import json
import logging
import os
import signal
import sqlite3
import sys
from dataclasses import asdict
from pathlib import Path
from typing import IO, NoReturn

import django
import psycopg
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError

from polyaxon.agent.snapshot import megabytes
from polyaxon.home import Home
from polyaxon.server.core.errors import Refused
from polyaxon.server.ops.backup import archive
from polyaxon.server.ops.backup.archive import BackupSummary
from polyaxon.server.ops.backup.staging import staged_home
from polyaxon.server.ops.backup.writing import back_up
from polyaxon.spec.messages import listing

STANDARD_INPUT = "-"


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m polyaxon.server")
    parser.add_argument("action", choices=["backup", "restore"])
    parser.add_argument("file")
    parser.add_argument("--force", action="store_true")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args(arguments)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # so that what is half done is cleared away
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda number, frame: sys.exit(128 + number))
    os.environ["DJANGO_SETTINGS_MODULE"] = "polyaxon.server.core.settings"
    try:
        report = _back_up(args.file) if args.action == "backup" else _restore(args.file, args.force)
    except (Refused, ImproperlyConfigured) as error:
        _fail(2, str(error))
    except (OSError, sqlite3.Error, DatabaseError, psycopg.Error) as error:
        _fail(1, f"The {args.action} failed, and nothing was changed: {' '.join(str(error).split())}")
    for warning in report.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    if args.json:
        print(json.dumps({"file": args.file, **asdict(report)}, indent=2))
    else:
        _print_summary(report, args.action, args.file)


def _back_up(file: str) -> BackupSummary:
    if os.environ.get("POLYAXON_DATABASE_URL"):
        raise Refused(
            "POLYAXON_DATABASE_URL is set, and this command backs up only the embedded store. "
            "For PostgreSQL use pg_dump, and then copy the storage; docs/operations/backup.md has the commands."
        )
    if file == STANDARD_INPUT:
        raise Refused("A backup is written to a file, so that it is either whole or not there. Name one.")
    home = Home.from_environment()
    os.environ["POLYAXON_EMBEDDED"] = "1"
    # The files are where the server has put them, whatever this shell says.
    server = home.last_server()
    if server and (home.running_server() or not os.environ.get("POLYAXON_STORAGE_URL")):
        os.environ["POLYAXON_STORAGE_URL"] = server.settings.get("POLYAXON_STORAGE_URL", "")
    return back_up(home, Path(file).resolve())


def _restore(file: str, force: bool) -> BackupSummary:
    with _opened(file) as stream, archive.reading(stream, "The input" if file == STANDARD_INPUT else file) as backup:
        if os.environ.get("POLYAXON_DATABASE_URL"):
            _set_up_django()
            from polyaxon.server.ops.backup.postgresql import restore_into_postgresql

            return restore_into_postgresql(backup, force)
        home = Home.from_environment()
        with staged_home(home, force) as staged:
            os.environ |= {"POLYAXON_HOME": str(staged.path), "POLYAXON_EMBEDDED": "1"}
            _set_up_django()
            from polyaxon.server.ops.backup.restore import restore

            return restore(backup, staged, home)


def _opened(file: str) -> IO[bytes]:
    if file == STANDARD_INPUT and sys.stdin.isatty():
        raise Refused("The input is a terminal. Send the backup with `< FILE`, and give `kubectl exec` -i but not -t.")
    try:
        stream = os.fdopen(sys.stdin.fileno(), "rb") if file == STANDARD_INPUT else Path(file).open("rb")  # noqa: SIM115
    except OSError as error:
        raise Refused(f"{file} cannot be read: {error.strerror}.") from None
    if file == STANDARD_INPUT and not stream.peek(1):
        raise Refused("The input is empty. Send the backup with `< FILE`, and give `kubectl exec` -i.")
    return stream


def _set_up_django() -> None:
    django.setup()
    logging.disable(logging.INFO)


def _print_summary(report: BackupSummary, action: str, file: str) -> None:
    content = (
        f"{_count(report.experiments, 'experiment')} and {_count(report.files, 'file')} ({megabytes(report.bytes)})"
    )
    print(f"Backed up {content} to {file}." if action == "backup" else f"Restored {content}.")
    if unfinished := listing([f"#{pk}" for pk in report.unfinished]) if report.unfinished else "":
        fate = "A restore will stop" if action == "backup" else "Stopped"
        print(f"{fate} what had not ended at the backup: {unfinished}. `polyaxon resume ID` goes on from the outputs.")
    if report.set_aside:
        print(f"The store that was here is now in {report.set_aside}; delete that once you no longer need it.")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _fail(status: int, sentence: str) -> NoReturn:
    print(f"Error: {sentence}", file=sys.stderr)
    sys.exit(status)
