"""Removes the logs and outputs that have outlived their retention. Records, metrics and versions of models stay.

An expiry is stored first and its files are removed afterwards, so no reader sees a part of them, and a round that is
cut off goes on in the next.
"""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, repeat, zip_longest

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from polyaxon.lifecycle.statuses import FINAL_STATUSES, Reason
from polyaxon.server.artifacts import outputs
from polyaxon.server.core.errors import retry_when_full
from polyaxon.server.experiments.models import (
    Dependency,
    Experiment,
    HistoryEntry,
    Purpose,
    Relation,
    SavedPath,
    storage,
)
from polyaxon.server.experiments.models.experiment import having
from polyaxon.server.experiments.models.files import OutputsFolder
from polyaxon.server.registry import deletion as registry

logger = logging.getLogger(__name__)

ROUND = 120
"""Seconds after which a round begins nothing more."""
AT_ONCE = 500
FIELDS = ("attempt", "status", "parent", "outputs", "logs_expired_at")
RETRY_AFTER = timedelta(minutes=5)


@dataclass(frozen=True)
class Rule:
    part: str
    seconds: float
    expirable: Callable[[datetime], QuerySet[Experiment]]
    remove: Callable[[Experiment], None]

    @property
    def due(self) -> QuerySet[Experiment]:
        return self.expirable(timezone.now() - timedelta(seconds=self.seconds))


def expire() -> None:
    until = time.monotonic() + ROUND
    _remove_marked(until)
    # In turns, so that a backlog of outputs does not keep the logs from ever expiring.
    for turn in zip_longest(*(zip(repeat(rule), _batches(rule.due, until)) for rule in _rules())):
        for rule, batch in filter(None, turn):
            reachable = [each for each in batch if rule.part == "logs" or outputs.is_in_sight(each.outputs)]
            retry_when_full(partial(_mark, rule, reachable), partial(_remove_unmarked, rule, reachable))
            _remove_marked(until)


def _rules() -> Iterator[Rule]:
    if settings.OUTPUTS_RETENTION:
        yield Rule("outputs", settings.OUTPUTS_RETENTION, _with_old_outputs, _remove_outputs)
    if settings.LOG_RETENTION:
        yield Rule("logs", settings.LOG_RETENTION, _with_old_logs, _remove_logs)


def _with_old_logs(cutoff: datetime) -> QuerySet[Experiment]:
    kept = Experiment.objects.filter(_is_kept(cutoff))
    holders = _holding_children(kept)
    return (
        Experiment.objects.filter(having("has_jobs"), logs_expired_at=None, finished_at__lte=cutoff)
        .exclude(Exists(kept.filter(pk=OuterRef("pk"))))
        .exclude(Exists(holders.filter(outputs=OuterRef("parent__outputs"))))
    )


def _with_old_outputs(cutoff: datetime) -> QuerySet[Experiment]:
    """Returns the runs whose outputs may expire. Runs and groups that share outputs lose them together."""
    reading = Dependency.objects.exclude(purpose=Purpose.IMAGE).exclude(experiment__status__in=FINAL_STATUSES)
    needed = Experiment.objects.filter(_is_kept(cutoff) | Exists(reading.filter(upstream=OuterRef("pk"))))
    is_reachable = Q(outputs__volume__isnull=True) | Q(outputs__volume__has_key="folder")
    holders = _holding_children(needed)
    in_a_needed_group = Experiment.objects.filter(Exists(holders.filter(outputs=OuterRef("parent__outputs"))))
    return (
        Experiment.objects.filter(is_reachable, outputs__expired_at=None, finished_at__lte=cutoff)
        .exclude(having("is_personal"))
        .exclude(Exists(needed.filter(outputs=OuterRef("outputs"))))
        .exclude(Exists(in_a_needed_group.filter(outputs=OuterRef("outputs"))))
        .exclude(outputs__in=needed.exclude(outputs_seed=None).values("outputs_seed"))
    )


def _holding_children(kept: QuerySet[Experiment]) -> QuerySet[Experiment]:
    """Returns those whose children stay with them: all but schedules, and the steps of pipelines at any depth."""
    inner, parents = list[int](), kept.filter(having("has_steps")).values("outputs")
    steps = Experiment.objects.filter(relation=Relation.STEP)
    while found := list(
        steps.filter(parent__outputs__in=parents, children__isnull=False)
        .exclude(pk__in=inner)
        .values_list("pk", flat=True)
        .distinct()
    ):
        inner, parents = inner + found, Experiment.objects.filter(pk__in=found).values("outputs")
    return kept.exclude(having("has_firings")) | Experiment.objects.filter(pk__in=inner)


def _is_kept(cutoff: datetime) -> Q:
    bookmarks = Experiment.bookmarked_by.through.objects.filter(experiment=OuterRef("pk"))
    is_recent = Q(finished_at__gt=cutoff) | Q(imported__received_at__gt=cutoff)
    is_recent |= ~having("is_managed") & Q(created_at__gt=cutoff)  # its client may give any end
    return ~Q(status__in=FINAL_STATUSES) | is_recent | Q(Exists(bookmarks))


def _batches(experiments: QuerySet[Experiment], until: float) -> Iterator[list[Experiment]]:
    """Yields the experiments in batches, oldest first. No query stays open while the rows change."""
    rows, last = experiments.select_related("outputs").only(*FIELDS).order_by("pk"), 0
    while time.monotonic() < until and (batch := list(rows.filter(pk__gt=last)[:AT_ONCE])):
        yield batch
        last = batch[-1].pk


@transaction.atomic
def _mark(rule: Rule, batch: list[Experiment]) -> None:
    expired, now = _locked_if_due(rule, batch), timezone.now()
    rows = Experiment.objects.filter(pk__in=[each.pk for each in expired])
    rows.update(removal_due_at=now, **{"logs_expired_at": now} if rule.part == "logs" else {})
    if rule.part == "outputs":
        OutputsFolder.objects.filter(pk__in=[each.outputs_id for each in expired]).update(expired_at=now)
    message = f"its {rule.part} expired, {_in_words(rule.seconds)} or more after its end"
    HistoryEntry.objects.bulk_create(
        HistoryEntry(experiment=each, attempt=each.attempt, status=each.status, reason=Reason.EXPIRED, message=message)
        for each in expired
    )


@transaction.atomic
def _remove_unmarked(rule: Rule, batch: list[Experiment]) -> None:
    for experiment in _locked_if_due(rule, batch):
        with contextlib.suppress(OSError):  # it is tried again once it is marked
            rule.remove(experiment)


def _locked_if_due(rule: Rule, batch: list[Experiment]) -> list[Experiment]:
    """Locks the batch and all that share its files, and returns those still due. A resume or bookmark must wait."""
    field = "pk" if rule.part == "logs" else "outputs_id"
    same = Q(**{f"{field}__in": [getattr(each, field) for each in batch]})
    groups = Q(pk__in={each.parent_id for each in batch if each.parent_id})
    list(Experiment.objects.select_for_update().filter(same | groups).order_by("pk").values("pk"))
    return list(rule.due.filter(same).only(*FIELDS))


def _remove_marked(until: float) -> None:
    for experiment in chain.from_iterable(
        _batches(Experiment.objects.filter(removal_due_at__lte=timezone.now()), until)
    ):
        if time.monotonic() < until:
            _remove_expired(experiment)


def _remove_expired(experiment: Experiment) -> None:
    due_at = None
    try:
        if experiment.logs_expired_at:
            _remove_logs(experiment)
        if experiment.outputs.expired_at:
            _remove_outputs(experiment)
            registry.expire(experiment.outputs)
            registry.clear_inbox(experiment)
            SavedPath.objects.filter(outputs_key=experiment.outputs_id).delete()
    except ConnectionError:  # the bucket is away for the others too
        raise
    except (OSError, outputs.OutOfSight) as error:
        logger.warning("Could not remove what has expired of %s; trying again later: %s", experiment, error)
        due_at = timezone.now() + RETRY_AFTER
    Experiment.objects.filter(pk=experiment.pk).update(removal_due_at=due_at)


def _remove_logs(experiment: Experiment) -> None:
    storage().remove_logs(experiment.pk)
    if (folder := storage().logs(experiment.pk)).exists():
        raise OSError(f"{folder} could not be removed")


def _remove_outputs(experiment: Experiment) -> None:
    outputs.remove_files(experiment.outputs)
    if left := next(outputs.store_of(experiment.outputs).entries(), None):
        raise OSError(f"the output {left.path!a} could not be removed")


def _in_words(seconds: float) -> str:
    count, unit = (seconds / 86400, "day") if seconds % 86400 == 0 else (seconds / 3600, "hour")
    return f"{count:g} {unit}{'s' * (count != 1)}"
