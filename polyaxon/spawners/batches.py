"""The spawners of Kubernetes' Job and JobSet, with the variable, names and labels that their controllers give."""

import hashlib
import json

from polyaxon.spawners import pytorch
from polyaxon.spawners.plan import TEMPLATE_COMMAND, Duty, Identity, Launch, LaunchTarget, Replica, Turn
from polyaxon.spec.batches import Batch
from polyaxon.spec.workload import Role, Workload

INDEX_VARIABLE = "JOB_COMPLETION_INDEX"
JOB = "batch.kubernetes.io/"
INDEX_KEY = f"{JOB}job-completion-index"
JOBSET = "jobset.sigs.k8s.io/"
DEFAULT_GROUP = "default"
MAX_LABEL = 63


def duty(spec: Workload, replica: Replica) -> Duty:
    return Duty.LEADER if _batch(spec.role(replica.role)).decides else Duty.SERVICE


def launch(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    role = spec.role(replica.role)
    batch, index = _batch(role), _turn(role, replica).completion
    env = {"GLOO_SOCKET_IFNAME": pytorch.LOOPBACK_INTERFACE} if target.one_machine else {}
    if batch.is_indexed:
        env[INDEX_VARIABLE] = str(index)
    if batch.is_indexed and not replica.settings.resources.devices("tpu"):  # on TPUs JAX does not ask Kubernetes
        first = replica.index - replica.index % batch.parallelism
        defaults = {"coordinator": [role.name, first], "num_processes": batch.parallelism, "process_id": index}
        env |= {"POLYAXON_HOOKS": "jax-defaults", "POLYAXON_JAX_DEFAULTS": json.dumps(defaults)}
    written = {variable["name"] for variable in role.template.main.get("env", [])} if role.template else set()
    return Launch(TEMPLATE_COMMAND, {name: value for name, value in env.items() if name not in written})


def job_identity(spec: Workload, replica: Replica) -> Identity:
    return _in_job(spec.role(replica.role), replica, spec.runtime_options.object_name)


def jobset_identity(spec: Workload, replica: Replica) -> Identity:
    options, role = spec.runtime_options, spec.role(replica.role)
    number, turn = replica.index // _batch(role).parallelism, _turn(role, replica)
    job, group = f"{options.object_name}-{role.name}-{number}", options.role_groups.get(role.name, DEFAULT_GROUP)
    peers = [other for other in spec.roles if options.role_groups.get(other.name, DEFAULT_GROUP) == group]
    values = {
        "jobset-name": options.object_name,
        "jobset-uid": turn.run,
        "replicatedjob-name": role.name,
        "replicatedjob-replicas": _jobs([role]),
        "global-replicas": _jobs(spec.roles),
        "job-index": number,
        "job-global-index": _jobs(spec.roles[: spec.roles.index(role)]) + number,
        "job-key": _unique(turn, job),
        "group-name": group,
        "group-replicas": _jobs(peers),
        "job-group-index": _jobs(peers[: peers.index(role)]) + number,
        "restart-attempt": turn.restarts,
        "coordinator": options.coordinator,
    }
    own = {JOBSET + key: str(value) for key, value in values.items() if value is not None}
    in_job = _in_job(role, replica, job)
    return Identity(in_job.hostname, {**in_job.labels, **_fitting(own)}, {**in_job.annotations, **own})


def completion_name(spec: Workload, replica: Replica) -> str | None:
    """Names, within the run, the completion of a replica that runs several."""
    role = spec.role(replica.role)
    if not role.takes_turns:
        return None
    job = f"{role.name}-{replica.index // _batch(role).parallelism}-" if _jobs(spec.roles) > 1 else ""
    return f"{job}completion-{_turn(role, replica).completion}"


def _in_job(role: Role, replica: Replica, job: str) -> Identity:
    batch, turn = _batch(role), _turn(role, replica)
    names = {"job-name": job, "controller-uid": _unique(turn, job)}
    labels = _fitting(names | {JOB + key: value for key, value in names.items()})
    if not batch.is_indexed:
        return Identity(role.template.pod.get("hostname") if role.template else None, labels)
    index = {INDEX_KEY: str(turn.completion)}
    failures = {f"{JOB}job-index-failure-count": str(turn.failures)} if batch.max_failures_per_index is not None else {}
    return Identity(f"{job}-{turn.completion}", labels | index, index | failures)


def _unique(turn: Turn, job: str) -> str:
    """Returns a value that no other run has, and no real Job, whose controller would adopt the pods that had it."""
    return hashlib.sha256(f"{turn.run}/{job}".encode()).hexdigest()[:40]


def _turn(role: Role, replica: Replica) -> Turn:
    """Returns the replica's turn, or before it has one, the first that it would get."""
    return replica.turn or Turn(replica.index % _batch(role).parallelism)


def _batch(role: Role) -> Batch:
    return role.batch or Batch(parallelism=role.count, completions=role.count, is_indexed=True)


def _jobs(roles: list[Role]) -> int:
    return sum(role.count // _batch(role).parallelism for role in roles)


def _fitting(labels: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in labels.items() if len(value) <= MAX_LABEL}
