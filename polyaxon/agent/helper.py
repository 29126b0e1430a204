"""A pod's second container: fetches what the command needs, lets it start, and delivers its results.

It stays until the command ends in any case. A pod with an ended container is never Ready, which would hide a lost node.
"""

from __future__ import annotations

import argparse
import json
import os
import signal
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from . import snapshot, spool, tunnel
from .barrier import wait_for_gang
from .files.folder import Folder
from .files.store import overwrite
from .files.tree import Node, walk
from .loggers.following import LogFollower
from .loggers.ledger import Ledger
from .loggers.sharing import is_from_pod
from .outputs import saving
from .outputs.output_sync import ServerSync, VolumeSync, fetch_outputs
from .outputs.working_folder import link_volume
from .server import TRANSIENT_ERRORS, PermanentError, has_server, request, retry, send_lines
from .startup.polyaxon_hooks.media_files import MediaFiles
from .startup.polyaxon_hooks.provenance import record_machine

CANNOT_START = 2
FETCH_TIMEOUT = 300
STOP_TIMEOUT = 120
"""Seconds for which a stopping pod goes on trying to save without progress. Before the stop there is no limit."""
OPTIONAL_TIMEOUT = 10
"""Seconds for which an ended job waits to send what it can do without."""
METRICS_WAIT = "metrics are unsent: "
"""The prefix of the helper's log lines that tell the platform that a silent job has not stalled."""


class UploadTask(NamedTuple):
    deliver: Callable[[bool], None]
    """Uploads what is new. Its argument says whether the command has ended."""
    every: float
    prefix: str = ""
    is_optional: Callable[[], bool] = lambda: False
    """Says that all which waits is the platform's own. A job that logs nothing must end with no route to the server."""


def main() -> None:
    args = _arguments()
    launcher = (SidecarLauncher if args.sidecar else Launcher)(args.folder)
    if args.tunnel:
        tunnel.start()
    try:
        output_sync, follower = _prepare(args, launcher)
    except PermanentError as error:
        launcher.refuse()
        print(f"polyaxon could not {error}", file=sys.stderr)
        sys.exit(CANNOT_START)
    if output_sync or (args.track_as and has_server()):
        Uploader(args, launcher).run(output_sync, follower)
    else:
        launcher.release()
        launcher.has_ended.wait()


class Uploader:
    """Delivers outputs and metrics while the command runs, and does not leave before the server has the last."""

    def __init__(self, args: argparse.Namespace, launcher: Launcher) -> None:
        self._args, self._launcher = args, launcher
        self._give_up_at: float | None = None
        self._losses: list[str] = []
        self._is_all_written = threading.Event()

    def run(self, output_sync: VolumeSync | ServerSync | None, follower: LogFollower | None) -> None:
        args, tasks = self._args, []
        if output_sync:
            tasks.append(UploadTask(output_sync.start(self._extend_deadline), saving.EVERY))
        if args.track_as and has_server():
            args.spool.mkdir(exist_ok=True)
            args.spool.chmod(0o777)  # the command may run as another user
            record_machine(str(args.spool))
            records = spool.Spool(args.spool, self._send_lines)
            tasks.append(UploadTask(lambda _: records.ship(), spool.EVERY, METRICS_WAIT, records.has_no_results))
        signal.signal(signal.SIGTERM, self._on_stop)
        self._launcher.release()
        # Each has a thread, so that a large checkpoint holds up no metric.
        threads = [threading.Thread(target=self._run_task, args=(task,), daemon=True) for task in tasks]
        for thread in threads:
            thread.start()
        while not self._launcher.has_begun.wait(1):
            if self._give_up_at:
                return
        if follower:  # it adds to the spool and to the outputs, so their last uploads wait for it
            follower.follow(self._launcher.has_ended)
        self._launcher.has_ended.wait()
        self._is_all_written.set()
        for task, thread in zip(tasks, threads):
            thread.join(OPTIONAL_TIMEOUT if task.is_optional() else None)
        if self._losses:
            sys.exit(self._losses[0])  # the platform quotes the last line

    def _run_task(self, task: UploadTask) -> None:
        try:
            while not self._is_all_written.wait(task.every):
                self._try(task, final=False)
            self._extend_deadline()
            while not self._try(task, final=True):
                time.sleep(1)
        except Exception as error:
            self._losses.append(f"{task.prefix}{error}")

    def _try(self, task: UploadTask, *, final: bool) -> bool:
        try:
            task.deliver(final)
        except (PermanentError, *TRANSIENT_ERRORS) as error:
            if task.is_optional():
                return False
            is_late = self._give_up_at is not None and time.monotonic() > self._give_up_at
            if final and (is_late or isinstance(error, PermanentError)):
                raise
            sys.stderr.write(f"{task.prefix}{error}\n")
            sys.stderr.flush()
            return False
        return True

    def _send_lines(self, lines: bytes, stream: str, offset: int) -> None:
        send_lines(self._args.experiment, self._args.track_as, lines, stream, offset)
        self._extend_deadline()

    def _on_stop(self, *_: object) -> None:
        self._give_up_at = time.monotonic() + STOP_TIMEOUT
        self._launcher.on_stop()

    def _extend_deadline(self) -> None:
        if self._give_up_at:
            self._give_up_at = time.monotonic() + STOP_TIMEOUT


class Launcher:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.has_begun, self.has_ended = threading.Event(), threading.Event()

    def give_to_user(self, folders: list[Path]) -> None:
        """Gives the folders' files to the main container's user, since scripts write beside themselves."""
        while not (self.folder / "user").exists():
            time.sleep(0.02)
        user = (self.folder / "user").stat()
        if user.st_uid == os.getuid():
            return
        for node in _contents(folders):
            try:
                os.chown(node.name, user.st_uid, user.st_gid, dir_fd=node.parent)
            except PermissionError:
                _open_to_all(node)

    def refuse(self) -> None:
        (self.folder / "failed").touch()

    def release(self) -> None:
        """Lets the command start."""
        almost = self.folder / "almost"
        os.mkfifo(almost)
        almost.chmod(0o666)
        # Opened before the launcher can see it, and for writing too, so that its greeting cannot be missed.
        greeting, line = os.open(almost, os.O_RDWR), os.open(almost, os.O_RDONLY)
        almost.rename(self.folder / "ready")
        threading.Thread(target=self._listen, args=(greeting, line), daemon=True).start()

    def on_stop(self) -> None:
        """Handles SIGTERM by doing nothing: the command got it too, and `launch.sh` reports its end."""

    def _listen(self, greeting: int, line: int) -> None:
        os.read(greeting, 1)
        self.has_begun.set()
        os.close(greeting)
        while os.read(line, 1024):
            pass
        self.has_ended.set()


class SidecarLauncher(Launcher):
    """Takes the place of `launch.sh`: kubelet starts the command once this sidecar is ready, and stops it after."""

    def give_to_user(self, folders: list[Path]) -> None:
        for node in _contents(folders):
            _open_to_all(node)

    def release(self) -> None:
        os.mkfifo(self.folder / "ready")
        self.has_begun.set()

    def on_stop(self) -> None:
        self.has_ended.set()


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--experiment", type=int, required=True)
    parser.add_argument("--tunnel", action="store_true")
    parser.add_argument("--sidecar", action="store_true")
    parser.add_argument("--code", type=Path, help="where to unpack the code")
    parser.add_argument("--snapshot", type=Path, help="its archive, unless the server is to be asked")
    parser.add_argument("--links", type=json.loads, default={}, help="volumes' paths, by their place in the code")
    parser.add_argument("--completion", help="its working folder is saved under this name, and is not restored")
    parser.add_argument("--keep", type=json.loads, help="save the working folder too, less what these patterns match")
    parser.add_argument("--outputs", type=Path)
    parser.add_argument("--on-volume", action="store_true", help="the outputs folder is where they stay")
    parser.add_argument("--restore", action="store_true", help="start with what was saved before")
    parser.add_argument("--save-as", help="this job's name")
    parser.add_argument("--replicas", type=int, default=1, help="how many save to these outputs")
    parser.add_argument("--master", action="store_true", help="its files win over its peers'")
    parser.add_argument("--rank-0", action="store_true", help="its removals take its peers' files too")
    parser.add_argument("--spool", type=Path, help="where the command's metrics are to wait")
    parser.add_argument("--track-as", help="this job's name")
    parser.add_argument("--loggers", help="the outputs folder, if the loggers' files there and in the code are read")
    parser.add_argument("--metric-file", type=json.loads, help="the arguments of a MetricFile, which is read too")
    parser.add_argument("--attempt", type=int, default=1)
    parser.add_argument("--shared-with", action="append", default=[], help="a role whose logs are in that folder too")
    parser.add_argument("--own-host", help="this pod's host name, if that does not end in the job's")
    parser.add_argument("--takes-unclaimed", action="store_true", help="a log there that names no pod is this one's")
    parser.add_argument("--outlives-peers", action="store_true", help="it stores the CSV rows there that none has")
    parser.add_argument("--upstream", type=Path, action="append", default=[], help="a folder, named by an experiment")
    parser.add_argument("--me", help="this pod's name in DNS")
    parser.add_argument("--first", help="that of the gang's first pod")
    parser.add_argument("--size", type=int, default=1)
    parser.add_argument("--patience", dest="timeout", type=float, required=True, help="seconds to wait for the gang")
    return parser.parse_args()


def _prepare(args: argparse.Namespace, launcher: Launcher) -> tuple[VolumeSync | ServerSync | None, LogFollower | None]:
    if args.code:
        retry(lambda: _fetch_code(args), "fetch the code", FETCH_TIMEOUT)
    for folder in args.upstream:
        fetch = partial(fetch_outputs, folder.name, partial(overwrite, Folder(folder)))
        retry(fetch, f"fetch the outputs of #{folder.name}", FETCH_TIMEOUT)
    output_sync = _output_sync(args)
    if output_sync and args.restore:
        retry(output_sync.restore, f"fetch the outputs of #{args.experiment}", FETCH_TIMEOUT)
    for path, target in args.links.items():
        link_volume(args.code, path, target)
    has_fetched = args.restore and not args.on_volume
    launcher.give_to_user(args.upstream + [args.outputs] * has_fetched + [args.code] * bool(args.code))
    follower = _log_follower(args) if args.loggers and has_server() else None  # before any peer can start
    if args.size > 1:
        (args.folder / "secret").write_bytes(wait_for_gang(args.me, args.first, args.size, args.timeout))
    return output_sync, follower


def _log_follower(args: argparse.Namespace) -> LogFollower:
    def is_own(path: str) -> bool:
        is_shared = args.shared_with and path.startswith(f"{args.loggers}/")
        return not is_shared or is_from_pod(
            path, args.track_as, args.shared_with, is_first=args.takes_unclaimed, host=args.own_host
        )

    media = MediaFiles(args.loggers, args.experiment, args.attempt, args.track_as)
    ledger = Ledger(args.experiment, args.attempt) if args.outlives_peers else None
    code = args.code and str(args.code)
    return LogFollower(str(args.spool), args.loggers, code, media, is_own, args.metric_file, ledger)


def _output_sync(args: argparse.Namespace) -> VolumeSync | ServerSync | None:
    if args.on_volume:
        return VolumeSync(args)
    return ServerSync(args) if args.save_as and has_server() else None


def _fetch_code(args: argparse.Namespace) -> None:
    with args.snapshot.open("rb") if args.snapshot else request(f"experiments/{args.experiment}/code/") as packed:
        snapshot.unpack(packed, args.code)


def _contents(folders: list[Path]) -> Iterator[Node]:
    nodes = (node for folder in folders if folder.is_dir() for node in walk(folder))
    return (node for node in nodes if not stat.S_ISLNK(os.lstat(node.name, dir_fd=node.parent).st_mode))


def _open_to_all(node: Node) -> None:
    mode = os.lstat(node.name, dir_fd=node.parent).st_mode
    os.chmod(node.name, mode | (0o777 if node.is_folder else 0o666), dir_fd=node.parent)


if __name__ == "__main__":
    main()
