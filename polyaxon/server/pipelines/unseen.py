"""Says whether a step takes something whose changes its fingerprint would not show."""

import json
import re

from django.db.models import F

from polyaxon.backends.init import is_within
from polyaxon.backends.registry import capabilities
from polyaxon.builds.prepared import COMMIT
from polyaxon.server.experiments.models import Experiment, Relation, Step
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.spec.init import Clone, Write
from polyaxon.spec.placeholders import Placeholder, fill
from polyaxon.spec.workload import Role, Workload

_MOVING_TAG = re.compile(r"(^|/)[^/:@]+(:(latest|main|master|dev|nightly|stable))?$")
_ADDRESS = re.compile(r"\b[a-z][a-z0-9+]{1,15}://")
_PATH = re.compile(r"(?:(?<![\w./})*-])|(?<=\s-\w))(/\w[\w./-]*|~/|\$\{?HOME\b)")
_OF_THE_SYSTEM = ("/dev", "/bin", "/usr/bin")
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
    is_random = search is not None and search.algorithm != "grid_search" and not search.seed
    text = _what_it_is_told(spec)
    is_outside = attached.data or attached.variables or _ADDRESS.search(text)
    if capabilities(draft.backend).same_machine and _names_a_file_of_the_machine(text, spec):
        return True
    return bool(is_random or is_outside or spec.build.nocache or any(map(_is_open, spec.roles)))


def _what_it_is_told(spec: Workload) -> str:
    """Returns its params, variables and commands, and the files that its init steps write."""
    parts: list[object] = [spec.params, spec.environment.env]
    for role in spec.roles:
        containers = role.template.containers if role.template else []
        parts += [container.get(key) for container in containers for key in ("command", "args", "env", "workingDir")]
        parts += [step.content for step in role.init if isinstance(step, Write)]
    return re.sub(r"\\[nt]", " ", json.dumps(fill(parts, dict.fromkeys(Placeholder, "fact"))))


def _names_a_file_of_the_machine(text: str, spec: Workload) -> bool:
    """A local job can read any such file, with no volume to show it."""
    own = [*_OF_THE_SYSTEM, *(step.folder for role in spec.roles for step in role.init if step.folder)]
    own += [spec.context.path] if spec.context else []
    return any(not any(is_within(path, folder) for folder in own) for path in _PATH.findall(text))


def _is_open(role: Role) -> bool:
    """Says whether its pod names a volume, a secret or an image that is meant to move."""
    if not (template := role.template):
        return False
    return any(volume.keys() - _SCRATCH for volume in template.pod.get("volumes", [])) or any(
        _MOVING_TAG.search(container.get("image", ":pinned"))
        or container.get("imagePullPolicy") == "Always"
        or container.get("envFrom")
        or any("valueFrom" in variable for variable in container.get("env", []))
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
