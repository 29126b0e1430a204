"""Stores a new experiment, whole or not at all."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from polyaxon.builds.recipe import with_builder_settings
from polyaxon.formats.core.reading import Source
from polyaxon.formats.reader import read
from polyaxon.lifecycle.statuses import DesiredState
from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Action, record
from polyaxon.server.catalogue.sharing import record_outputs
from polyaxon.server.core.celery import wake
from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.core.prepared import prepared
from polyaxon.server.experiments import history, submitter_env
from polyaxon.server.experiments.models import Dependency, Experiment, Snapshot
from polyaxon.server.experiments.submission import builds
from polyaxon.server.experiments.submission.rate_limit import count_submission
from polyaxon.server.experiments.submission.validation import vet
from polyaxon.server.projects.creation import project_for_submission, store_project
from polyaxon.server.projects.models import Project
from polyaxon.spec.kinds import Kind
from polyaxon.spec.problems import InvalidSpec


@dataclass(frozen=True)
class Submission:
    sources: Sequence[Source]
    params: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    code: str | None = None
    code_folder: str = ""
    commit: str | None = None
    dirty: bool | None = None
    left_out: Mapping[str, str] = field(default_factory=dict)
    name: str | None = None
    tags: Sequence[str] = ()
    priority: int | None = None
    accelerators: bool = True
    submitter_env: Mapping[str, str] = field(default_factory=dict)
    submitter_env_of: int | None = None
    idempotency_key: str = ""


def submit(user: User, project_name: str, submission: Submission) -> tuple[Experiment, bool]:
    """Gives the experiment, and whether it is new: a key that was seen before gives the earlier one."""
    project = project_for_submission(user, project_name)  # first: an old key is no way back into a project
    if found := _earlier(user, project_name, submission):
        return found, False

    experiment = draft(project, user, submission)
    vet(experiment)
    submitter_env.attach(experiment, submission.submitter_env, _own_run(user, submission.submitter_env_of))
    try:
        with transaction.atomic():
            experiment.project = store_project(user, project_name)
            enter(experiment, "submitted")
            audit(user, Action.SUBMITTED, experiment)
    except IntegrityError:
        if found := _earlier(user, project_name, submission):
            return found, False
        raise
    return experiment, True


def draft(project: Project, user: User, submission: Submission) -> Experiment:
    """The experiment as it would be stored."""
    reading = read(submission.sources, submission.params, submission.env, submission.files)
    if reading.obstacles:
        raise InvalidSpec(reading.obstacles)
    spec = settings.PROFILE.apply(with_builder_settings(reading.spec), accelerators=submission.accelerators)
    if spec.build.steps and not (spec.build.image or spec.build.dockerfile or spec.build.ref):
        spec = spec.model_copy(update={"build": spec.build.model_copy(update={"image": settings.DEFAULT_IMAGE})})
    return Experiment(
        project=project,
        user=user,
        name=submission.name or spec.name or "",
        description=spec.description,
        tags=list(dict.fromkeys([*spec.tags, *submission.tags])),
        priority=spec.scheduling.priority if submission.priority is None else submission.priority,
        idempotency_key=submission.idempotency_key,
        sources=[asdict(source) for source in submission.sources],
        given={
            "params": reading.given_params,
            "env": dict(submission.env),
            "files": dict(submission.files),
            "accelerators": submission.accelerators,
            **({"left_out": dict(submission.left_out)} if submission.left_out else {}),
        },
        wish=DesiredState.SUSPEND if spec.scheduling.suspended else DesiredState.RUN,
        commit=submission.commit or "",
        dirty=submission.dirty,
        resolved_spec=spec.model_dump(mode="json"),
        warnings=list(map(str, reading.warnings)),
        code=_snapshot(user, submission.code) if submission.code else None,
        code_folder=submission.code_folder,
        env_is_own=True,
    )


def enter(experiment: Experiment, message: str) -> None:
    """Stores a vetted experiment and has it started. Call it in a transaction."""
    lock_project(experiment.project)
    if not (experiment.group_id or experiment.automatic):  # those are the platform's doing
        count_submission(experiment.user)
    for need in experiment.needs:
        if need.upstream and not need.upstream.pk:
            need.upstream = _enter_build(need.upstream, experiment.project)
    experiment.kind, experiment.params = experiment.spec.kind, experiment.spec.own_params
    experiment.total_resources = experiment.plan.total_resources.as_json()
    experiment.backend, experiment.due_at = settings.BACKEND, timezone.now()
    if experiment.group_id:  # Only the group's are read again, and a copy for each trial would grow with the square.
        experiment.given = experiment.given | {"files": {}}
    history.begin(experiment, message)
    if experiment.kind != Kind.GROUP:
        experiment.create_jobs()
    Dependency.objects.bulk_create(experiment.needs)
    record_outputs(experiment.project, experiment.attachments.outputs)
    transaction.on_commit(partial(wake, experiment.pk))


def audit(user: User | None, action: Action, experiment: Experiment, remark: str = "") -> None:
    """What the platform does on its own behalf is in the experiment's history instead."""
    if user:
        title = " ".join(filter(None, [experiment.kind, experiment.name]))
        record(user, action, experiment.project, f"{title}, {remark}" if remark else title, experiment.pk)


def lock_project(project: Project) -> None:
    if not _locked_project(project.pk):
        raise Conflict(f"The project {project} is being deleted.")


@prepared
def _locked_project(pk: int) -> QuerySet[Project, int]:
    return Project.objects.select_for_update().filter(pk=pk, deleting=False).values_list("pk", flat=True)


def _enter_build(build: Experiment, project: Project) -> Experiment:
    """The project's lock is held, so two submissions of the same build make one."""
    build.project = project
    if twin := builds.stored_twin(build):
        return twin
    enter(build, "submitted for a run that needs the image")
    return build


def _earlier(user: User, project_name: str, submission: Submission) -> Experiment | None:
    key = submission.idempotency_key
    found = user.experiments.filter(idempotency_key=key).first() if key else None
    if found and (found.project.name, found.sources) != (project_name, list(map(asdict, submission.sources))):
        raise Conflict(f"This Idempotency-Key was used for {found}, which has another file or project.")
    return found


def _own_run(user: User, pk: int | None) -> Experiment | None:
    found = user.experiments.filter(pk=pk).first() if pk else None
    if pk and not found:
        raise Refused(f"submitter_env_of: you have no experiment {pk}.")
    return found


def _snapshot(user: User, digest: str) -> Snapshot:
    if snapshot := user.snapshots.filter(digest=digest).first():
        return snapshot
    raise Refused(f"There is no code snapshot {digest}; upload it first, with PUT code/{digest}/.")
