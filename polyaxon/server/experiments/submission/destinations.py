"""Gives a container the image of the build whose `destination` it names, since nothing is pushed under that name."""

from polyaxon.backends.base import Review
from polyaxon.lifecycle.statuses import DesiredState, Status
from polyaxon.server.experiments import builder
from polyaxon.server.experiments.models.experiment import having
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.spec.workload import Role

_DESTINATION = "operation__build__destination"


def with_built_images(draft: Draft, review: Review) -> Draft:
    """As with a tag in a registry, the project's newest build that has succeeded wins."""
    if not (draft.project.pk and draft.spec.context):
        return draft
    builds = draft.project.experiments.filter(having("makes_image"), status=Status.SUCCEEDED)
    builds = builds.exclude(image="").exclude(desired_state=DesiredState.DELETE)
    known = [row for row in builds.order_by("-pk").values_list(_DESTINATION, "pk", "image") if row[0]]

    prefix = builder.registry_prefix(draft.attachments)

    def image_for(name: str) -> str:
        """A destination may lack the registry's part. Any other start could be a stranger's, as in pytorch/pytorch."""
        alike = [row for row in known if f"/{_tagged(name)}".endswith(f"/{_tagged(row[0])}")]
        for destination, pk, image in alike:
            if _tagged(name) in (_tagged(destination), f"{prefix}/{_tagged(destination)}"):
                if (note := f"{name} is the destination of the build #{pk}, whose image runs") not in review.notes:
                    review.notes.append(note)
                return str(image)
        for destination, pk, _ in alike[:1]:
            review.warnings.append(
                f"{name} is pulled as written; for the image of the build #{pk}, write {destination}"
            )
        return name

    def resolved(role: Role) -> Role:
        role = role.model_copy(deep=True)
        for container in role.template.containers if role.template else ():
            container |= {"image": image_for(container["image"])} if "image" in container else {}
        return role

    roles = list(map(resolved, draft.spec.roles)) if known else draft.spec.roles
    return draft.with_spec(draft.spec.model_copy(update={"roles": roles}))


def _tagged(name: str) -> str:
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"
