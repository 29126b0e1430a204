"""Reads runs' histories, and sends what is new of them. In between they wait on disk, so memory stays flat."""

import base64
import struct
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice, starmap

import numpy as np

from polyaxon.client.importing.sending import Target
from polyaxon.client.importing.source import Complain, Point, Unreadable
from polyaxon.client.transport import Json

PACKED = struct.Struct("<qdd")
FIELDS = [("step", "<i8"), ("value", "<f8"), ("time", "<f8")]
STRETCH_BYTES = 8 * 4096 * PACKED.size
REQUEST_BYTES, MAX_STRETCHES = 1 << 20, 2000
MAX_STEP, MAX_SECONDS = 2**62, 2**37


class Spool:
    """The points of some runs. Closing it also ends a `fill` that another thread is busy with."""

    def __init__(self, complain: Complain) -> None:
        self._complain, self._file = complain, tempfile.TemporaryFile()  # noqa: SIM115 - `close` closes it
        self._places: list[tuple[str, str, int, int]] = []
        self.latest: dict[str, float] = {}
        """The time of each run's last point."""

    def fill(self, histories: Iterable[tuple[str, str, Iterable[Point]]]) -> None:
        for run, name, points in histories:
            start = self._file.tell()
            self._write(run, f"the metric {name} of run {run}", iter(points))
            self._places.append((run, name, start, self._file.tell()))

    def stretches(self, known: dict[str, Json]) -> Iterator[tuple[str, Json]]:
        """Yields what is new. `known` has, for each run and metric, how many points the server has and their CRC."""
        for run, name, start, end in self._places:
            count, crc = known[run].get(name, (0, 0))
            middle = start + count * PACKED.size
            if middle > end or self._checksum(start, middle) != crc:
                middle, count, crc = start, 0, 0  # points have come in between; the server leaves out those it has
            for block in self._blocks(middle, end):
                yield run, {"name": name, "after": [count, crc], "points": base64.b64encode(block).decode()}
                count, crc = count + len(block) // PACKED.size, zlib.crc32(block, crc)

    def close(self) -> None:
        self._file.close()

    def _write(self, run: str, what: str, rest: Iterator[Point]) -> None:
        dropped = 0
        try:
            while block := b"".join(starmap(PACKED.pack, islice(rest, STRETCH_BYTES // PACKED.size))):
                points = np.frombuffer(bytearray(block), FIELDS)
                steps, times = points["step"], points["time"]
                for _ in range(2):  # MLflow takes microseconds and nanoseconds too, as if they were milliseconds
                    times[times >= MAX_SECONDS] /= 1000
                fit = points[(steps > -MAX_STEP) & (steps < MAX_STEP) & (times >= 0) & (times < MAX_SECONDS)]
                dropped += len(points) - len(fit)
                self.latest[run] = float(fit["time"].max(initial=self.latest.get(run, 0)))
                self._file.write(fit.tobytes())
        except (Unreadable, struct.error, TypeError) as error:
            self._complain(what, error)
        if dropped:
            self._complain(what, f"{dropped:,} points have a step or time out of range")

    def _checksum(self, start: int, end: int) -> int:
        crc = 0
        for block in self._blocks(start, end):
            crc = zlib.crc32(block, crc)
        return crc

    def _blocks(self, start: int, end: int) -> Iterator[bytes]:
        self._file.seek(start)
        return (self._file.read(min(STRETCH_BYTES, end - at)) for at in range(start, end, STRETCH_BYTES))


def send(target: Target, stretches: Iterable[tuple[str, Json]], complain: Complain) -> Iterator[int]:
    """Yields how many points each request has added. A run that is refused gets no more, which would leave a gap."""
    refused = set[str]()
    for request in _requests(stretches):
        if records := [{"id": run, "stretches": [*of.values()]} for run, of in request.items() if run not in refused]:
            for record, answer in zip(records, target.records("histories", records), strict=True):
                if "error" in answer:
                    refused.add(str(record["id"]))
                    complain(f"the metrics of run {record['id']}", answer["error"])
                yield answer.get("points", 0)


def _requests(stretches: Iterable[tuple[str, Json]]) -> Iterator[dict[str, dict[str, Json]]]:
    """Yields the stretches by run and name."""
    request, size = dict[str, dict[str, Json]](), 0
    for run, stretch in stretches:
        if size >= REQUEST_BYTES or stretch["name"] in request.get(run, ()):
            yield request
            request, size = {}, 0
        request.setdefault(run, {})[stretch["name"]] = stretch
        size += max(len(stretch["points"]), REQUEST_BYTES // MAX_STRETCHES)
    yield request
