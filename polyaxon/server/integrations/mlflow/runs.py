"""Which experiment a new run is, and what its end means."""

from django.db import transaction

from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments import external
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow import projects, writing
from polyaxon.server.integrations.mlflow.callers import Caller
from polyaxon.server.integrations.mlflow.models import Handover
from polyaxon.server.integrations.mlflow.writing import NAME_TAG, PARENT_TAG, Batch

SCRIPT_TAG = "mlflow.source.name"
ENDINGS = {"FINISHED": "succeeded", "FAILED": "failed", "KILLED": "stopped"}
STATUSES = ["RUNNING", "SCHEDULED", *ENDINGS]


@transaction.atomic
def create(caller: Caller, experiment_id: str, name: str, tags: dict[str, str]) -> Experiment:
    """The first run that each script of a job creates is the job's own experiment."""
    parent = caller.find_run(tags[PARENT_TAG]) if tags.get(PARENT_TAG) else None
    if parent and parent.traits.has_trials:
        raise Refused(f"Experiment {parent.pk} is a group, whose only children are its trials.")
    if caller.holder and not parent and _hand_over(caller.holder, caller.replica, tags.get(SCRIPT_TAG)):
        run = caller.holder
    else:
        parent = parent or caller.holder
        project = parent.project if parent else projects.by_id(caller, experiment_id)
        run = external.begin(caller.user, project.name, parent=parent)
    writing.store(run, caller.job_in(run), Batch(tags=tags | _naming(name)))
    return run


def update(caller: Caller, run: Experiment, name: str, status: str) -> None:
    if status and status not in STATUSES:
        raise Refused(f"A run's status is one of {', '.join(STATUSES)}, not {status[:64]!a}.")
    if status in ENDINGS and run == caller.holder:
        _hand_over(run, caller.replica)
    writing.store(run, caller.job_in(run), Batch(tags=_naming(name), ending=ENDINGS.get(status, "")))


def _hand_over(run: Experiment, replica: str, script: str | None = None) -> bool:
    """Says whether this is the replica's first time, or its script's, as in `python train.py && python test.py`.

    A replica that starts again is another Job, so it gets the run anew.
    """
    if not (job := run.jobs.all().named(replica).filter(attempt=run.attempt).last()):
        return False
    handover, is_first = Handover.objects.get_or_create(job=job, defaults={"scripts": [script] if script else None})
    if script and handover.scripts and script not in handover.scripts:
        Handover.objects.filter(job=job).update(scripts=[*handover.scripts, script])
        return True
    return is_first


def _naming(name: str) -> dict[str, str]:
    return {NAME_TAG: name} if name else {}
