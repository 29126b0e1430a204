"""Checks what of a gang cannot run as local processes."""

from pathlib import Path

from polyaxon.backends.base import Gang, Review
from polyaxon.backends.command import keeps_entrypoint
from polyaxon.backends.local import machine, metric_folder
from polyaxon.backends.local.init import review_init, unprepared
from polyaxon.backends.local.names import LocalNames
from polyaxon.backends.local.templates import LocalTemplate
from polyaxon.spawners.plan import Plan, Replica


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
    if spec.kind.traits.serves_own_program:
        review.notes.append(
            "a program that is not in Python must listen on 127.0.0.1, and on a shared machine should ask for a"
            " password"
        )
    if "CUDA_VISIBLE_DEVICES" in spec.environment.env:
        review.warnings.append("CUDA_VISIBLE_DEVICES is set by the platform: ask for GPUs under resources")
    review.warnings.extend(machine.excess(plan))
    if any(role.image for role in spec.roles if not role.template):
        storage = ", and the storage and service account that the file names" * bool(spec.environment.storage)
        review.notes.append(f"the local backend skips the roles' images{storage}")
    _review_pod_settings(plan, review)
    _review_templates(plan, review)
    review_init(gang, review)
    review.refusals.extend(metric_folder.refusals(plan))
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


def _review_pod_settings(plan: Plan, review: Review) -> None:
    total, spec = plan.total_resources, plan.spec
    skipped = [name for name, _ in total.items() if name not in (*machine.COUNTED, "shm_size")]
    skipped += ["runtime_class_name"] * any(settings.runtime_class_name for settings in spec.all_settings())
    skipped += ["security_context"] * bool(spec.environment.security_context)
    if skipped:
        review.notes.append(f"the local backend skips {', '.join(skipped)}")
    if total.shm_size:
        review.notes.append("the local backend counts shm_size as memory, and jobs share this machine's /dev/shm")


def _review_templates(plan: Plan, review: Review) -> None:
    names = LocalNames(plan)
    if names.may_share_ports:
        review.notes.append(
            "its DNS names lead to 127.0.0.1, where all replicas share the ports; so that no other run joins it, such"
            " runs take turns"
        )
    for role in plan.spec.roles:
        if not role.template:
            continue
        if keeps_entrypoint(plan, role):
            review.refusals.append(
                f"{role.name}: the container {role.template.container} has no `command`, and the local backend has no"
                " image to take one from: write one, or use POLYAXON_BACKEND=kubernetes"
            )
        review.refusals.extend(
            f"{role.name}: the container {name} must succeed too, and the local backend runs only"
            f" {role.template.container}: remove it, or use POLYAXON_BACKEND=kubernetes"
            for name in role.template.awaited_containers
        )
        template = unprepared(plan.spec, role, role.template)
        if skipped := LocalTemplate(template, Replica(role.name, 0, role.default), names).skipped():
            review.warnings.append(f"{role.name}: the local backend skips {', '.join(skipped)}")
    if any(role.template for role in plan.spec.roles):
        review.notes.append("the local backend uses no images: each command runs as a process of this machine")
