"""Checks what of a gang cannot run as local processes, and applies what they can use of a pod template."""

from pathlib import Path

from polyaxon.backends.base import Gang, Review
from polyaxon.backends.local import machine, templates


def review_of(gang: Gang, api_url: str | None) -> Review:
    plan, spec, review = gang.plan, gang.plan.spec, Review()
    if (count := len(plan.replicas)) > machine.MAX_JOBS:
        review.refusals.append(f"the local backend runs at most {machine.MAX_JOBS} replicas, not {count}")
    if spec.kind.traits.makes_image:
        review.refusals.append("the local backend uses no images, so it builds none: use POLYAXON_BACKEND=kubernetes")
    elif spec.build.image or spec.build.needs_builder:
        review.notes.append("`build` is skipped on the local backend, but for its env_vars")
    if spec.kind.traits.views_runs and not api_url:
        review.refusals.append("a TensorBoard fetches its runs from the server: set POLYAXON_JOB_API_URL there")
    if "CUDA_VISIBLE_DEVICES" in spec.environment.env:
        review.warnings.append("CUDA_VISIBLE_DEVICES is set by the platform: ask for GPUs under resources")
    review.warnings.extend(machine.excess(plan))
    if any(role.image for role in spec.roles if not role.template):
        storage = ", its storage and its service account" * bool(spec.environment.storage)
        review.notes.append(f"the local backend skips the roles' images{storage}")
    templates.review(plan, review)
    for volume in gang.volumes:
        if not volume.folder:
            review.refusals.append(f"the volume {volume.name} has no folder on this machine, which local jobs need")
        elif not Path(volume.folder).is_dir():
            review.refusals.append(f"the folder of the volume {volume.name}, {volume.folder}, does not exist")
    review.refusals.extend(
        f"{found.name} is an object in the cluster; the catalogue names no file for local jobs"
        for found in gang.attachments.variables
        if not found.file
    )
    return review
