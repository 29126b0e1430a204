"""Says whether a step takes something whose changes its fingerprint would not show."""

import re

from django.db.models import F

from polyaxon.builds.prepared import COMMIT
from polyaxon.server.experiments.models import Experiment, Relation, Step
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.spec.init import Clone
from polyaxon.spec.workload import Role

_MOVING_TAG = re.compile(r"(^|/)[^/:@]+(:(latest|main|master|dev|nightly|stable))?$")
_ADDRESS = re.compile(r"\b[a-z][a-z0-9+]{1,15}://")
_SCRATCH = {"name", "emptyDir", "downwardAPI"}


def may_change_unseen(step: Step, draft: Draft, *, is_implied: bool) -> bool:
    """A branch always may. For the rest, a user who has asked for the cache has said that it does not."""
    spec, search = draft.spec, draft.operation.search
    steps = [*spec.build.init, *(one for role in spec.roles for one in role.init)]
    if any(isinstance(one, Clone) and not COMMIT.fullmatch(one.revision) for one in steps):
        return True
    if not is_implied:
        return False
    if _is_scheduled(step.pipeline) or _follows_new_work(step):
        return True
    attached = draft.attachments
    is_random = search is not None and search.algorithm != "grid_search" and search.seed is None
    is_outside = attached.data or attached.variables or _ADDRESS.search(spec.model_dump_json(include={"params"}))
    return bool(is_random or is_outside or spec.build.nocache or any(map(_is_open, spec.roles)))


def _is_open(role: Role) -> bool:
    """Says whether its pod names a volume, a secret, an address or an image that is meant to move."""
    if not (template := role.template):
        return False
    return any(volume.keys() - _SCRATCH for volume in template.pod.get("volumes", [])) or any(
        _MOVING_TAG.search(container.get("image", ":pinned"))
        or container.get("imagePullPolicy") == "Always"
        or container.get("envFrom")
        or any("valueFrom" in variable for variable in container.get("env", []))
        or _ADDRESS.search(str([container.get(key) for key in ("command", "args", "env")]))
        for container in template.containers
    )


def _follows_new_work(step: Step | None) -> bool:
    """Says whether a step before it has really run. It may be there to act on that, as by deploying it."""
    if not step:
        return False
    needs = step.pipeline.steps.filter(name__in=step.outline.needs, made_by=F("experiment"))
    return needs.exists() or _follows_new_work(step.pipeline.as_step.defer("definition").first())


def _is_scheduled(run: Experiment | None) -> bool:
    """A schedule is there to do the same again."""
    return run is not None and (run.relation == Relation.FIRING or _is_scheduled(run.parent))
