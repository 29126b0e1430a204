"""Removes the rows and files of experiments that have been torn down."""

from django.db.models import Q
from django.utils import timezone

from polyaxon.lifecycle.statuses import FINAL_STATUSES, DesiredState
from polyaxon.server.artifacts import outputs
from polyaxon.server.experiments import submitter_env, survivors
from polyaxon.server.experiments.backends import local_backend
from polyaxon.server.experiments.deletion_scope import DeletionScope
from polyaxon.server.experiments.models import Experiment, storage
from polyaxon.server.projects.models import Project


def purge_if_settled(pk: int) -> bool:
    """Says whether the experiment is gone. The row goes last, so that a purge that is cut short is done again."""
    experiment = Experiment.objects.filter(pk=pk).first()
    if not experiment:
        return True
    if not experiment.is_deleting or not experiment.is_final or experiment.progress.get("on_backend"):
        return False
    if not _purge_children(experiment):
        return False
    survivors.pass_on_curves(experiment)
    storage().remove_logs(pk)
    local_backend().remove_set_aside(pk)
    for key in filter(None, [experiment.outputs_key, experiment.outputs_seed]):
        outputs.remove_if_unused(experiment.outputs._replace(key=key))
    # A group may have waited for this, or name it as its best.
    groups = Experiment.objects.filter(Q(pk=experiment.group_id) | Q(pk__in=experiment.proposed_as.values("group")))
    told = list(groups.values_list("pk", flat=True))
    experiment.delete()
    submitter_env.forget_if_unused(experiment.submitter_env_key)
    Experiment.objects.filter(pk__in=told).update(due_at=timezone.now())
    drop_project_if_empty(experiment.project_id)
    return True


def remove_own_files(experiment: Experiment) -> None:
    """Those of a finished experiment that no other has a share in. It does not need to write to the database."""
    if not experiment.is_final:
        return
    ended = DeletionScope.of([experiment.pk]).rows.filter(status__in=FINAL_STATUSES)
    others = Experiment.objects.exclude(pk__in=ended)
    for run in ended:
        storage().remove_logs(run.pk)
        if not others.filter(Q(outputs_key=run.outputs_key) | Q(outputs_seed=run.outputs_key)).exists():
            outputs.remove_files(run.outputs)


def drop_project_if_empty(pk: int) -> bool:
    Project.objects.filter(pk=pk, deleting=True, experiments=None).delete()
    return not Project.objects.filter(pk=pk).exists()


def _purge_children(parent: Experiment) -> bool:
    """Says whether all are gone. A group that resumes this one keeps the trials that it goes on from."""
    survivors.pass_on_trials(parent)
    parent.trials.exclude(wish=DesiredState.DELETE).update(wish=DesiredState.DELETE, due_at=timezone.now())
    return not [pk for pk in parent.trials.values_list("pk", flat=True) if not purge_if_settled(pk)]
