"""The base of all controllers, which moves a decision function's State between memory and the database."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import Any

from django.db import transaction
from django.utils import timezone

from polyaxon.lifecycle import restarts
from polyaxon.lifecycle.state import JobState, Observation, State
from polyaxon.lifecycle.statuses import FINAL_STATUSES, Condition, DesiredState, Reason, Status
from polyaxon.server.controllers.lease import Lease
from polyaxon.server.core.celery import wake
from polyaxon.server.core.prepared import prepared
from polyaxon.server.experiments import actions
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Build, Dependency, Experiment, Relation
from polyaxon.server.experiments.requests import ACTIVE, request_state
from polyaxon.server.experiments.submission.creation import lock_project

REQUESTS = ("desired_state", "stop_reason", "abandoned", "archived")
DETAILS = ("queue_entry", "overrides")
"""These and the columns above are what others write while a controller holds the lease."""


class Controller(ABC):
    """Advances one experiment while it holds that experiment's lease."""

    def __init__(self, experiment: Experiment, lease: Lease) -> None:
        self.experiment, self.lease = experiment, lease
        status, reason = Status(experiment.status), Reason(experiment.reason)
        condition = Condition(status, reason, experiment.message, experiment.culprit or None)
        is_queued = hasattr(experiment, "queue_entry")
        self.state = State(condition, experiment.attempt, self.load_jobs(), experiment.progress, is_queued)

    @abstractmethod
    def advance(self) -> datetime | None:
        """Takes it as far as it can go now. Returns when to look again, or None if only news can change anything."""

    def load_jobs(self) -> tuple[JobState, ...]:
        return ()

    def store_details(self, state: State) -> None:  # noqa: B027 - only some kinds have any
        """Stores what only its kind has of the new state. The old one is still in `self.state`."""

    def requests(self) -> Observation:
        """Returns what has been asked of it and granted to it, which takes no backend to know."""
        experiment = self.experiment
        return Observation(
            now=timezone.now(),
            desired_state=DesiredState(experiment.desired_state),
            rules=experiment.spec.termination,
            reports={},
            admission=experiment.admission,
            stop_reason=experiment.stop_reason,
            abandoned=experiment.abandoned,
        )

    def refresh_requests(self) -> None:
        stored = self.lease.load()
        for name in REQUESTS:
            setattr(self.experiment, name, getattr(stored, name))
        for name in DETAILS:
            getattr(Experiment, name).related.set_cached_value(self.experiment, getattr(stored, name, None))

    @contextmanager
    def making_a_child(self) -> Iterator[None]:
        """Opens a transaction in which the project is locked, the lease holds, and the latest requests are read."""
        with transaction.atomic():
            lock_project(self.experiment.project)  # first, as a project's deletion does
            self.lease.renew()
            self.refresh_requests()
            yield

    def request_of_children(self, state: DesiredState, after: Collection[DesiredState] = ACTIVE, **changes: Any) -> int:
        """Passes a request on to the unfinished children, whatever their relation. Returns how many took it."""
        count = 0
        for pk in _unfinished_children(self.experiment.pk, list(after)):
            with self.lease.writing():  # one for each, since admission locks the same rows in its own order
                count += request_state(pk, state, after, **changes)
        return count

    def save(self, state: State) -> None:
        """Stores the state if the lease still holds, and reads any request that has come meanwhile."""
        if state != self.state:
            with self.lease.writing() as has_news:
                self._store(self.state, state)
                if has_news:
                    self.refresh_requests()
            self.state = state

    def _store(self, before: State, after: State) -> None:
        experiment, changes = self.experiment, dict[str, Any]()
        if after.attempt != before.attempt:
            changes["attempt"] = after.attempt
        if after.progress != before.progress:
            changes["progress"] = after.progress
        if after.progress.running_since or before.progress.running_since:
            changes["seconds_run"], changes["counting_since"] = restarts.running_time(after, timezone.now())
        for name, value in changes.items():
            setattr(experiment, name, value)
        self.store_details(after)
        if after.condition == before.condition:
            experiment.save(update_fields=list(changes))
            return
        set_condition(experiment, after.condition, also=changes)
        if experiment.parent_id and experiment.relation != Relation.NESTED and after.condition.status.is_at_rest:
            transaction.on_commit(partial(wake, experiment.parent_id))
        if experiment.is_final:
            _announce_end(experiment)
            reason = Condition(Status.STOPPED, Reason.PARENT_ENDED, f"it was still open when #{experiment.pk} ended")
            self.request_of_children(DesiredState.RETIRE, stop_reason=reason)


@prepared
def _unfinished_children(pk: int, desired_states: list[DesiredState]) -> Any:
    children = Experiment.objects.filter(parent=pk, finished_at=None, desired_state__in=desired_states)
    return children.values_list("pk", flat=True)


def _announce_end(ended: Experiment) -> None:
    """Wakes those that wait for it, and stops any automatic build that nothing else waits for."""
    for pk in _dependents(ended):
        transaction.on_commit(partial(wake, pk))
    for need in ended.needs:
        if (
            need.upstream
            and Build.objects.filter(pk=need.upstream.pk, automatic=True)
            and not _dependents(need.upstream)
        ):
            actions.stop(need.upstream)


def _dependents(upstream: Experiment) -> list[int]:
    waiting = Dependency.objects.filter(upstream=upstream.pk).values_list("experiment", "experiment__status")
    return [pk for pk, status in waiting if status not in FINAL_STATUSES]
