"""Makes up for lost messages and lost news: it requeues the experiments that are due, and resyncs those that run."""

from datetime import datetime, timedelta

from django.db.models import F
from django.utils import timezone

from polyaxon.backends.base import Attempt, Rejected, Unavailable, incarnation
from polyaxon.lifecycle.statuses import FINAL_STATUSES, STEADY, Reason, Status
from polyaxon.server.controllers.lease import unleased
from polyaxon.server.core.celery import requeue_experiment
from polyaxon.server.experiments.backends import backend_named
from polyaxon.server.experiments.models import Experiment, Job, Stage
from polyaxon.server.experiments.requests import request_reconcile

AGAIN_AFTER = timedelta(seconds=5)
AT_ONCE = 500


def requeue_due() -> None:
    """Sends the experiments that are due to the workers. That also serves their time limits."""
    now = timezone.now()
    due = unleased(Experiment.objects.filter(due_at__lte=now), now)
    if experiments := list(due.order_by("due_at").values_list("pk", flat=True)[:AT_ONCE]):
        due.filter(pk__in=experiments).update(due_at=now + AGAIN_AFTER)
        for experiment in experiments:
            requeue_experiment(experiment, now + AGAIN_AFTER)


def is_due(experiment: int, noted: datetime) -> bool:
    """Says whether a requeued experiment still needs a look. Such messages pile up behind busy workers."""
    latest = max(noted, timezone.now() + AGAIN_AFTER)  # each further message moves it on, and our clock may lag
    return Experiment.objects.filter(pk=experiment, due_at__lte=latest).exists()


def resync_running() -> None:
    """Makes each running workload due whose jobs the backend does not show as running. It has no timer otherwise."""
    steady = Experiment.objects.filter(queue_entry__stage=Stage.ADMITTED, status=Status.RUNNING, reason=Reason.STARTED)
    for backend in set(steady.values_list("backend", flat=True).distinct()):
        present = _steady_jobs(backend)
        jobs = Job.objects.filter(experiment__in=steady.filter(backend=backend), attempt=F("experiment__attempt"))
        live = jobs.exclude(status__in=FINAL_STATUSES)
        rows = live.values_list("experiment", "attempt", "role", "index", "restart", "status", "reason")
        in_doubt = {
            pk
            for pk, attempt, role, index, restart, *stored in rows
            if tuple(stored) != STEADY or (Attempt(pk, attempt), incarnation(f"{role}-{index}", restart)) not in present
        }
        request_reconcile(Experiment.objects.filter(pk__in=in_doubt))


def _steady_jobs(backend: str) -> set[tuple[Attempt, str]]:
    try:
        return backend_named(backend).steady_jobs()
    except (Unavailable, Rejected):  # the reconciler then says so on each
        return set()
