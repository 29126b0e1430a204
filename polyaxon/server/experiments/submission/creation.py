"""The last step of a submission, and the one place where an experiment's row is made."""

from dataclasses import replace

from polyaxon.lifecycle.statuses import Condition
from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Action, record
from polyaxon.server.catalogue.sharing import record_outputs
from polyaxon.server.core.errors import Conflict
from polyaxon.server.experiments import history, param_index
from polyaxon.server.experiments.models import Build, Dependency, Experiment, Relation
from polyaxon.server.experiments.models.details import SweepOverrides
from polyaxon.server.experiments.models.files import OutputsFolder
from polyaxon.server.experiments.models.jobs import create_jobs
from polyaxon.server.experiments.models.steps import create_steps
from polyaxon.server.experiments.requests import request_reconcile
from polyaxon.server.experiments.submission import builds
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.server.experiments.submission.rate_limit import count_submission
from polyaxon.server.projects.models import Project


def create(draft: Draft, start: str | Condition, *, is_project_locked: bool = False) -> Experiment:
    """Stores a draft. Call it in a transaction.

    `start` is the first message of an experiment that its controller is to start, or else the condition of one that
    the platform does not start: a run outside it, a trial that was refused, or a step that reuses another.
    """
    if not is_project_locked:
        lock_project(draft.project)
    needs = [replace(need, upstream=_stored(need.upstream, draft.project)) for need in draft.needs]
    experiment = replace(draft, needs=tuple(needs)).as_row()
    OutputsFolder.objects.bulk_create([experiment.outputs], ignore_conflicts=True)
    if isinstance(start, str):
        experiment.total_resources = experiment.plan.total_resources.as_json()
        history.begin(experiment, start)
        _store_details(experiment, draft)
        request_reconcile(experiment.pk)
    else:
        experiment.save()
        history.set_condition(experiment, start)
    param_index.add([experiment])
    # Last, so that a repeat of an idempotency key is not counted. What the platform makes itself is free.
    if (not draft.parent or draft.relation == Relation.NESTED) and not draft.automatic:
        count_submission(draft.user)
    return experiment


def audit(user: User | None, action: Action, experiment: Experiment, remark: str = "") -> None:
    """Records a user's action. What the platform does on its own behalf is in the experiment's history instead."""
    if user:
        title = " ".join(filter(None, [experiment.kind, experiment.name]))
        record(user, action, experiment.project, f"{title}, {remark}" if remark else title, experiment.pk)


def lock_project(project: Project) -> None:
    if not Project.objects.select_for_update().filter(pk=project.pk, deleting=False).exists():
        raise Conflict(f"The project {project} is being deleted.")


def _store_details(experiment: Experiment, draft: Draft) -> None:
    if experiment.traits.has_jobs:
        create_jobs(experiment)
    if experiment.traits.has_steps:
        create_steps(experiment, draft.operation, draft.rerun_from)
    if draft.fingerprint:
        Build.objects.create(experiment=experiment, fingerprint=draft.fingerprint, automatic=draft.automatic)
    if draft.overrides:
        SweepOverrides.objects.create(experiment=experiment, **draft.overrides)
    Dependency.objects.bulk_create(experiment.needs)
    record_outputs(experiment.project, experiment.attachments.outputs)


def _stored(upstream: Experiment | Draft, project: Project) -> Experiment:
    """Stores a build that is needed. The project's lock is held, so two submissions of the same build make one."""
    if isinstance(upstream, Experiment):
        return upstream
    build = replace(upstream, project=project)
    return builds.cached(build) or create(build, "submitted for a run that needs the image")
