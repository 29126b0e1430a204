from datetime import UTC, datetime

from polyaxon.server.core.celery import ADMIT, RECONCILE, app
from polyaxon.server.ops.logs import log_context
from polyaxon.server.ops.timing import ReconcileTimer
from polyaxon.server.scheduler import admission, reconciler, requeue
from polyaxon.server.scheduler.admission import AdmissionThrottle

timer = ReconcileTimer()
rounds = AdmissionThrottle(admission.admit_waiting)


@app.task(name=RECONCILE)
def reconcile(experiment: int, due_at: datetime | None = None) -> None:
    if due_at and not requeue.is_due(experiment, due_at):
        return
    with log_context(experiment), timer.timing():
        reconciler.reconcile(experiment)


@app.task(name=ADMIT)
def admit(asked_at: float) -> None:
    rounds.ask(datetime.fromtimestamp(asked_at, UTC))
