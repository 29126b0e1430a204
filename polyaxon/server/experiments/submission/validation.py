"""The third step of a submission: checks that this server can ever run it. Nothing is dropped in silence."""

from dataclasses import replace

from django.conf import settings

from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.backends import backend_named
from polyaxon.server.experiments.gangs import gang_of
from polyaxon.server.experiments.submission import allowlist, builds, destinations, shared_volumes
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.server.experiments.submission.fit import review_fit
from polyaxon.server.experiments.submission.previews import validate_children
from polyaxon.server.experiments.submission.resolution import resolve
from polyaxon.server.projects.models import Project
from polyaxon.spec.messages import listing


def validate(draft: Draft) -> Draft:
    """Adds its warnings, its notes and the build of its image, or raises InvalidSpec. It may call the backend."""
    check_priority(draft.priority, draft.project)
    if not draft.spec.roles:
        return validate_children(draft, lambda child: validate(resolve(child)))
    row, operation, backend = draft.as_row(), draft.operation, backend_named(draft.backend)
    review = backend.review(gang_of(row))
    review.refusals.extend(allowlist.refusals(draft, in_pods=row.capabilities.pods) + shared_volumes.refusals(draft))
    if (wanted := draft.spec.build.commit) and not draft.commit:
        review.warnings.append(f"build.commit: the code is not known to be that of {wanted}; `polyaxon run` uploads it")
    if (search := operation.search) and not (search.objective or search.needs_every_trial):
        review.notes.append(f"no trial will be called the best, since the {search.algorithm} names no `metric`")
    elif search and search.objective and search.seed_axes:
        over = f"the best is chosen by the mean over {listing(search.seed_axes)}"
        review.notes.append(f"{over}; with `seed_axis: false` in hptuning, it is the best single trial")
    if row.traits.is_service and not settings.APP_DOMAIN:
        review.refusals.append(f"a {row.kind} needs a host name of its own: set POLYAXON_APP_DOMAIN on the server")
    if others := draft.spec.service.ports[1:]:
        review.warnings.append(f"only the first of its ports is served, and not {listing(list(map(str, others)))}")
    review_fit(draft, row.plan, backend, review)
    draft.refuse(review.refusals)
    if row.capabilities.images:
        draft = destinations.with_built_images(draft, review)
        draft = builds.with_image(draft, review, lambda build: validate(resolve(build)))
    draft.refuse(review.refusals)
    return replace(draft, warnings=list(dict.fromkeys(draft.warnings + review.warnings)), notes=review.notes)


def check_priority(priority: int, project: Project) -> None:
    if project.max_priority is not None and priority > max(project.max_priority, 0):
        raise Refused(f"The priority {priority} is above the cap of {project.max_priority} in the project {project}.")
