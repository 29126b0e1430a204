"""The third step of a submission: checks that this server can ever run it. Nothing is dropped in silence."""

from dataclasses import replace
from operator import methodcaller

from django.conf import settings
from django.utils import timezone

from polyaxon.formats.core.limits import MAX_PROBLEMS
from polyaxon.lifecycle.due_times import INSTANT, due_times
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.backends import backend_named
from polyaxon.server.experiments.gangs import gang_of
from polyaxon.server.experiments.submission import allowlist, builds, shared_volumes
from polyaxon.server.experiments.submission.children import draft_child
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.server.experiments.submission.fit import review_fit
from polyaxon.server.experiments.submission.resolution import resolve
from polyaxon.server.projects.models import Project
from polyaxon.spec.messages import listing
from polyaxon.spec.operation import Child, leaves
from polyaxon.spec.problems import InvalidSpec

EMBEDDED_SCHEDULE = (
    "it fires only while this machine is awake and its server runs; after a reboot, `polyaxon server start` starts that"
)
_NOT_REVIEWED = dict.fromkeys(("name", "description", "tags", "params", "command", "template"), True)


def validate(draft: Draft) -> Draft:
    """Adds its warnings, its notes and the build of its image, or raises InvalidSpec. It may call the backend."""
    check_priority(draft.priority, draft.project)
    if not draft.spec.roles:
        return _validate_children(draft)
    row, operation, backend = draft.as_row(), draft.operation, backend_named(draft.backend)
    review = backend.review(gang_of(row))
    review.refusals.extend(allowlist.refusals(draft, in_pods=row.capabilities.pods) + shared_volumes.refusals(draft))
    if (wanted := draft.spec.build.commit) and not draft.commit:
        review.warnings.append(f"build.commit: the code is not known to be that of {wanted}; `polyaxon run` uploads it")
    if (search := operation.search) and not (search.objective or search.needs_every_trial):
        review.notes.append(f"no trial will be called the best, since hptuning.{search.algorithm} names no `metric`")
    elif search and search.objective and search.seed_axes:
        over = f"the best is chosen by the mean over {listing(search.seed_axes)}"
        review.notes.append(f"{over}; with `seed_axis: false` in hptuning, it is the best single trial")
    if row.traits.is_service and not settings.APP_DOMAIN:
        review.refusals.append(f"a {row.kind} needs a host name of its own: set POLYAXON_APP_DOMAIN on the server")
    review_fit(draft, row.plan, backend, review)
    draft.refuse(review.refusals)
    if row.capabilities.images:
        draft = builds.with_image(draft, review, lambda build: validate(resolve(build)))
    draft.refuse(review.refusals)
    return replace(draft, warnings=list(dict.fromkeys(draft.warnings + review.warnings)), notes=review.notes)


def _validate_children(draft: Draft) -> Draft:
    """Checks all that a pipeline or a schedule will run, as far as that is known. Each is checked again later."""
    refusals, warnings, notes, seen = list[str](), list(draft.warnings), list[str](), set[str]()
    if timetable := getattr(draft.operation, "timetable", None):
        now = timezone.now()
        if next(due_times(timetable, now), now - INSTANT) < now:
            refusals.append(
                f"schedule: no time is left for it to fire ({timetable.summary}); it is {timetable.shown(now)}"
            )
        notes += [EMBEDDED_SCHEDULE] * settings.EMBEDDED
    for key, folder, child in leaves(draft.operation):
        spec = child.operation.workload
        shape = spec.model_dump_json(exclude=_NOT_REVIEWED | {"environment": {"env"}}) + f"{folder} {child.kind}"
        if shape in seen or len(refusals) >= MAX_PROBLEMS:  # a check may call the cluster
            continue
        seen.add(shape)
        prefix = f"{key}: " * bool(key)
        try:
            checked = validate(resolve(draft_child(draft, _with_a_command(child), folder)))
        except InvalidSpec as error:
            refusals += [prefix + problem.message for problem in error.problems]
        else:
            warnings += [
                prefix + text for text in checked.warnings if not any(map(methodcaller("endswith", text), warnings))
            ]
            notes += [prefix + text for text in checked.notes if not any(map(methodcaller("endswith", text), notes))]
    draft.refuse(refusals)
    return replace(draft, warnings=warnings[:MAX_PROBLEMS], notes=notes[:MAX_PROBLEMS])


def _with_a_command(child: Child) -> Child:
    """Lets the pods of a preview be rendered, whose command may wait for a value."""
    spec = child.operation.workload
    if spec.command or not child.template:
        return child
    return child.model_copy(
        update={"operation": child.operation.with_workload(spec.model_copy(update={"command": ":"}))}
    )


def check_priority(priority: int, project: Project) -> None:
    if project.max_priority is not None and priority > max(project.max_priority, 0):
        raise Refused(f"The priority {priority} is above the cap of {project.max_priority} in the project {project}.")
