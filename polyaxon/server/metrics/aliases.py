"""Finds a metric that arrives under two names, as `loss` through MLflow and `train/loss` in an event file.

Like names only make two series candidates. They become one, under the more direct source's name, if their points agree,
and two again if they differ later.
"""

import operator
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache, reduce

from django.db.models import F, QuerySet

from polyaxon.backends.base import Attempt
from polyaxon.server.core.prepared import prepared
from polyaxon.server.experiments.history import record_warning
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics import chunks, sources, writing
from polyaxon.server.metrics.chunks import Sourced
from polyaxon.server.metrics.merging import Overlap
from polyaxon.server.metrics.models import Alias, Series, Summary
from polyaxon.spec.messages import listing

MIN_AGREEING = 3
"""How many different values must agree while a job runs. Two accuracies may well be equal once or twice."""
ALWAYS_COMPARED = 64
PLACES = {"train", "training", "epoch"}
SYNONYMS = dict.fromkeys(("valid", "validation", "eval", "evaluation"), "val")


def of(experiment: int, job: str, source: int) -> dict[str, str]:
    """Returns, for each of a source's names that has been found to be an alias, the name that it is stored under."""
    return {name: stored_as for name, stored_as, users in _aliases(experiment, job) if users & source}


def join_growing(experiment: Experiment, job: str, attempt: int, added: Mapping[str, Collection[object]]) -> None:
    """Looks at the series that have got points: while they are short, and then each time that they have doubled."""
    if alike := _alike(experiment, added):
        found = _series(experiment, job, attempt, alike)
        due = [name for name in alike.keys() & found.keys() if _is_due(found[name].count, len(added[name]))]
        _join_all(experiment, found, {name: alike[name] for name in due}, is_whole=False)


def join_ended(experiment: Experiment, job: str, attempt: int, names: Collection[str]) -> None:
    """Looks at an ended job's series. One whose every point has a twin says nothing of its own, however short."""
    if alike := _alike(experiment, names):
        _join_all(experiment, _series(experiment, job, attempt, alike), alike, is_whole=True)


def split(experiment: Experiment, joined: Series) -> None:
    """Gives each name that was joined into a series its own points back, since the series' sources now differ."""
    known = Alias.objects.filter(experiment=experiment, job=joined.job, stored_as=joined.name)
    if not (users := dict(known.values_list("name", "sources"))):
        return
    known.delete()
    users[joined.name] = ~reduce(operator.or_, users.values())
    parts, place = list(map(chunks.pack, _parts(joined))), {"job": joined.job, "attempt": joined.attempt}
    _remove(experiment, joined)
    for name, own in users.items():
        for part in parts:
            kept = own | sources.COUNTED
            if found := [(p, bits & kept) for p, bits in chunks.unpack(*part) if not sources.are_apart(bits, own)]:
                series, _ = experiment.series.get_or_create(
                    name=name, **place, defaults={"next_step": joined.next_step}
                )
                writing.add_sourced(experiment, series, found)


@prepared
def _aliases(experiment: int, job: str) -> QuerySet[Alias, tuple[str, str, int]]:
    return Alias.objects.filter(experiment=experiment, job=job).values_list("name", "stored_as", "sources")


def _is_due(count: int, added: int) -> bool:
    return count < ALWAYS_COMPARED or count.bit_length() > (count - added).bit_length()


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


def _join_all(
    experiment: Experiment, found: dict[str, Series], alike: Mapping[str, list[str]], *, is_whole: bool
) -> None:
    joined = []
    for name in sorted(alike.keys() & found.keys()):
        copy, others = found[name], filter(None, map(found.get, alike[name]))
        target = next((other for other in others if _may_take(other, copy) and _agree(copy, other, is_whole)), None)
        if target and name not in _watched(experiment):
            _join(experiment, found.pop(name), target)
            joined.append(f"{name} as {target.name}")
    if joined:
        record_warning(Attempt(experiment.pk, copy.attempt), f"{copy.job}: copies are stored once: {listing(joined)}")


def _may_take(target: Series, copy: Series) -> bool:
    is_more_direct = 0 < sources.most_direct(target.sources) < sources.most_direct(copy.sources)
    return is_more_direct and sources.are_apart(target.sources, copy.sources) and not copy.sources & sources.NAMED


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
    known = Alias.objects.filter(experiment=experiment, job=copy.job)
    users = copy.sources & ~sources.COUNTED
    for further in known.filter(stored_as=copy.name):
        users &= ~further.sources
    known.filter(stored_as=copy.name).update(stored_as=target.name)
    if not known.filter(name=copy.name, stored_as=target.name).update(sources=F("sources").bitor(users)):
        fields = {"stored_as": target.name, "sources": users}
        Alias.objects.update_or_create(fields, experiment=experiment, job=copy.job, name=copy.name)
    _remove(experiment, copy)


def _remove(experiment: Experiment, series: Series) -> None:
    series.delete()
    summary = Summary.objects.filter(experiment=experiment, name=series.name)
    if experiment.series.filter(name=series.name).exists():
        summary.filter(job=series.job, attempt=series.attempt).update(attempt=0)  # so any next point is the latest
    else:
        summary.delete()
        del experiment.metrics[series.name]


def _parts(series: Series) -> Iterator[list[Sourced]]:
    tail = chunks.in_tail(series)
    for pk in list(series.chunks.order_by("pk").values_list("pk", flat=True)) if series.count > len(tail) else ():
        yield chunks.in_chunk(series.chunks.get(pk=pk))
    if tail:
        yield tail
