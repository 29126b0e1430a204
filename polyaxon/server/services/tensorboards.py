"""The runs that a TensorBoard shows."""

import re

from django.db.models import Exists, OuterRef, QuerySet, Subquery

from polyaxon.lifecycle.statuses import FINAL_STATUSES, Reason
from polyaxon.server.experiments.dependencies import is_stock_tensorboard, readable_by
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.models.experiment import having
from polyaxon.server.experiments.requests import retire
from polyaxon.server.services.access import views_closed_to

MAX_LABEL_LENGTH = 100


def shown_by(tensorboard: Experiment) -> QuerySet[Experiment]:
    """Returns the runs that it shows. `is_written` and `last_end` cover all the runs that share their outputs."""
    sharers = Experiment.objects.filter(outputs=OuterRef("outputs"))
    runs = readable_by(tensorboard).exclude(pk=tensorboard.pk).exclude(having("has_trials")).select_related("parent")
    return runs.only("name", "params", "parent__name").annotate(
        is_written=Exists(sharers.exclude(status__in=FINAL_STATUSES)),
        last_end=Subquery(sharers.exclude(finished_at=None).order_by("-finished_at").values("finished_at")[:1]),
    )


def stop_if_access_lost(tensorboard: Experiment) -> None:
    """Stops a TensorBoard whose user may no longer read its runs, so that it does not show them as empty."""
    user = tensorboard.user
    if not is_stock_tensorboard(tensorboard) and views_closed_to(user).filter(experiment=tensorboard).exists():
        why = f"it runs with the image, code or settings of {user}, who may no longer read its runs"
        retire(tensorboard.pk, Reason.STOP_REQUESTED, f"stopped because {why}")


def folder_of(run: Experiment) -> str:
    """Returns a run's name in TensorBoard: `7-baseline`, or for a trial `5-sweep/6-lr=0.1`."""
    if not run.parent:
        return _label(run.pk, run.name)
    params = ",".join(f"{name}={value}" for name, value in run.params.items())
    return f"{_label(run.parent.pk, run.parent.name)}/{_label(run.pk, params or run.name)}"


def _label(pk: int, words: str) -> str:
    return f"{pk}-{re.sub(r'[^A-Za-z0-9.,=+-]+', '_', words)}"[:MAX_LABEL_LENGTH] if words else str(pk)
