"""What each kind asks of its roles, and the options that only it has."""

from collections.abc import Mapping
from typing import Any

from polyaxon.formats.core.report import Cursor
from polyaxon.formats.kubernetes.kubeflow.sections import ElasticPolicy, JobSpec, MpiSpec, MxSpec, PyTorchSpec, TfSpec
from polyaxon.spawners.kubeflow import mpijob
from polyaxon.spawners.kubeflow.tfjob import CHIEFS
from polyaxon.spec.workload import Completion, Rendezvous, Role, RuntimeOptions

_SINGLE_ROLES = ("scheduler", "chief", "master", "launcher")
_MX_MODES = {"MXTrain": {"scheduler", "server", "worker"}, "MXTune": {"tuner", "tunertracker", "tunerserver"}}


def make_options(job: JobSpec, roles: list[Role], places: Mapping[str, Cursor], at: Cursor) -> RuntimeOptions:
    counts = {role.name: role.count for role in roles}
    for name in _SINGLE_ROLES:
        if counts.get(name, 0) > 1:
            (places[name] / "replicas").error(f"a job has one {places[name].key} at most; write 1")
    match job:
        case MxSpec():
            _check_mode(job, counts, places, at)
            return RuntimeOptions(needs_all_workers=bool(job.successPolicy) and "worker" in counts)
        case TfSpec():
            return _tensorflow(job, counts, places, at)
        case PyTorchSpec():
            return _pytorch(job, counts, at)
        case MpiSpec():
            return _mpi(job, roles, places, at)
    return RuntimeOptions()


def completion(role: Role, roles: list[Role], options: RuntimeOptions) -> Completion:
    if role.name == "worker" and options.has_dynamic_workers:
        return Completion(min_failed=None)
    if role.name == "worker" and options.elastic and len(roles) == 1:
        return Completion(min_succeeded=1)
    return Completion()


def _check_mode(job: MxSpec, counts: dict[str, int], places: Mapping[str, Cursor], at: Cursor) -> None:
    mode = job.jobMode or ("MXTune" if counts.keys() & _MX_MODES["MXTune"] else "MXTrain")
    for name in counts.keys() - _MX_MODES[mode]:
        places[name].error(f"this is not a role of jobMode {mode}; remove it, or change the mode and the other roles")
    if mode == "MXTune" and job.successPolicy:
        (at / "successPolicy").warning("this has no effect in jobMode MXTune, where the Tuner decides")
    if mode == "MXTune" and "tuner" not in counts:
        (at / "mxReplicaSpecs").error("jobMode MXTune needs a Tuner; add one")
    elif mode == "MXTrain" and counts != {"worker": 1} and (lacking := _MX_MODES[mode] - counts.keys()):
        advice = f"add {' and '.join(sorted(map(str.title, lacking)))}"
        (at / "mxReplicaSpecs").error(f"jobMode MXTrain needs all of its three roles, or one Worker alone; {advice}")


def _tensorflow(job: TfSpec, counts: dict[str, int], places: Mapping[str, Cursor], at: Cursor) -> RuntimeOptions:
    if counts.keys() >= CHIEFS:
        places["master"].error("Chief and Master exclude each other; keep one of them")
    elif not counts.keys() & {*CHIEFS, "worker"}:
        (at / "tfReplicaSpecs").error("no replica here can decide the result; add a Chief or a Worker")
    elif job.successPolicy and counts.keys() & CHIEFS:
        (at / "successPolicy").warning("as under Kubeflow, this has no effect beside a Chief or Master, which decides")
    return RuntimeOptions(needs_all_workers=bool(job.successPolicy), has_dynamic_workers=job.enableDynamicWorker)


def _pytorch(job: PyTorchSpec, counts: dict[str, int], at: Cursor) -> RuntimeOptions:
    policy = job.elasticPolicy
    if not counts:
        (at / "pytorchReplicaSpecs").error("there is no replica; add a Master or a Worker")
    if policy is None:
        return RuntimeOptions(processes_per_node=job.nprocPerNode)
    if policy.nProcPerNode and job.written("nprocPerNode"):
        (at / "nprocPerNode").error("elasticPolicy.nProcPerNode is set too; keep one of them")
    each = str(policy.nProcPerNode or job.nprocPerNode)
    return RuntimeOptions(processes_per_node=each, elastic=_elastic(policy, counts, at / "elasticPolicy"))


def _elastic(policy: ElasticPolicy, counts: dict[str, int], at: Cursor) -> Rendezvous:
    pods, fewest = sum(counts.values()), policy.minReplicas or policy.maxReplicas or counts.get("worker", 1)
    if policy.metrics:
        (at / "metrics").warning(f"there is no autoscaling, so metrics is ignored and the job keeps {pods} replicas")
    if fewest > pods > 0 and not policy.standalone:
        at.blocker(f"the rendezvous waits for {fewest} replicas, and only {pods} will start; lower minReplicas")
    return Rendezvous(
        min_replicas=fewest,
        max_replicas=policy.maxReplicas or fewest,
        backend=policy.rdzvBackend,
        host=policy.rdzvHost,
        port=policy.rdzvPort,
        id=policy.rdzvId,
        conf={setting.key: setting.value for setting in policy.rdzvConf},
        max_restarts=policy.maxRestarts,
        standalone=policy.standalone,
    )


def _mpi(job: MpiSpec, roles: list[Role], places: Mapping[str, Cursor], at: Cursor) -> RuntimeOptions:
    if not any(role.name == "launcher" for role in roles):
        (at / "mpiReplicaSpecs").error("an MPIJob needs a Launcher; add one")
    if job.sshAuthMountPath:
        (at / "sshAuthMountPath").warning("no ssh keys are mounted, since mpirun reaches the workers without ssh")
    for role in roles:
        assert role.template
        containers = places[role.name] / "template" / "spec" / "containers"
        main = containers / role.template.pod["containers"].index(role.template.main)
        has_command, has_args = bool(role.template.main.get("command")), bool(role.template.main.get("args"))
        if role.name == "worker" and not mpijob.runs_beside_the_agent(role.template):
            _replace_with_the_agent(role.template.main, main)
        elif role.name == "launcher" and not has_command:
            reason = "a launcher is started without its image's entrypoint"
            if has_args:
                (main / "args").warning(f"{reason}, so these args are the whole command; if it is needed, add command")
            else:
                (main / "command").blocker(f"{reason}, so it needs a command; write the entrypoint here")
    return RuntimeOptions(
        slots_per_worker=job.slotsPerWorker,
        launcher_has_no_rank=not job.runLauncherAsWorker,
        mpi_implementation=job.mpiImplementation,
    )


def _replace_with_the_agent(container: dict[str, Any], at: Cursor) -> None:
    if container.get("command"):
        (at / "command").warning("the platform's agent runs in place of sshd")
    elif container.get("args"):
        (at / "args").warning("the platform's agent runs in place of the image's entrypoint and these args")
    for probe in ("startupProbe", "livenessProbe"):
        if container.pop(probe, None):
            (at / probe).warning("this is ignored, since it would kill the platform's agent, which replaces sshd")
