"""Reads metrics' histories."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from django.db.models import F, QuerySet
from django.db.models.functions import Coalesce

from polyaxon.server.core.prepared import prepared
from polyaxon.server.metrics import points
from polyaxon.server.metrics.chunks import SKETCH_RATIO
from polyaxon.server.metrics.models import Chunk, Series
from polyaxon.server.metrics.points import Point


class History(NamedTuple):
    series: Series
    packed: bytes
    xs: Sequence[float] | None = None
    """Each point's value of another metric, or NaN."""

    @property
    def points(self) -> Iterator[Point]:
        return points.unpack(self.packed)


def series_of(outputs_key: str, experiment: int) -> QuerySet[Series]:
    """Returns an experiment's series with those of the runs that it resumes, so that its charts go on from theirs."""
    lineage = Series.objects.filter(experiment__outputs=outputs_key, experiment__lte=experiment)
    sourced = lineage.alias(source_attempt=Coalesce("logged_in_attempt", "attempt"))
    return sourced.order_by("name", Coalesce("logged_by", "experiment"), "source_attempt", "job")


@prepared
def series_named(outputs_key: str, experiment: int, names: list[str]) -> QuerySet[Series]:
    return series_of(outputs_key, experiment).filter(name__in=names)


def histories(wanted: Iterable[Series], most: int | None = None) -> list[History]:
    """Returns the points of each series, downsampled to `most` if that is given."""
    found = list(wanted)
    long = [series.pk for series in found if most and series.count > most * SKETCH_RATIO]
    short = [series.pk for series in found if points.count(bytes(series.tail)) < series.count and series.pk not in long]
    chunks, sizes = defaultdict(list), {series.pk: series.count - points.count(bytes(series.tail)) for series in found}
    for field, keys in (("sketch", long), ("points", short)):
        if not keys:
            continue
        for key, count, packed in _chunks(keys, field=field):
            if sizes[key] > 0:  # or else it was made from the tail that we hold, since we read that
                sizes[key] -= count
                chunks[key].append(packed)
    return [History(series, _cut(b"".join([*chunks[series.pk], series.tail]), most)) for series in found]


def curves(experiments: Collection[int], name: str) -> dict[int, list[float]]:
    """Returns each experiment's values in order of step, from its leading replica. A repeated step counts once."""
    leading = Series.objects.filter(experiment__summaries__name=name, job=F("experiment__summaries__job"))
    by_step: defaultdict[int, dict[int, float]] = defaultdict(dict)
    for history in histories(leading.filter(experiment__in=experiments, name=name, logged_by=None).order_by("attempt")):
        by_step[history.series.experiment_id].update((step, value) for step, value, _ in history.points)
    return {experiment: [values[step] for step in sorted(values)] for experiment, values in by_step.items()}


@prepared
def _chunks(series: list[int], *, field: str) -> QuerySet[Chunk, tuple[int, int, bytes]]:
    return Chunk.objects.filter(series__in=series).order_by("pk").values_list("series", "count", field)


def _cut(packed: bytes, most: int | None) -> bytes:
    if not most or points.count(packed) <= most:
        return packed
    return points.pack(points.downsample(list(points.unpack(packed)), most))
