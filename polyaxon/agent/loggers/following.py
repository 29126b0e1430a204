"""Turns the logs in a job's outputs and working folder into lines of its spool, while it runs and at its end."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from typing import Any

from ..outputs.working_folder import DISPLACED, IN_OUTPUTS
from ..startup.polyaxon_hooks.media_files import FOLDER, MediaFiles
from ..startup.polyaxon_hooks.spool_file import SpoolFile
from .csv_logs import CsvLogs, Row
from .event_files import EventFiles
from .finding import CSV, EVENTS, HPARAMS, LogFinder
from .ledger import Ledger
from .metric_files import MetricFile
from .naming import Names
from .summaries import Media

EVERY = 1
SEARCH_SHARE = 0.02
"""The most of a core that goes into looking for new files, unless that would leave over a minute between searches."""
MAX_WARNINGS = 5
MAX_HPARAMS = 1 << 17
LINES_AT_ONCE = 1000
OWNERS_TIME = 2.5 * EVERY
"""Seconds for which an ended job leaves rows to the replica that they count for, which may have ended before."""


class LogFollower:
    """Reads what the job logs. Make it before the command starts, since what is there by then is not the job's."""

    def __init__(
        self,
        spool: str,
        outputs: str | None,
        working_folder: str | None,
        media: MediaFiles | None = None,
        is_own: Callable[[str], bool] | None = None,
        metric_file: dict[str, Any] | None = None,
        ledger: Ledger | None = None,
    ) -> None:
        """With a `ledger`, the job stores at its end the rows in the outputs' CSV logs that no peer has stored."""
        self._ledger, self._outputs = ledger, outputs
        self._metric_file = MetricFile(**metric_file) if metric_file else None
        self._spool, self._media, self._is_own = SpoolFile(spool), media, is_own
        self._roots = {root: name for root, name in ((outputs, "outputs"), (working_folder, IN_OUTPUTS)) if root}
        copies = (IN_OUTPUTS, DISPLACED, f"above-{IN_OUTPUTS}", FOLDER)
        self._finders = [LogFinder(root, copies if root == outputs else ()) for root in self._roots]
        self._events, self._csv = EventFiles(time.time(), self._warn_of), CsvLogs(time.time(), self._warn_of)
        self._names = {via: Names(self._shown, self._has_events, self._warn) for via in ("events", "csv", "media")}
        self._owned: dict[str, bool] = {}
        self._versions: dict[str, tuple[int, int, int]] = {}
        self._lines: list[dict[str, Any]] = []
        self._warned: set[str] = set()
        self._paths, self._search_at = self._search(), 0.0
        self._event_folders: set[str] = set()
        self._logged_in: set[str] = set()
        earlier = self._changed(self._paths)
        for path, facts in earlier.items():
            if EVENTS in os.path.basename(path):
                self._events.pass_over(path, facts.st_size)
        self._csv.pass_over({path: facts for path, facts in earlier.items() if path.endswith(CSV)})

    def follow(self, has_ended: threading.Event) -> None:
        """Reads until the command has ended, and then the rest. No error of its own reaches the job."""
        try:
            while not has_ended.wait(max(EVERY, len(self._paths) / 5000)):
                self.read(final=False)
            self.read(final=True)
        except Exception as error:
            self._add({"warning": f"its TensorBoard and CSV logs were not read to their end: {error!a}"})
        finally:
            self._flush()
            self._spool.close()

    def read(self, *, final: bool) -> None:
        for line in self._metric_file.read(final=final) if self._metric_file else ():
            self._add(line)
        if final or time.monotonic() >= self._search_at:
            began = time.monotonic()
            self._paths = self._search()
            self._search_at = began + min((time.monotonic() - began) / SEARCH_SHARE, 60)
            self._event_folders = {os.path.dirname(path) for path in self._paths if EVENTS in os.path.basename(path)}
        changed = self._changed([path for path in self._paths if self._owns(path)])
        sizes = {path: facts.st_size for path, facts in changed.items() if EVENTS in os.path.basename(path)}
        for folder, (moment, step, tag, content) in self._events.read(sizes, final=final):
            self._logged_in.add(folder)
            if isinstance(content, Media):
                self._save(self._names["media"].of(folder, tag), step, moment, content)
            elif (tag, content) != ("hp_metric", -1):  # which Lightning logs only to make TensorBoard show its params
                values = {self._names["events"].of(folder, tag): content}
                self._add({"via": "events", "time": moment, "step": step, "metrics": values})
        rows: Iterable[tuple[str, Row]] = self._csv_rows(changed, final)
        if self._ledger:
            rows = self._unstored(rows, take=True) + (self._left_by_peers() if final else [])
        for folder, row in rows:
            self._logged_in.add(folder)
            values = {self._names["csv"].of(folder, name): value for name, value in row.values.items()}
            self._add({"via": "csv", "time": row.time, "step": row.step, "metrics": values})
        for path in sorted((path for path in changed if path.endswith(HPARAMS)), key=lambda p: changed[p].st_mtime):
            self._read_hparams(path, changed[path], final)
        self._flush()

    def _csv_rows(self, changed: dict[str, os.stat_result], final: bool) -> Iterator[tuple[str, Row]]:
        return self._csv.read({path: changed[path] for path in changed if path.endswith(CSV)}, final=final)

    def _left_by_peers(self) -> list[tuple[str, Row]]:
        changed = self._changed([path for path in self._paths if not self._owns(path)])
        left = self._unstored(self._csv_rows(changed, False), take=False)
        if left:
            time.sleep(OWNERS_TIME)
        return self._unstored(left, take=True)

    def _unstored(self, rows: Iterable[tuple[str, Row]], *, take: bool) -> list[tuple[str, Row]]:
        assert self._ledger
        found = []
        for folder, pairs in groupby(rows, key=lambda pair: pair[0]):
            own = [row for _, row in pairs]
            is_shared = f"{folder}/".startswith(f"{self._outputs}/")
            found += [(folder, row) for row in (self._ledger.unstored(folder, own, take=take) if is_shared else own)]
        return found

    def _search(self) -> list[str]:
        return list(chain.from_iterable(finder.find() for finder in self._finders))

    def _owns(self, path: str) -> bool:
        if path not in self._owned:
            self._owned[path] = not self._is_own or self._is_own(path)
        return self._owned[path]

    def _changed(self, paths: list[str]) -> dict[str, os.stat_result]:
        changed = {}
        for path in paths:
            with contextlib.suppress(OSError):
                facts = os.lstat(path)
                version = facts.st_size, facts.st_mtime_ns, facts.st_ino
                if self._versions.get(path) != version:
                    self._versions[path], changed[path] = version, facts
        return changed

    def _read_hparams(self, path: str, facts: os.stat_result, final: bool) -> None:
        """Passes on the text, since only the server reads YAML. It waits for the file to rest, and for a metric."""
        is_fresh = abs(time.time() - facts.st_mtime) < EVERY and not final
        if is_fresh or os.path.dirname(path) not in self._logged_in:
            del self._versions[path]
        elif facts.st_size > MAX_HPARAMS:
            self._warn_of(path, f"is over {MAX_HPARAMS >> 10} KiB, so its params are not stored")
        else:
            with contextlib.suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
                self._add({"hparams": file.read(MAX_HPARAMS)})

    def _save(self, name: str, step: int, moment: float, media: Media) -> None:
        problem = self._media and self._media.save(media.kind, name, step, moment, media.extension, media.content)
        if problem:
            self._warn(problem)

    def _has_events(self, folder: str) -> bool:
        return folder in self._event_folders

    def _shown(self, path: str) -> str:
        """Returns a path that begins with the name of its root."""
        root = next(root for root in self._roots if path == root or path.startswith(f"{root}/"))
        return self._roots[root] + path[len(root) :]

    def _warn_of(self, path: str, words: str) -> None:
        self._warn(f"{self._shown(path)[-300:]!a} {words}")

    def _warn(self, words: str) -> None:
        if words not in self._warned and len(self._warned) < MAX_WARNINGS:
            self._warned.add(words)
            self._add({"warning": words})

    def _add(self, line: dict[str, Any]) -> None:
        self._lines.append(line)
        if len(self._lines) >= LINES_AT_ONCE:
            self._flush()

    def _flush(self) -> None:
        lines, self._lines = self._lines, []
        self._spool.write(lines)
