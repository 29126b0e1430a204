"""Removes the rows and files of experiments that have been torn down."""

from django.db import transaction

from polyaxon.lifecycle.statuses import FINAL_STATUSES, DesiredState
from polyaxon.server.artifacts import outputs
from polyaxon.server.experiments import inheritance, submitter_env
from polyaxon.server.experiments.backends import backends_with_local_files
from polyaxon.server.experiments.deletion_scope import DeletionScope
from polyaxon.server.experiments.models import Experiment, storage
from polyaxon.server.experiments.requests import request_reconcile
from polyaxon.server.projects.models import Project
from polyaxon.server.registry import deletion as registry


def purge_if_torn_down(pk: int) -> bool:
    """Removes an experiment that is to be deleted and has been torn down. Says whether it is gone.

    The row goes last, so that a purge that is cut short is done again.
    """
    experiment = Experiment.objects.select_related("outputs", "outputs_seed").filter(pk=pk).first()
    if not experiment:
        return True
    if not experiment.is_deleting or not experiment.is_final or experiment.progress.on_backend:
        return False
    if not _purge_children(experiment):
        return False
    inheritance.pass_on_curves(experiment)
    storage().remove_logs(pk)
    registry.clear_inbox(experiment)
    for backend in backends_with_local_files():
        backend.remove_set_aside(pk)
    folders = list(filter(None, [experiment.outputs, experiment.outputs_seed]))
    for folder in folders:
        outputs.remove_if_unused(folder)
    # A sweep may have waited for this, or name it as its best.
    told = [experiment.parent_id or 0, *experiment.proposed_as.values_list("group", flat=True)]
    with transaction.atomic():
        registry.before_deleting_run(experiment)
        experiment.delete()
        outputs.forget_if_unused(folders)
    submitter_env.forget_if_unused(experiment.submitter_env_key)
    request_reconcile(Experiment.objects.filter(pk__in=told))
    delete_project_if_empty(experiment.project_id)
    return True


def remove_own_files(experiment: Experiment) -> None:
    """Removes the files that no other experiment shares. It writes nothing to the database, whose disk may be full."""
    if not experiment.is_final:
        return
    ended = DeletionScope.of([experiment.pk]).rows.filter(status__in=FINAL_STATUSES)
    others = Experiment.objects.exclude(pk__in=ended)
    for run in ended.select_related("outputs"):
        storage().remove_logs(run.pk)
        if not others.filter(outputs.refers_to(run.outputs)).exists():
            outputs.remove_files(run.outputs)


def delete_project_if_empty(pk: int) -> bool:
    if project := Project.objects.filter(pk=pk, deleting=True, experiments=None).first():
        with transaction.atomic():
            registry.before_deleting_project(project)
            Project.objects.filter(pk=pk, experiments=None).delete()
    return not Project.objects.filter(pk=pk).exists()


def _purge_children(parent: Experiment) -> bool:
    """Deletes the children, but for the trials that a resumed sweep keeps. Says whether all are gone."""
    inheritance.pass_on_trials(parent)
    request_reconcile(parent.children.exclude(desired_state=DesiredState.DELETE), desired_state=DesiredState.DELETE)
    return not [pk for pk in parent.children.values_list("pk", flat=True) if not purge_if_torn_down(pk)]
