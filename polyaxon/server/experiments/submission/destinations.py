"""Gives a container the image of the build whose `destination` it names, since nothing is pushed under that name."""

from polyaxon.backends.base import Review
from polyaxon.lifecycle.statuses import DesiredState, Status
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

    def resolved(role: Role) -> Role:
        role = role.model_copy(deep=True)
        for container in role.template.containers if role.template else ():
            name = container.get("image", "")
            for _, pk, image in [row for row in known if _names(name, str(row[0]))][:1]:
                container["image"] = image
                if (note := f"{name} is the destination of the build #{pk}, whose image runs") not in review.notes:
                    review.notes.append(note)
        return role

    roles = list(map(resolved, draft.spec.roles)) if known else draft.spec.roles
    return draft.with_spec(draft.spec.model_copy(update={"roles": roles}))


def _names(image: str, destination: str) -> bool:
    """A destination may lack the registry's part, which its connection would have added."""
    return f"/{_tagged(image)}".endswith(f"/{_tagged(destination)}")


def _tagged(name: str) -> str:
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"
