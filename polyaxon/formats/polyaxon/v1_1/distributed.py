"""Reads the kinds of run that have roles: Kubeflow's three, through its reader, and a Ray cluster."""

import re
from typing import Any

from pydantic import Field, create_model

from polyaxon.formats.core.reading import Given
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.validation import Text, VariableName, validate
from polyaxon.formats.kubernetes.kubeflow import reader as kubeflow
from polyaxon.formats.kubernetes.kubeflow.sections import KINDS
from polyaxon.formats.kubernetes.workloads import fits, make_scheduling
from polyaxon.formats.polyaxon.v1_1.patching import MAX_WORKER_GROUPS, ROLES
from polyaxon.formats.polyaxon.v1_1.pods import TEMPLATE_KEYS, PodSource, Shared, role_of, source_of
from polyaxon.formats.polyaxon.v1_1.relay import relayed, tree
from polyaxon.formats.polyaxon.v1_1.sections import RoleSection
from polyaxon.spawners.plan import Runtime
from polyaxon.spec.fields import Count, Section
from polyaxon.spec.kinds import Kind
from polyaxon.spec.workload import Environment, Role, Termination, Workload

_RUN_POLICY = ("cleanPodPolicy", "schedulingPolicy")
_OWN_KEYS = {
    "tfjob": {"successPolicy": "successPolicy", "enableDynamicWorker": "enableDynamicWorker"},
    "pytorchjob": {"elasticPolicy": "elasticPolicy", "nProcPerNode": "nprocPerNode"},
    "mpijob": {"slotsPerWorker": "slotsPerWorker"},
}
"""The further keys of each kind, each with its name in Kubeflow's manifest."""
KUBEFLOW_KINDS = {kind.name.lower(): kind for kind in KINDS.values() if kind.name.lower() in _OWN_KEYS}
_MANIFEST_KEYS = (
    (r"^\.spec(\.runPolicy|\.\w+ReplicaSpecs)?", ""),
    (r"^(\.\w+)(\.restartPolicy)", r"\1.environment\2"),
    *TEMPLATE_KEYS,
)


def _model_of(kind: str) -> type[Section]:
    fields: dict[str, Any] = dict.fromkeys(("kind", *_RUN_POLICY, *_OWN_KEYS[kind]), (Any, None))
    fields |= dict.fromkeys(ROLES[kind], (RoleSection | None, None))
    return create_model(kind, __base__=Section, **fields)


_MODELS = {kind: _model_of(kind) for kind in _OWN_KEYS}


class RayReplica(RoleSection):
    minReplicas: Count | None = None
    maxReplicas: Count | None = None
    rayStartParams: dict[str, Any] = {}


class RayRuntime(Section):
    env_vars: dict[VariableName, Text] = {}


class RayCluster(Section):
    kind: str
    entrypoint: Text = ""
    head: RayReplica
    workers: dict[str, RayReplica] = Field({}, max_length=MAX_WORKER_GROUPS)
    runtimeEnv: RayRuntime = RayRuntime()
    rayVersion: Any = None
    metadata: Any = None
    enableInTreeAutoscaling: bool = False
    autoscalerOptions: Any = None


def read_kubeflow(at: Cursor, name: str, shared: Shared) -> tuple[Workload, list[PodSource]] | None:
    kind = KUBEFLOW_KINDS[name]
    if not (run := validate(_MODELS[name], at)):
        return None
    sections: dict[str, RoleSection] = {role: getattr(run, role) for role in run.written(*ROLES[name])}
    sources = {role: source_of(at / role, section, shared, kind.framework) for role, section in sections.items()}
    replicas = {}
    for role, section in sections.items():
        keys = {"replicas": tree(section.replicas, at / role / "replicas"), "template": sources[role].template}
        keys["restartPolicy"] = tree(section.environment.restartPolicy, at / role / "environment" / "restartPolicy")
        replicas[role] = tree(keys, at / role)
    known = [key for key in run.written(*_RUN_POLICY, *_OWN_KEYS[name]) if (at / key).is_valid]
    spec: dict[str, Any] = {_OWN_KEYS[name].get(key, key): (at / key).node for key in known}
    if elastic := (at / "elasticPolicy").node.entries if "elasticPolicy" in spec else None:
        # The original misspells these.
        spec["elasticPolicy"] = {
            re.sub("^rdvz", "rdzv", key).replace("Metrics", "metrics"): elastic[key] for key in elastic
        }
    manifest = {"apiVersion": "kubeflow.org/v1", "kind": kind.name, "spec": spec | {kind.roles_key: replicas}}
    with relayed(tree(manifest, at), at, _MANIFEST_KEYS) as scratch:
        workload = kubeflow.read(scratch, Given({}, {}, {})).spec
        roles = [sources[role.name].completed(role) for role in workload.roles]
        # The original removes the pods of a job that has ended, unless the file says otherwise.
        ttl = workload.termination.ttl if "cleanPodPolicy" in spec else 0
        changes = {"roles": roles, "termination": workload.termination.model_copy(update={"ttl": ttl})}
        return workload.model_copy(update=changes), list(sources.values())
    return None


def read_ray(at: Cursor, shared: Shared) -> tuple[Workload, list[PodSource]] | None:
    for key in (at / "runtimeEnv").node.entries.keys() - {"env_vars"}:
        (at / "runtimeEnv" / key).refuse("only env_vars is supported here; pass this to ray.init(runtime_env=...)")
    if not (run := validate(RayCluster, at)):
        return None
    if not run.entrypoint and (at / "entrypoint").is_valid:
        (at / "entrypoint").error("a Ray cluster here ends with its script; write one, such as `python train.py`")
    for key in ("rayVersion", "metadata"):
        if (at / key).is_written:
            (at / key).warning("this is ignored, since the image's own Ray runs the entrypoint directly")
    if run.enableInTreeAutoscaling or run.autoscalerOptions:
        (at / "enableInTreeAutoscaling").warning("there is no autoscaling, so each group keeps its `replicas`")
    groups = [("master", run.head, at / "head")]
    for number, (name, group) in enumerate(run.workers.items()):
        groups.append((f"worker{number or ''}", group, at / "workers" / name))
    roles: list[Role] = []
    sources = [source_of(place, group, shared) for _, group, place in groups]
    for (name, group, place), source in zip(groups, sources, strict=True):
        for key in group.written("rayStartParams", "minReplicas", "maxReplicas"):
            (place / key).warning("this is ignored: the platform starts `replicas` nodes, with options of its own")
        for key in {"command", "args"}.intersection(group.container):
            (place / "container" / key).error("the platform starts Ray in this container; write this in entrypoint")
        role = role_of(source, name, 1 if name == "master" else group.replicas)
        if role and role.count and fits(role, roles, place / "replicas", place):
            roles.append(role.model_copy(update={"command": run.entrypoint or "{{ entrypoint }}"}))
    workload = Workload(
        kind=Kind.EXPERIMENT,
        framework="ray",
        runtime=Runtime.RAY,
        roles=roles,
        environment=Environment(env=run.runtimeEnv.env_vars),
        termination=Termination(),
        scheduling=make_scheduling(roles, at / "queue", None),
    )
    return workload, sources
