"""Begins, ends, reopens, deletes and restores runs."""

import contextlib
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404
from django.utils import timezone
from rest_framework.exceptions import Throttled

from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments import external
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow import experiments, first_files, first_runs, names, writing
from polyaxon.server.integrations.mlflow.callers import Caller, Run
from polyaxon.server.integrations.mlflow.messages import from_milliseconds, milliseconds
from polyaxon.server.integrations.mlflow.models import ActiveExperiment, FirstRun, MlflowExperiment, Record
from polyaxon.server.integrations.mlflow.runs import ENDINGS, NAME_TAG, PARENT_TAG, STATUSES
from polyaxon.server.integrations.mlflow.writing import Batch
from polyaxon.server.projects.models import Role

SCRIPT_TAG = "mlflow.source.name"
RANK_0_TAG = "polyaxon.isRank0"
"""A job's start-up hook adds it to a new run. It is not stored."""
SECONDS_TO_MOVE = 45
"""The client waits 120 s for an answer, and then fails. After a 429 it asks again."""
MAX_CLOCK_ERROR = timedelta(hours=1)


@dataclass(frozen=True)
class NewRun:
    experiment_id: str
    name: str
    tags: dict[str, str]
    user_id: str | None
    started_at: datetime | None
    is_rank_0: bool | None
    """Whether the calling process is its job's rank 0, if it has said so."""


def create(caller: Caller, new: NewRun) -> Run:
    """Creates a run. The first that each script of a job creates records into the job's own experiment."""
    name = new.name or new.tags.get(NAME_TAG, "")
    if name != (new.tags.get(NAME_TAG) or name):
        raise Refused(f"The run has two names: {name[:100]!a}, and {new.tags[NAME_TAG][:100]!a} in {NAME_TAG}.")
    experiment, parent = experiments.by_id(caller, new.experiment_id), _parent(caller, new.tags.get(PARENT_TAG, ""))
    experiments.require_active(experiment)
    started_at = new.started_at or from_milliseconds(milliseconds(timezone.now()))
    if (own := caller.own_run) and not parent and started_at > own.created_at - MAX_CLOCK_ERROR:
        with transaction.atomic():
            script = new.tags.get(SCRIPT_TAG, "")
            if run := first_runs.claim(caller, script, name, experiment, started_at, new.user_id, new.is_rank_0):
                is_named_otherwise = run.first and run.first.is_named and run.first.name != name  # by another replica
                writing.store(
                    run, caller.replica, Batch(tags=new.tags | {NAME_TAG: "" if is_named_otherwise else name})
                )
        if run:
            with contextlib.suppress(OSError):  # a retry would begin another run, and the next upload moves them too
                first_files.move(own, SECONDS_TO_MOVE)  # those of a quicker rank
            return caller.locate(run.id)
        if not first_files.move(own, SECONDS_TO_MOVE):  # before the next run exists, so that a retry makes no second
            raise Throttled(1, "The artifacts of the script's first run are still being moved.")
    with transaction.atomic():
        run = _begin(caller, parent, experiment, started_at, new.user_id)
        writing.store(run, caller.job_in(run.row), Batch(tags=new.tags | {NAME_TAG: name or names.made_up()}))
    return run


def update(caller: Caller, run: Run, name: str, status: str, ended_at: datetime | None) -> None:
    if status and status not in STATUSES:
        raise Refused(f"A run's status is one of {', '.join(STATUSES)}, not {status[:64]!a}.")
    with writing.changing(run) as (run, record):
        row = Experiment.objects.get(pk=run.row.pk)
        if name:
            writing.store(run, caller.job_in(row), Batch(tags={NAME_TAG: name}))
        if row.traits.is_managed:
            _update_managed(caller, run, record, status, ended_at)
        else:
            _update_external(row, record, status, ended_at)
        record.save(update_fields=["status", "ended_at", "mlflow_experiment"])


def set_deleted(caller: Caller, run_id: str, deleted: bool) -> None:
    """Deletes or restores a run. It is only archived, and without its children, so nothing is lost."""
    run = caller.locate(run_id, "uuid", "attempt", role=Role.MEMBER, or_inherited=False)
    if deleted and run.first and run.is_guest and run.row == caller.own_run:
        first_runs.split_off(run.row, [run.first.pk])  # or the job would go from the lists with it
        run = caller.locate(run.id, role=Role.MEMBER)
    with writing.changing(run, even_if_deleted=True) as (run, record):
        if deleted or record.deleted:
            Experiment.objects.filter(pk=run.row.pk).update(archived=deleted)
            Record.objects.filter(pk=run.row.pk).update(deleted=deleted)


def spare_job(caller: Caller, experiment: MlflowExperiment) -> None:
    """Takes the calling job's experiment out of an MLflow experiment that it is about to delete."""
    if own := caller.own_run:
        inside = FirstRun.objects.filter(experiment=own, child=None, mlflow_experiment=experiment)
        first_runs.split_off(own, inside.order_by("-created_at").values_list("pk", flat=True))


def note_active(caller: Caller, experiment: MlflowExperiment) -> None:
    if caller.own_run:
        ActiveExperiment.objects.update_or_create(experiment=caller.own_run, defaults={"mlflow_experiment": experiment})


def _parent(caller: Caller, run_id: str) -> Experiment | None:
    """Returns the run to nest under. A tag that names none that the caller may write to is only a tag."""
    with contextlib.suppress(Http404, PermissionDenied):
        if (parent := caller.find_run(run_id, role=Role.MEMBER)).traits.has_trials:
            raise Refused(f"Experiment {parent.pk} is a group, whose only children are its trials.")
        return parent
    return None


def _begin(
    caller: Caller, parent: Experiment | None, experiment: MlflowExperiment, started_at: datetime, user_id: str | None
) -> Run:
    home = parent or caller.own_run
    row = external.begin(caller.user, (home or experiment).project.name, parent=home)
    external.set_times(row, started_at=started_at)
    if home and not parent and not home.parent_id:
        Experiment.objects.filter(pk=row.pk).update(top_level=True)
    if parent and parent.project_id != experiment.project_id:  # a child is in its parent's project
        stored = MlflowExperiment.objects.filter(records__experiment=parent).first()
    else:
        stored = experiments.as_stored(experiment)
    Record.objects.create(experiment=row, mlflow_experiment=stored, user_id=user_id)
    return Run(row.uuid.hex, row)


def _update_managed(caller: Caller, run: Run, record: Record, status: str, ended_at: datetime | None) -> None:
    """Keeps what the client says for MLflow's answers. The experiment's own status and times stay the platform's."""
    if status:
        record.status = "" if status == "RUNNING" else status
    record.ended_at = ended_at or record.ended_at
    if run.is_guest:
        FirstRun.objects.filter(pk=run.id).update(status=record.status or "RUNNING", ended_at=record.ended_at)
    elif run.row == caller.own_run:
        if status in ENDINGS:
            first_runs.hand_over(caller)
        if not record.run_id and (active := ActiveExperiment.objects.filter(pk=run.row.pk).first()):
            record.mlflow_experiment = experiments.as_stored(active.mlflow_experiment)


def _update_external(row: Experiment, record: Record, status: str, ended_at: datetime | None) -> None:
    ended_at = ended_at or record.ended_at or row.finished_at
    if status and row.status != ENDINGS.get(status):
        external.reopen(row)
    if status in ENDINGS:
        external.finish(row, ENDINGS[status])
    if row.is_final:
        external.set_times(row, finished_at=ended_at)
    if status:
        record.status = status if status == "SCHEDULED" else ""
    record.ended_at = None if row.is_final else ended_at
