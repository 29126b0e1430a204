"""Runs TensorBoard, given as the arguments, over a copy of its runs' event files, and keeps the copy up to date."""

from __future__ import annotations

import json
import os
import posixpath
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from .files.folder import parts_of
from .files.tree import remove_tree
from .server import TRANSIENT_ERRORS, PermanentError, request

EVERY = 3
FIRST_COPY_TIMEOUT = 10
"""Seconds for which TensorBoard waits for the first copy. A page that opens on no data says that there is none."""
MAX_DEPTH = 100
"""How many folders deep an event file may lie, since TensorBoard walks folders recursively."""
COPY_ERRORS = (PermanentError, ValueError, *TRANSIENT_ERRORS)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that the copy is removed
    with tempfile.TemporaryDirectory(prefix="polyaxon-events-") as folder:
        event_files = EventFileSync(int(os.environ["POLYAXON_EXPERIMENT_ID"]), Path(folder))
        threading.Thread(target=event_files.run, daemon=True).start()
        event_files.has_copied.wait(FIRST_COPY_TIMEOUT)
        status = subprocess.call([*sys.argv[1:], f"--logdir={folder}"])
    sys.exit(128 - status if status < 0 else status)


class EventFileSync:
    def __init__(self, tensorboard: int, root: Path) -> None:
        self._tensorboard, self._root = tensorboard, root
        self._folders: dict[int, Path] = {}
        self._settled_at: dict[int, str | None] = {}
        self._last_logged: dict[str, str] = {}
        self.has_copied = threading.Event()

    def run(self) -> None:
        while True:
            started = time.monotonic()
            try:
                self.catch_up()
            except COPY_ERRORS as error:
                self._log("The runs", f"cannot be listed: {error}")
            self.has_copied.set()
            time.sleep(max(EVERY, min(3 * (time.monotonic() - started), 60)))  # a large sweep must not hog the server

    def catch_up(self) -> None:
        runs = {run["id"]: run for run in _results(f"experiments/{self._tensorboard}/tensorboard-runs/")}
        for deleted in self._folders.keys() - runs.keys():
            remove_tree(self._folders.pop(deleted))
        for pk, run in runs.items():
            if run["settled_at"] and run["settled_at"] == self._settled_at.get(pk):
                continue
            # A run that is renamed keeps its folder, or it would show twice.
            folder = self._folders.setdefault(pk, self._root.joinpath(*parts_of(run["folder"])))
            try:
                count = _copy_run(pk, folder)
            except COPY_ERRORS as error:
                self._log(f"Experiment {pk}", f"cannot be read: {error}")
            else:
                self._settled_at[pk] = run["settled_at"]
                self._log(f"Experiment {pk}", "is shown" if count else "has no event files in its outputs so far")

    def _log(self, subject: str, news: str) -> None:
        if self._last_logged.get(subject) != news:
            self._last_logged[subject] = news
            print(subject, news, flush=True)


def _copy_run(run: int, folder: Path) -> int:
    outputs = _results(f"experiments/{run}/outputs/")
    files = [file for file in outputs if "tfevents" in posixpath.basename(file["path"])]
    shallow = [file for file in files if file["path"].count("/") < MAX_DEPTH]
    for file in shallow:
        _append(run, file["path"], file["size"], folder.joinpath(*parts_of(file["path"])))
    if len(shallow) < len(files):
        raise ValueError(f"its event files that lie more than {MAX_DEPTH} folders deep are not shown")
    return len(files)


def _append(run: int, path: str, size: int, copy: Path) -> None:
    """Appends a file's new bytes to its copy, in place, since TensorBoard keeps the copy open and reads on."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    if copy.exists() and copy.stat().st_size > size:  # it was written anew
        copy.unlink()
    with copy.open("ab") as file:
        if file.tell() < size:
            with request(f"experiments/{run}/outputs/file/?{urlencode({'path': path, 'offset': file.tell()})}") as rest:
                shutil.copyfileobj(rest, file)
        if file.tell() < size:
            raise EOFError(f"{path} broke off")


def _results(route: str) -> Iterator[Any]:
    query = ""
    while True:
        with request(f"{route}?{query}") as answer:
            page = json.load(answer)
        yield from page["results"]
        if not page["next"]:
            return
        query = urlsplit(page["next"]).query


if __name__ == "__main__":
    main()
