"""Takes a submission through its steps: read, resolve, validate and create."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import IntegrityError, transaction

from polyaxon.formats import reader
from polyaxon.lifecycle.statuses import DesiredState
from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Action
from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.experiments import submitter_env
from polyaxon.server.experiments.models import Experiment, Snapshot
from polyaxon.server.experiments.models.experiment import GivenOptions
from polyaxon.server.experiments.submission.creation import audit, create
from polyaxon.server.experiments.submission.defaults import with_defaults
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.server.experiments.submission.resolution import resolve
from polyaxon.server.experiments.submission.validation import validate
from polyaxon.server.projects.creation import project_for_submission, store_project
from polyaxon.server.projects.models import Project
from polyaxon.spec.problems import InvalidSpec, Source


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
    """Returns the experiment, and whether it is new: an idempotency key that was seen before gives the earlier one."""
    project = project_for_submission(user, project_name)  # first: an old key is no way back into a project
    if found := _earlier(user, project_name, submission):
        return found, False
    draft = validate(resolve(read(project, user, submission)))
    draft = submitter_env.attached(draft, submission.submitter_env, _own_run(user, submission.submitter_env_of))
    try:
        with transaction.atomic():
            experiment = create(replace(draft, project=store_project(user, project_name)), "submitted")
            audit(user, Action.SUBMITTED, experiment)
    except IntegrityError:
        if found := _earlier(user, project_name, submission):
            return found, False
        raise
    return experiment, True


def read(project: Project, user: User, submission: Submission) -> Draft:
    """Reads the files. Nothing reads them again to run the experiment or its children."""
    reading = reader.read(submission.sources, submission.params, submission.env, submission.files)
    if reading.blockers:
        raise InvalidSpec(reading.blockers)
    spec = with_defaults(reading.spec, accelerators=submission.accelerators)
    as_given = {name: getattr(submission, name) for name in ("env", "files", "accelerators", "left_out", "code_folder")}
    return Draft(
        project=project,
        user=user,
        operation=reading.operation.with_workload(spec),
        name=submission.name or spec.name or "",
        description=spec.description,
        tags=list(dict.fromkeys([*spec.tags, *submission.tags])),
        priority=spec.scheduling.priority if submission.priority is None else submission.priority,
        desired_state=DesiredState.SUSPEND if spec.scheduling.suspended else DesiredState.RUN,
        idempotency_key=submission.idempotency_key,
        sources=tuple(submission.sources),
        given=GivenOptions(params=reading.given_params, **as_given),
        code=_snapshot(user, submission.code) if submission.code else None,
        commit=submission.commit or "",
        dirty=submission.dirty,
        warnings=list(map(str, reading.warnings)),
    )


def _earlier(user: User, project_name: str, submission: Submission) -> Experiment | None:
    key = submission.idempotency_key
    found = user.experiments.filter(idempotency_key=key).first() if key else None
    if found and (found.project.name, found.sources) != (project_name, tuple(submission.sources)):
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
