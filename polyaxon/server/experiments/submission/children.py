"""Drafts what a pipeline runs as a step, or a schedule at a firing."""

from collections.abc import Sequence
from dataclasses import replace

from django.core.exceptions import PermissionDenied
from django.http import Http404

from polyaxon.lifecycle.statuses import DesiredState
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments import given_env
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.submission.defaults import with_defaults
from polyaxon.server.experiments.submission.draft import Draft, copied_from
from polyaxon.server.projects.access import may
from polyaxon.server.projects.models import Role
from polyaxon.spec.operation import Child, with_env
from polyaxon.spec.problems import InvalidSpec

REFUSALS = (InvalidSpec, Refused, Http404, PermissionDenied)
"""The errors that are one child's own. Any other is the server's, and is tried again."""


def draft_child(parent: Experiment | Draft, child: Child, folder: str = "", ended_runs: Sequence[int] = ()) -> Draft:
    """Returns a draft with its parent's user, code and variables, which is yet to be resolved and validated."""
    of_its_step = {name: text for name, text in parent.spec.environment.env.items() if name not in parent.given.env}
    operation = with_env(child.operation, of_its_step | parent.given.replaced_env)
    spec = operation.workload
    replaced = given_env.replaced(spec.environment.env, parent.given.env)
    spec = spec.with_env(spec.environment.env | parent.given.env).as_step(folder, list(ended_runs))
    own_priority = spec.scheduling.priority not in (0, parent.spec.scheduling.priority)
    draft = Draft(
        **copied_from(parent, "user", "submitter_env_key", "name"),
        operation=operation.with_workload(with_defaults(spec, accelerators=parent.given.accelerators)),
        description=spec.description,
        tags=list(dict.fromkeys([*parent.tags, *spec.tags])),
        desired_state=DesiredState.SUSPEND if spec.scheduling.suspended else DesiredState.RUN,
    )
    priority = spec.scheduling.priority if own_priority else parent.priority
    draft = replace(draft, sources=child.sources or parent.sources, priority=priority)
    return draft.with_given(params=child.params, files={}, replaced_env=replaced)


def require_rights(parent: Experiment) -> None:
    """Checks that the user may still run things in the project."""
    if not may(parent.user, parent.project, Role.MEMBER):
        raise Refused(f"{parent.user} may no longer run anything in the project")


def in_one_line(refusal: Exception) -> str:
    return "; ".join(str(refusal).splitlines())
