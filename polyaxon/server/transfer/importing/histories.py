"""Stores the points of imported runs, each once."""

import base64
import binascii
import zlib
from collections.abc import Iterator

from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.experiments import external
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow.histories import FIELDS
from polyaxon.server.metrics import points
from polyaxon.server.metrics.logged_data import LARGEST_STEP, LATEST_TIME, Logged
from polyaxon.server.metrics.models import Chunk
from polyaxon.server.metrics.recording import MAX_METRICS
from polyaxon.server.metrics.writing import add_points
from polyaxon.server.transfer.importing.changes import Answer, Import
from polyaxon.server.transfer.importing.records import History, Stretch
from polyaxon.server.transfer.models import ImportedRun

LOADED = ("uuid", "kind", "backend", "attempt", "metrics", "outputs")
SIZE = points.PACKED.size


class Batch:
    def __init__(self, work: Import, ids: list[str]) -> None:
        rows = work.runs.select_for_update(no_key=True, of=["self"]).filter(uuid__in=ids).order_by("pk").only(*LOADED)
        self._rows = {row.uuid.hex: row for row in rows}
        self._imports = ImportedRun.objects.only("points").in_bulk([row.pk for row in rows])

    def store(self, given: History) -> Answer:
        """Adds the points. They are compared with the stored ones only if those are not just the source's earlier ones.

        That is so for a repeated request, after the source has got points in between, or some were logged here.
        """
        if not (row := self._rows.get(given.id)):
            raise Conflict("The run has been deleted or moved meanwhile.")
        known, metrics = dict(self._imports[row.pk].points), dict[str, list[Logged]]()
        names = {stretch.name for stretch in given.stretches}
        if len(names) < len(given.stretches) or len(names.union(row.metrics)) > MAX_METRICS:
            raise Refused(f"A run has at most {MAX_METRICS:,} metrics, each with one stretch in a request.")
        series = row.series.filter(job=external.JOB, attempt=row.attempt, name__in=names)
        counts = dict(series.values_list("name", "count")) if row.metrics else {}
        for stretch in given.stretches:
            packed, (count, crc) = _checked(stretch), stretch.after
            follows = known.get(stretch.name, [0, 0]) == [count, crc] and counts.get(stretch.name, 0) == count
            known[stretch.name] = [count + points.count(packed), zlib.crc32(packed, crc)]
            if new := packed if follows else _without_stored(row, stretch.name, packed):
                metrics[stretch.name] = list(points.unpack(new))
        if metrics:
            add_points(row, external.JOB, row.attempt, metrics)
            Experiment.objects.filter(pk=row.pk).update(metrics=row.metrics)
        ImportedRun.objects.filter(pk=row.pk).update(points=known)
        self._imports[row.pk].points = known
        return {"points": sum(map(len, metrics.values()))}

    def finish(self) -> None:
        pass


def _checked(stretch: Stretch) -> bytes:
    import numpy as np

    try:
        found = np.frombuffer(packed := base64.b64decode(stretch.points, validate=True), FIELDS)
    except (binascii.Error, ValueError):
        raise Refused(f"The points of {stretch.name!a} are not packed as they must be.") from None
    steps, times = found["step"], found["time"]
    if not ((steps > -LARGEST_STEP) & (steps < LARGEST_STEP) & (times >= 0) & (times < LATEST_TIME)).all():
        raise Refused(f"The metric {stretch.name!a} has a step or a time that is out of range.")
    return packed


def _without_stored(row: Experiment, name: str, packed: bytes) -> bytes:
    """Leaves out the points that the run has. It holds one stored chunk at a time, however long the series is."""
    import numpy as np

    new, times = dict.fromkeys(_split(packed)), np.frombuffer(packed, FIELDS)["time"]
    earliest, latest = times.min(initial=LATEST_TIME), times.max(initial=0)
    for part in _stored(row, name):
        stored = np.frombuffer(part, FIELDS)
        for point in _split(stored[(stored["time"] >= earliest) & (stored["time"] <= latest)].tobytes()):
            new.pop(point, None)
    return b"".join(new)


def _stored(row: Experiment, name: str) -> Iterator[bytes]:
    series = row.series.filter(name=name)
    yield from map(bytes, series.values_list("tail", flat=True))
    yield from map(bytes, Chunk.objects.filter(series__in=series).values_list("points", flat=True).iterator(50))


def _split(packed: bytes) -> Iterator[bytes]:
    return (packed[start : start + SIZE] for start in range(0, len(packed), SIZE))
