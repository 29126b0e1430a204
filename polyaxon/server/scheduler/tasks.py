from datetime import UTC, datetime

from polyaxon.server.celery import ADMIT, RECONCILE, app
from polyaxon.server.operations.logs import concerning
from polyaxon.server.operations.timing import Stopwatch
from polyaxon.server.scheduler import admission, reconciler, reminders
from polyaxon.server.scheduler.rounds import Rounds

stopwatch = Stopwatch()
rounds = Rounds(admission.admit_waiting)


@app.task(name=RECONCILE)
def reconcile(experiment: int, due_at: datetime | None = None) -> None:
    if due_at and not reminders.is_due(experiment, due_at):
        return
    with concerning(experiment), stopwatch.timing():
        reconciler.reconcile(experiment)


@app.task(name=ADMIT)
def admit(asked_at: float) -> None:
    rounds.ask(datetime.fromtimestamp(asked_at, UTC))
