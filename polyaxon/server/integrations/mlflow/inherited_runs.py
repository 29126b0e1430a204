"""Lets a job go on with a run whose id it finds in the outputs that it has resumed or copied.

The earlier run stays as it ended. What the job logs under that id is stored as its own, and the job reads
the parts as one run, since MLflow's client reads a run back when it logs or registers a model.
"""

from uuid import UUID, uuid5

from django.db import transaction
from django.db.models import QuerySet

from polyaxon.server.experiments import external
from polyaxon.server.experiments.environments import launcher_of
from polyaxon.server.experiments.models import Experiment, Relation
from polyaxon.server.integrations.mlflow.models import Record
from polyaxon.server.metrics import recording


def successor(earlier: Experiment, own: Experiment) -> Experiment | None:
    """Returns the run that goes on for an inherited one: the job for a job, and a child for each child."""
    if not _is_inherited(earlier, own):
        return None
    if earlier.relation != Relation.NESTED:
        if not _reopened([own]).exists():
            Record.objects.update_or_create(experiment=own, defaults={"has_reopened": True})
        return own
    found = Experiment.objects.filter(uuid=_key(earlier, own))
    if child := found.first():
        return child
    with transaction.atomic():
        recording.locked(own.pk).first()  # since all replicas may come at once
        return found.first() or _begin(earlier, own)


def parts(run: Experiment, own: Experiment) -> list[Experiment]:
    """Returns a run, and then each that has gone on with it in this job or in one that this job goes on from."""
    if not _is_inherited(run, own):
        return [run]
    jobs, first = [own], launcher_of(run).pk
    while own.inherits_outputs and own.origin and own.origin.pk > first:
        jobs.append(own := own.origin)
    if run.relation == Relation.NESTED:
        return [run, *Experiment.objects.filter(uuid__in=[_key(run, job) for job in jobs]).order_by("pk")]
    return [run, *_reopened(jobs).order_by("pk")]


def holders(run: Experiment, own: Experiment) -> list[Experiment]:
    """Returns the parts that have a run's artifacts. A job starts with its origin's, and a child with none."""
    found = parts(run, own)
    return found if run.relation == Relation.NESTED else found[-1:]


def _reopened(jobs: list[Experiment]) -> QuerySet[Experiment]:
    return Experiment.objects.filter(pk__in=[job.pk for job in jobs], mlflow__has_reopened=True)


def _is_inherited(run: Experiment, own: Experiment) -> bool:
    run = launcher_of(run)
    if run.pk == own.pk:
        return False
    while own.outputs_id != run.outputs_id and own.inherits_outputs and own.origin:
        own = own.origin
    return own.outputs_id == run.outputs_id


def _key(earlier: Experiment, own: Experiment) -> UUID:
    return uuid5(own.uuid, earlier.uuid.hex)


def _begin(earlier: Experiment, own: Experiment) -> Experiment:
    child = external.begin(own.user, own.project.name, name=earlier.name, parent=own)
    child.uuid, child.top_level = _key(earlier, own), earlier.top_level and not own.parent_id
    child.save(update_fields=["uuid", "top_level"])
    kept = Record.objects.filter(pk=earlier.pk).first() or Record()
    Record.objects.create(
        experiment=child, mlflow_experiment=kept.mlflow_experiment, name=kept.name, user_id=kept.user_id
    )
    return child
