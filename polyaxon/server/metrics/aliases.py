"""Finds a metric that arrives under two names, as `loss` through MLflow and `train/loss` in an event file.

Like names only make two series candidates. They become one, under the more direct source's name, if their points agree.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache

from django.db.models import QuerySet

from polyaxon.server.core.prepared import prepared
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics import chunks, sources, writing
from polyaxon.server.metrics.chunks import Sourced
from polyaxon.server.metrics.merging import Overlap
from polyaxon.server.metrics.models import Alias, Series, Summary

MIN_AGREEING = 3
"""How many different values must agree while a job runs. Two accuracies may well be equal once or twice."""
ALWAYS_COMPARED = 64
PLACES = {"train", "training", "epoch"}
SYNONYMS = dict.fromkeys(("valid", "validation", "eval", "evaluation"), "val")


def of(experiment: int, job: str) -> dict[str, str]:
    """Returns, for each name that has been found to be an alias, the name that its points are stored under."""
    return dict(_aliases(experiment, job))


def join_growing(experiment: Experiment, job: str, attempt: int, added: Mapping[str, Collection[object]]) -> None:
    """Looks at the series that have got points: while they are short, and then each time that they have doubled."""
    if alike := _alike(experiment, added):
        found = _series(experiment, job, attempt, alike)
        for name in alike.keys() & found.keys():
            count = found[name].count
            if count < ALWAYS_COMPARED or count.bit_length() > (count - len(added[name])).bit_length():
                _join_first(experiment, found, name, alike[name], is_whole=False)


def join_ended(experiment: Experiment, job: str, attempt: int, names: Collection[str]) -> None:
    """Looks at an ended job's series. One whose every point has a twin says nothing of its own, however short."""
    if alike := _alike(experiment, names):
        found = _series(experiment, job, attempt, alike)
        for name in sorted(alike.keys() & found.keys()):
            _join_first(experiment, found, name, alike[name], is_whole=True)


@prepared
def _aliases(experiment: int, job: str) -> QuerySet[Alias, tuple[str, str]]:
    return Alias.objects.filter(experiment=experiment, job=job).values_list("name", "stored_as")


def _alike(experiment: Experiment, names: Collection[str]) -> dict[str, list[str]]:
    by_words = defaultdict(list)
    for name in experiment.metrics:
        by_words[_words(name)].append(name)
    return {name: others for name in names if (others := sorted(set(by_words[_words(name)]) - {name}))}


@lru_cache(50_000)
def _words(name: str) -> tuple[str, ...]:
    """Returns what is left of a name without the loggers' habits, so `validation/epoch_loss` is like `val_loss`."""
    words = [SYNONYMS.get(word, word) for word in re.split(r"[\W_]+", name.lower()) if word]
    return tuple(sorted(word for word in words if word not in PLACES)) or tuple(words[-1:])


def _series(experiment: Experiment, job: str, attempt: int, alike: Mapping[str, list[str]]) -> dict[str, Series]:
    names = {name for key, others in alike.items() for name in (key, *others)}
    return {series.name: series for series in experiment.series.filter(job=job, attempt=attempt, name__in=names)}


def _join_first(
    experiment: Experiment, found: dict[str, Series], name: str, others: list[str], *, is_whole: bool
) -> None:
    copy = found[name]
    for target in filter(None, map(found.get, others)) if not copy.sources & sources.NAMED else ():
        is_more_direct = 0 < sources.most_direct(target.sources) < sources.most_direct(copy.sources)
        if is_more_direct and sources.are_apart(target.sources, copy.sources) and _agree(copy, target, is_whole):
            if name not in _watched(experiment):
                _join(experiment, found.pop(name), target)
            return


def _agree(copy: Series, target: Series, is_whole: bool) -> bool:
    values: set[str] = set()
    is_covered = is_whole
    for part in _parts(copy):
        overlap = Overlap(target, part)
        if overlap.has_conflict:
            return False
        values.update(repr(part[at][0][1]) for at in overlap.twins)
        is_covered &= not overlap.single
    return is_covered or len(values) >= MIN_AGREEING


def _watched(experiment: Experiment) -> set[str]:
    """Returns the names that a trial's sweep goes by, which must stay."""
    search = experiment.parent.operation.search if experiment.parent else None
    if not search or not search.objective:
        return set()
    return {search.objective.name, *(rule.metric for rule in search.early_stopping)}


def _join(experiment: Experiment, copy: Series, target: Series) -> None:
    for part in _parts(copy):
        writing.add_sourced(experiment, target, part)
    Alias.objects.update_or_create(
        experiment=experiment, job=copy.job, name=copy.name, defaults={"stored_as": target.name}
    )
    copy.delete()
    if not experiment.series.filter(name=copy.name).exists():
        Summary.objects.filter(experiment=experiment, name=copy.name).delete()
        del experiment.metrics[copy.name]


def _parts(series: Series) -> Iterator[list[Sourced]]:
    tail = chunks.in_tail(series)
    for pk in list(series.chunks.order_by("pk").values_list("pk", flat=True)) if series.count > len(tail) else ():
        yield chunks.in_chunk(series.chunks.get(pk=pk))
    if tail:
        yield tail
