"""Makes up for lost news of running jobs, with one call to the backend however many there are."""

from django.db.models import F

from polyaxon.backends.base import Attempt, Rejected, Unavailable, incarnation
from polyaxon.lifecycle.statuses import FINAL_STATUSES, STEADY, Reason, Status
from polyaxon.server.experiments.backends import backend_named
from polyaxon.server.experiments.models import Experiment, Job, Stage
from polyaxon.server.experiments.requests import request_reconcile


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
