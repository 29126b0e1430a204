"""Lets a job go on with a run whose id it finds in the outputs that it has resumed or copied.

The earlier run stays as it ended. What the job logs under that id is stored as its own.
"""

from uuid import UUID, uuid5

from django.db import transaction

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
        return own
    found = Experiment.objects.filter(uuid=_key(earlier, own))
    if child := found.first():
        return child
    with transaction.atomic():
        recording.locked(own.pk).first()  # since all replicas may come at once
        return found.first() or _begin(earlier, own)


def holders(run: Experiment, own: Experiment) -> list[Experiment]:
    """Returns the runs that have a run's artifacts for this job, which may have gone on with it. The latest is last."""
    if not _is_inherited(run, own):
        return [run]
    if run.relation == Relation.NESTED:
        return [run, *Experiment.objects.filter(uuid=_key(run, own))]
    has_reopened = Record.objects.filter(experiment=own, run_id=None, is_loop=False).exists()  # it began none itself
    return [own if has_reopened else run]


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
