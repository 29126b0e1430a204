"""Sends records, points and files to our server. Any request may be repeated, so a lost server is waited for."""

import base64
import json
import os
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, starmap
from struct import Struct
from struct import error as PackingError
from typing import IO, Any

import numpy as np

from polyaxon.agent.files import archive
from polyaxon.agent.files.folder import Entry, parts_of
from polyaxon.client.importing.artifacts import Tree
from polyaxon.client.importing.source import Complain, Point, Unreadable
from polyaxon.client.routes import project_path
from polyaxon.client.transport import Json, Transport

MAX_BODY_BYTES = 15 << 20
MAX_RECORDS = 50
"""In one request, and so in one transaction, for which other writers of an embedded server wait."""
PACKED = Struct("<qdd")
FIELDS = [("step", "<i8"), ("value", "<f8"), ("time", "<f8")]
STRETCH_BYTES = 16 * 4096 * PACKED.size
MAX_STRETCHES = 2000
MAX_STEP, MAX_SECONDS = 2**62, 2**37


@dataclass
class Target:
    client: Transport
    project: str
    query: Json
    outputs_retention: float | None = None

    def records(self, kind: str, records: Sequence[Json]) -> list[Json]:
        """Returns the server's answer to each record. One that it refused has an `error`."""
        body = json.dumps({"records": records}).encode()
        if len(records) > MAX_RECORDS or (len(body) > MAX_BODY_BYTES and len(records) > 1):
            half = len(records) // 2
            return self.records(kind, records[:half]) + self.records(kind, records[half:])
        if len(body) > MAX_BODY_BYTES:
            return [{"error": f"it has over {MAX_BODY_BYTES >> 20} MiB of params, tags and datasets"}]
        request = {"content": body, "headers": {"Content-Type": "application/json"}, "params": self.query}
        answer = self.client._retrying(partial(self.client._json, "POST", self.route(kind), timeout=600, **request))
        self.outputs_retention = answer["outputs_retention"]
        return list(answer["results"])

    def route(self, ending: str) -> str:
        return f"{project_path(self.project)}import/{ending}/"

    def stored_outputs(self, pk: int) -> dict[str, Json]:
        listing = partial(self.client._results, f"experiments/{pk}/outputs/")
        return self.client._retrying(lambda: {file["path"]: file for file in listing()})

    def archive(self, route: str, query: Json, blocks: Callable[[], Iterator[bytes]]) -> None:
        request = {"params": query, "headers": {"Content-Type": "application/x-tar"}, "timeout": 3600}
        self.client._retrying(lambda: self.client._request("POST", route, content=blocks(), **request))


@dataclass
class PointSender:
    """Sends what is new of some runs' histories. They wait on disk, so that any length takes the same memory."""

    target: Target
    complain: Complain
    sent: int = 0
    latest: dict[str, float] = field(default_factory=dict)
    """The time of each run's last point."""
    _waiting: dict[str, dict[str, Json]] = field(default_factory=dict)
    _refused: set[str] = field(default_factory=set)
    _bytes: int = 0

    def send(self, histories: Iterable[tuple[str, str, Iterable[Point]]], known: dict[str, Json]) -> None:
        """`known` has, for each run and metric, how many points the server has and their checksum."""
        with tempfile.SpooledTemporaryFile(4 * STRETCH_BYTES) as spool:
            places = [(run, name, spool.tell(), self._write(spool, run, name, found)) for run, name, found in histories]
            for run, name, start, end in places:
                count, crc = known[run].get(name, (0, 0))
                middle = start + count * PACKED.size
                if middle > end or _checksum(spool, start, middle) != crc:
                    middle, count, crc = start, 0, 0  # points have come in between; the server leaves out those it has
                for block in _blocks(spool, middle, end):
                    self._add(run, {"name": name, "after": [count, crc], "points": base64.b64encode(block).decode()})
                    count, crc = count + len(block) // PACKED.size, zlib.crc32(block, crc)
        self._flush()

    def _write(self, spool: IO[bytes], run: str, name: str, found: Iterable[Point]) -> int:
        rest, dropped = iter(found), 0
        try:
            while block := b"".join(starmap(PACKED.pack, islice(rest, STRETCH_BYTES // PACKED.size))):
                points = np.frombuffer(block, FIELDS)
                steps, times = points["step"], points["time"]
                fit = points[(steps > -MAX_STEP) & (steps < MAX_STEP) & (times >= 0) & (times < MAX_SECONDS)]
                dropped += len(points) - len(fit)
                self.latest[run] = float(fit["time"].max(initial=self.latest.get(run, 0)))
                spool.write(fit.tobytes())
        except (Unreadable, PackingError, TypeError) as error:
            self.complain(f"the metric {name} of run {run}", error)
        if dropped:
            self.complain(f"the metric {name} of run {run}", f"{dropped:,} points have a step or time out of range")
        return spool.tell()

    def _add(self, run: str, stretch: Json) -> None:
        if self._bytes >= 2 * STRETCH_BYTES or stretch["name"] in self._waiting.get(run, ()):
            self._flush()
        if run not in self._refused:
            self._waiting.setdefault(run, {})[stretch["name"]] = stretch
            self._bytes += max(len(stretch["points"]), 2 * STRETCH_BYTES // MAX_STRETCHES)

    def _flush(self) -> None:
        records = [{"id": run, "stretches": list(stretches.values())} for run, stretches in self._waiting.items()]
        for run, answer in zip(
            self._waiting, self.target.records("histories", records) if records else (), strict=True
        ):
            self.sent += answer.get("points", 0)
            if "error" in answer:
                self._refused.add(run)
                self.complain(f"the metrics of run {run}", answer["error"])
        self._waiting, self._bytes = {}, 0


@dataclass
class Upload:
    """Some files of a tree as a tar stream. One that cannot be read is left out and named, unless all must come."""

    tree: Tree
    entries: Sequence[Entry]
    is_all_or_nothing: bool = False
    failed: dict[str, object] = field(default_factory=dict)

    def send(self, post: Callable[[Callable[[], Iterator[bytes]]], None]) -> None:
        while True:
            try:
                return post(self._blocks)
            except _Torn:
                if self.is_all_or_nothing:
                    return None

    def _blocks(self) -> Iterator[bytes]:
        for entry in (entry for entry in self.entries if entry.path not in self.failed):
            is_begun = False
            try:
                parts_of(entry.path)
                with self.tree.open(entry.path) as content:
                    size = content.seek(0, os.SEEK_END)
                    content.seek(0)
                    is_begun = True
                    yield archive.header_of(entry._replace(size=size))
                    yield from archive.blocks(content, size, "it")
                    yield bytes(-size % tarfile.BLOCKSIZE)
            except (OSError, Unreadable, archive.Changed) as error:
                self.failed[entry.path] = error
                if is_begun or self.is_all_or_nothing:
                    raise _Torn from None
        yield bytes(2 * tarfile.BLOCKSIZE)


class _Torn(Exception):
    """Breaks off a request, of which the server then stores nothing."""


def in_parts(items: Iterable[Any], most: int) -> Iterator[list[Any]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, most)), [])


def _checksum(spool: IO[bytes], start: int, end: int) -> int:
    crc = 0
    for block in _blocks(spool, start, end):
        crc = zlib.crc32(block, crc)
    return crc


def _blocks(spool: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    spool.seek(start)
    return (spool.read(min(STRETCH_BYTES, end - at)) for at in range(start, end, STRETCH_BYTES))
