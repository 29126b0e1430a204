"""From `environment` to roles, in which each replica has settings of its own."""

import re
from dataclasses import dataclass

from polyaxon.formats.core.limits import MAX_REPLICAS
from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.core.roles import check_size
from polyaxon.formats.polyaxon.v1.environment import FRAMEWORKS, OwnKeys, ReplicaSection, ReplicasSection, SharedKeys
from polyaxon.formats.polyaxon.v1.replica_settings import by_index, make_settings
from polyaxon.formats.polyaxon.v1.sections import Polyaxonfile
from polyaxon.spawners.plan import Runtime
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import Role

IGNORED = "this is ignored, as it was by the releases that allowed it; remove it"

_SERVER_ROLES = {"tensorflow": "ps", "mxnet": "server"}


@dataclass(frozen=True)
class Topology:
    framework: str | None
    runtime: Runtime
    roles: list[Role]


def make_topology(file: Polyaxonfile, backend: str | None, top: Cursor) -> Topology:
    framework, replicas, at = _find_replicas(file, top)
    master = Role(name="master", default=make_settings(file.environment, top / "environment"))
    workers = _make_role("worker", "worker", replicas, at)
    servers = _make_role(_SERVER_ROLES.get(framework or "", "ps"), "ps", replicas, at)
    is_mpi = backend == "mpi" and workers.count + servers.count > 0
    if is_mpi or (framework in FRAMEWORKS and framework not in _SERVER_ROLES):
        for key in ("n_ps", "default_ps", "ps"):
            if getattr(replicas, key) != ReplicasSection.model_fields[key].default:
                (at / key).error(f"{'mpi' if is_mpi else framework} has no parameter servers; remove {key}")
    if framework == "mxnet" and workers.count and not servers.count and not is_mpi:
        (at / "n_ps").warning("MXNet's dist kvstores need a server, and there is none; add `n_ps: 1`")
    if replicas.written("delay_workers_by_global_step"):
        (at / "delay_workers_by_global_step").warning(IGNORED)

    roles = [role for role in ([workers] if is_mpi else [master, workers, servers]) if role.count]
    if (total := sum(role.count for role in roles)) > MAX_REPLICAS:
        larger = "n_workers" if workers.count >= servers.count else "n_ps"
        (at / larger).error(f"this makes {total:,} replicas in all; the limit is {MAX_REPLICAS:,}")
    if is_mpi:
        for key in file.environment.written(*OwnKeys.model_fields):
            (top / "environment" / key).warning("this is the master's, and mpi has none; move it to default_worker")
    elif master.default.resources and workers.count and not _has_resources(workers):
        advice = "add resources under default_worker"
        (top / "environment" / "resources").warning(f"these are the master's alone, and workers have none; {advice}")
    return Topology(framework, Runtime.MPI if is_mpi else _runtime(framework, roles), roles)


def _find_replicas(file: Polyaxonfile, top: Cursor) -> tuple[str | None, ReplicasSection, Cursor]:
    """In `environment.replicas`, or as the old generation has it, under the framework's name."""
    framework = file.framework
    if framework and framework.lower() in FRAMEWORKS:
        framework = framework.lower()
    key, *others = file.environment.written("replicas", *FRAMEWORKS) or ["replicas"]
    at = top / "environment" / key
    for other in others:
        (top / "environment" / other).error(f"replicas are also set under {key}; keep one of the two")
    if key in FRAMEWORKS:
        if framework not in (None, key):
            at.error(f"these replicas are for {key}, but the framework is {framework}; rename this key to replicas")
        framework = key
    elif file.environment.replicas and framework is None and (top / "framework").is_valid:
        at.error(f"replicas need a framework; add a top-level `framework:` with {one_of(FRAMEWORKS)}")
    elif file.environment.replicas and framework not in FRAMEWORKS:
        advice = did_you_mean(str(framework), FRAMEWORKS) or f"write {one_of(FRAMEWORKS)}"
        (top / "framework").error(f"{shown(framework)} is not a framework that can have replicas; {advice}")
    elif framework and (guess := _misspelled_framework(framework)):
        (top / "framework").warning(f"{shown(framework)} is taken as free text, which sets up no framework; {guess}")
    return framework, getattr(file.environment, key) or ReplicasSection(), at


def _misspelled_framework(text: str) -> str | None:
    """A variant such as tensorflow-gpu is no misspelling."""
    return None if set(re.findall("[a-z]+", text.lower())) & set(FRAMEWORKS) else did_you_mean(text, FRAMEWORKS)


def _make_role(name: str, key: str, replicas: ReplicasSection, at: Cursor) -> Role:
    count_key, default_key = "n_workers" if key == "worker" else "n_ps", f"default_{key}"
    count: int = getattr(replicas, count_key)
    _warn_of_unused_keys(getattr(replicas, default_key), at / default_key)
    default = make_settings(getattr(replicas, default_key), at / default_key)
    if not count and replicas.written(default_key):
        (at / default_key).warning(f"this has no effect while {count_key} is 0; set {count_key}")
    listed = list(zip(getattr(replicas, key), at / key, strict=False))
    for section, entry in listed:
        _warn_of_unused_keys(section, entry)
    overrides = by_index(key, default, listed, count, at / count_key)
    check_size(default, count, at / default_key)
    return Role(name=name, count=count, default=default, by_index=overrides)


def _warn_of_unused_keys(section: ReplicaSection, at: Cursor) -> None:
    for key in section.written(*SharedKeys.model_fields):
        (at / key).warning(f"{key} has no effect here; set it directly under environment, for all replicas")
    if section.written("config"):
        (at / "config").warning(IGNORED)


def _runtime(framework: str | None, roles: list[Role]) -> Runtime:
    """PyTorch and TensorFlow are wired even alone, so that a distributed script also runs as one process."""
    if framework in ("pytorch", "tensorflow") or (framework in FRAMEWORKS and len(roles) > 1):
        return Runtime(framework)
    return Runtime.NONE


def _has_resources(role: Role) -> bool:
    return any(settings.resources for settings in (role.default, *role.by_index.values()))
