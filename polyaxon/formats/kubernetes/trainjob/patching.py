"""Applies a TrainJob to the JobSet of its runtime, as Kubeflow Trainer's controller does."""

from dataclasses import replace
from typing import Any

from polyaxon.formats.core.limits import MAX_VALUES
from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.core.tree import Node, ReadBudget, from_value
from polyaxon.formats.kubernetes.trainjob.runtimes import LAUNCHER, NODE, STEP_LABEL, TRAINER
from polyaxon.formats.kubernetes.trainjob.sections import MlPolicy, TrainJobSpec
from polyaxon.spawners.trainjob import RESERVED
from polyaxon.spec.scalars import shown

MERGED_BY_NAME = ("replicatedJobs", "containers", "initContainers")
ITEM_KEYS = {
    **dict.fromkeys((*MERGED_BY_NAME, "volumes", "env", "imagePullSecrets", "schedulingGates"), "name"),
    "volumeMounts": "mountPath",
    "ports": "containerPort",
}
"""The key by which Kubernetes tells the items of each list apart. One volume may be mounted at several paths."""
INITIALIZER_VOLUME = "initializer"


def apply(job: TrainJobSpec, policy: MlPolicy, at: Cursor, template: Cursor) -> str | None:
    """Changes the runtime's `template` in place, and returns the name of the trainer's job if it has one."""
    jobs = template / "spec" / "replicatedJobs"
    _patch(job, at, template)
    for name in job.initializer.written("dataset", "model"):
        _initialize(f"{name}-initializer", at / "initializer" / name, jobs)
    for key in job.written("suspend", "activeDeadlineSeconds"):
        _merge(template / "spec", {key: (at / key).copied()})
    if not (trainer := _job_of_step(TRAINER, jobs)) or not (container := main_of(trainer)):
        lack = f"job with the label {STEP_LABEL}: {TRAINER} and a container named {NODE}"
        if job.trainer.model_fields_set or policy.framework:
            (at / "runtimeRef").error(f"this runtime has no {lack}, which would be the trainer; add one to it")
        return None
    _train(at / TRAINER, container, "image", "command", "args", "env", "resourcesPerNode")
    count, counted = job.trainer.numNodes or policy.numNodes, trainer
    if policy.mpi:
        counted = _nodes_under_mpi(job, at, trainer, template / "spec")
        count = max(count - 1, 1) if policy.mpi.runLauncherAsNode else count
    for each in (container, main_of(counted) or container):
        _drop_reserved(each / "env", RESERVED.get(policy.framework or "", ()))
    if job.trainer.numNodes or policy.model_fields_set:  # or else the job keeps its own size, as under Kubeflow
        _resize(counted, count, at / TRAINER / "numNodes")
    return _name(trainer)


def named(name: str, items: Cursor) -> Cursor | None:
    found = (position for position, item in enumerate(items.node.children) if _name_in(item) == name)
    return next((items / position for position in found), None) if isinstance(items.node.value, list) else None


def main_of(job: Cursor, name: str = NODE) -> Cursor | None:
    return named(name, pod_of(job) / "containers")


def pod_of(job: Cursor) -> Cursor:
    return job / "template" / "spec" / "template" / "spec"


def _patch(job: TrainJobSpec, at: Cursor, template: Cursor) -> None:
    """Applies the changes to pods, which each release of Trainer has under another key."""
    jobs = template / "spec" / "replicatedJobs"
    _merge(template, {"metadata": Node({key: (at / key).copied() for key in job.written("labels", "annotations")})})
    copied = 0
    for key in ("podSpecOverrides", "podTemplateOverrides"):
        for override in at / key:
            own = {one.key: one.copied() for one in override if one.key != "targetJobs"}
            pod = Node({"spec": Node(own)} if key == "podSpecOverrides" else own)
            for target in override / "targetJobs":
                if (copied := copied + _size(pod)) > MAX_VALUES:
                    target.error(f"the overrides have over {MAX_VALUES:,} values, counting each target's; use fewer")
                    raise at.report.failure()
                if found := _target(target, jobs):
                    _check_containers(override if key == "podSpecOverrides" else override / "spec", found)
                    _merge(found, {"template": Node({"spec": Node({"template": pod})})})
    for patch in (one / "trainingRuntimeSpec" / "template" for one in at / "runtimePatches"):
        for target in patch / "spec" / "replicatedJobs":
            if found := _target(target, jobs):
                _check_containers(pod_of(target), found)
        _merge(template, patch.copied().entries)


def _target(target: Cursor, jobs: Cursor) -> Cursor | None:
    if not (found := named(name := _name(target), jobs)):
        names = list(map(_name, jobs))
        advice = did_you_mean(name, names) or f"write {one_of(names or [NODE])}"
        (target / "name").error(f"the runtime has no job named {shown(name)}; {advice}")
    return found


def _check_containers(patch: Cursor, job: Cursor) -> None:
    for container in (*patch / "initContainers", *patch / "containers"):
        if not named(_name(container), pod_of(job) / container.path[-2]):
            (container / "name").error(
                f"a patch only changes a container, and {_name(job)} has none named {shown(_name(container))};"
                " add it to the runtime"
            )


def _drop_reserved(env: Cursor, reserved: tuple[str, ...]) -> None:
    """Takes out the variables that the runtime's policy sets. Only what the TrainJob wrote has an origin."""
    for variable in env:
        if (name := _name(variable)) in reserved and variable.node.origin:
            variable.error(f"the runtime sets {name}; remove it here")
        elif name in reserved:
            variable.warning(f"mlPolicy sets {name}, so this is ignored")
    if isinstance(env.node.value, list):
        env.node.value = [item for item in env.node.value if _name_in(item) not in reserved]


def _resize(job: Cursor, count: int, at: Cursor) -> None:
    sizes, spec = {"parallelism": count, "completions": count, "completionMode": "Indexed"}, job / "template" / "spec"
    for written, value in ((job / "replicas", 1), *((spec / key, value) for key, value in sizes.items())):
        if written.is_written and str(written.node.value) != str(value):
            written.warning(f"this becomes {value}, since the nodes are one Indexed Job whose size numNodes sets")
    _merge(job, _made({"replicas": 1, "template": {"spec": sizes}}, at).entries)


def _initialize(step: str, at: Cursor, jobs: Cursor) -> None:
    job = _job_of_step(step, jobs)
    container = job and main_of(job, step)
    if not (container and named(INITIALIZER_VOLUME, container / "volumeMounts")):
        lack = f"no job for the step {step}, with a container of that name"
        lack = f"a {step} that does not mount the volume {INITIALIZER_VOLUME}" if container else lack
        at.error(f"the runtime has {lack}, so nothing would be kept for the trainer; add that, or remove this")
        return
    if (uri := at / "storageUri").is_written:
        _merge(container, _made({"env": [{"name": "STORAGE_URI", "value": str(uri.node.value)}]}, uri).entries)
    _train(at, container, "env")
    if (secret := at / "secretRef").is_written:
        sources = [*(container / "envFrom").node.children, Node({"secretRef": secret.copied()}, secret.node.place)]
        container.node.entries["envFrom"] = Node(sources, secret.node.place)


def _train(at: Cursor, container: Cursor, *keys: str) -> None:
    own = {key.removesuffix("PerNode"): (at / key).copied() for key in keys if (at / key).is_written}
    _merge(container, own)


def _nodes_under_mpi(job: TrainJobSpec, at: Cursor, trainer: Cursor, spec: Cursor) -> Cursor:
    """Lets the launcher decide the result, and returns the job of the other hosts. Raises InvalidSpec."""
    nodes = named(NODE, spec / "replicatedJobs")
    if _name(trainer) != LAUNCHER or not (nodes and (container := main_of(nodes))):
        needed = f"a job {LAUNCHER} that is the trainer, and a job {NODE} with a container named {NODE}"
        (at / "runtimeRef").error(f"a runtime for MPI needs {needed}; add what this one lacks")
        raise at.report.failure()
    _train(at / TRAINER, container, "env", "resourcesPerNode")
    if job.trainer.image not in (None, image := (container / "image").node.value):
        (at / TRAINER / "image").warning(
            f"as under Kubeflow, only the launcher has this image, and the other nodes keep {image};"
            " to change theirs, add a runtime to the file"
        )
    if not (spec / "successPolicy").is_written:
        _merge(spec, _made({"successPolicy": {"targetReplicatedJobs": [LAUNCHER]}}, spec).entries)
    return nodes


def _job_of_step(step: str, jobs: Cursor) -> Cursor | None:
    labels = ((job, job / "template" / "metadata" / "labels" / STEP_LABEL) for job in jobs)
    found = [(job, label) for job, label in labels if label.node.value == step]
    for _, label in found[1:]:
        label.error(f"{_name(found[0][0])} is already the {step}; remove this label from one of the jobs")
    return found[0][0] if found else None


def _merge(at: Cursor, entries: dict[str, Node]) -> None:
    at.node.value = _merged(at.node, Node(entries)).value


def _merged(base: Node, patch: Node, key: str = "") -> Node:
    """Merges maps by key, and Kubernetes' lists by their items' keys. Anything else is replaced."""
    if isinstance(base.value, dict) and isinstance(patch.value, dict):
        merged = {name: _merged(base.value.get(name, Node(None)), node, name) for name, node in patch.value.items()}
        base.value |= merged
        return base
    if key in ITEM_KEYS and base.value is not None and isinstance(patch.value, list):
        if not isinstance(base.value, list):
            return base  # to be refused where it was written
        positions = {_name_in(item, ITEM_KEYS[key]): position for position, item in enumerate(base.value)}
        for item in patch.value:
            if (position := positions.get(_name_in(item, ITEM_KEYS[key]))) is None:
                base.value.append(_copy(item))
            else:
                base.value[position] = _merged(base.value[position] if key in MERGED_BY_NAME else Node(None), item)
        return base
    return base if patch.value is None else _copy(patch)


def _copy(node: Node) -> Node:
    if isinstance(node.value, dict):
        return replace(node, value={key: _copy(child) for key, child in node.value.items()})
    return replace(node, value=list(map(_copy, node.value)) if isinstance(node.value, list) else node.value)


def _size(node: Node) -> int:
    return 1 + sum(map(_size, node.children))


def _made(value: Any, at: Cursor) -> Node:
    return from_value(value, at.node.place, ReadBudget())


def _name(at: Cursor) -> str:
    return _name_in(at.node)


def _name_in(node: Node, key: str = "name") -> str:
    return str(found.value) if (found := node.entries.get(key)) else ""
