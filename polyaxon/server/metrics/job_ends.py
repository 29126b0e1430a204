"""Settles what a job has logged, once it has ended and before that end is stored."""

from collections.abc import Mapping

from django.db import transaction
from django.db.models import QuerySet

from polyaxon.backends.base import Attempt
from polyaxon.lifecycle.statuses import Status
from polyaxon.server.core.prepared import prepared, save_fields
from polyaxon.server.experiments import external
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics import aliases, recording, sources, wandb_runs
from polyaxon.server.metrics.models import Series


def settle(attempt: Attempt, ended: Mapping[str, Status]) -> None:
    """Joins the metrics that came under two names, and ends W&B's runs that were left open. It may be repeated."""
    if logged := [(job, name) for job, name in _from_loggers(*attempt) if job in ended]:
        with transaction.atomic():
            if experiment := recording.locked(attempt.experiment).first():
                before = dict(experiment.metrics)
                for job in dict(logged):
                    aliases.join_ended(experiment, job, attempt.number, [name for its, name in logged if its == job])
                if experiment.metrics != before:
                    save_fields(experiment, "metrics")
    for pk, job in wandb_runs.unfinished(attempt.experiment):
        with transaction.atomic():
            if job in ended and pk and recording.locked(pk).first():
                status = ended[job] if ended[job] in external.REASONS else Status.STOPPED
                external.finish(Experiment.objects.get(pk=pk), status, f"it ended with {job} of #{attempt.experiment}")


@prepared
def _from_loggers(experiment: int, attempt: int) -> QuerySet[Series, tuple[str, str]]:
    found = Series.objects.filter(experiment=experiment, attempt=attempt, sources__gte=sources.WANDB)
    return found.values_list("job", "name")
