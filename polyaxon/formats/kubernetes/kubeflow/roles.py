"""Turns replica specs into roles and runtime options, and checks what each kind of job asks of its roles."""

from collections.abc import Mapping
from typing import Any

from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.kubernetes.kubeflow import sections
from polyaxon.formats.kubernetes.kubeflow.sections import JobKind, JobSpec, MpiSpec, MxSpec, PyTorchSpec, TfSpec
from polyaxon.formats.kubernetes.mpi import check_mpi_launcher, run_mpi_agent
from polyaxon.formats.kubernetes.pod_template import containers_at, lift_settings, read_pod
from polyaxon.formats.kubernetes.workloads import fits
from polyaxon.spawners.kubeflow import CHIEFS, TUNER_KEY
from polyaxon.spawners.plan import Duty
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.pod_template import PodTemplate
from polyaxon.spec.workload import Completion, Rendezvous, Restart, Role, RuntimeOptions, Workload

RESTARTS = {
    "Never": Restart.NEVER,
    "OnFailure": Restart.ON_FAILURE,
    "Always": Restart.ALWAYS,
    "ExitCode": Restart.ON_SIGNAL,
}
_SINGLE_ROLES = ("scheduler", "chief", "master", "launcher")
_MX_MODES = {"MXTrain": {"scheduler", "server", "worker"}, "MXTune": {"tuner", "tunertracker", "tunerserver"}}


def find_roles(kind: JobKind, at: Cursor) -> dict[str, Cursor]:
    """Returns where each role is written, by its name in lower case and in rank order."""
    known, found = [name.lower() for name in kind.roles], {}
    for role in at:
        if role.key.lower() not in known:
            advice = did_you_mean(role.key, kind.roles) or f"write {one_of(kind.roles)}"
            role.refuse(f"{kind.name} has no such role; {advice}")
        elif role.key.lower() in found:
            role.refuse("this role is already given, in another case; keep one of the two")
        else:
            found[role.key.lower()] = role
    return {name: found[name] for name in known if name in found}


def make_roles(kind: JobKind, job: JobSpec | None, places: dict[str, Cursor], prefix: str | None) -> list[Role]:
    specs: dict[str, sections.ReplicaSpec] = getattr(job, kind.roles_key, {})
    roles: list[Role] = []
    for name, at in places.items():
        pod_at = at / "template" / "spec"
        pod, section = read_pod(pod_at), specs.get(at.key)
        if not (job and pod and section and (main := _main(kind, job, name, pod.spec, pod_at))):
            continue
        settings = lift_settings(section.template, pod, at / "template")
        if isinstance(section, sections.MxReplicaSpec) and section.label:
            settings = settings.model_copy(update={"annotations": {TUNER_KEY: section.label} | settings.annotations})
        idle = isinstance(job, MpiSpec) and name == "worker"
        # The template's own affinities may select by the operator's labels.
        own = {"replica-type": name, "replica-index": "{index}", "job-name": prefix or ""}
        labels = {f"training.kubeflow.org/{key}": value for key, value in own.items()}
        role = Role(
            name=name,
            count=int(not idle) if section.replicas is None else section.replicas,
            default=settings,
            restart=_restart(kind, section, pod.spec, pod_at),
            port=_port(kind, main, pod_at),
            template=PodTemplate(pod=pod.spec, container=main["name"], host_prefix=prefix, labels=labels),
        )
        if fits(role, roles, at / "replicas", at / "template") and role.count:
            roles.append(role)
    return roles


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


def check_plan(spec: Workload, places: Mapping[str, Cursor]) -> None:
    plan = make_plan(spec)
    for first in (replica for replica in plan.replicas if replica.index == 0):
        at, ours = places[first.role], plan.dry_run(first).env
        if spec.role(first.role).restart is Restart.ALWAYS and plan.duty(first) is Duty.LEADER:
            advice = "write OnFailure, unless it is to run until it is stopped"
            (at / "restartPolicy").warning(f"this role decides the result, so Always can never succeed; {advice}")
        if spec.role(first.role).restart in (Restart.ON_FAILURE, Restart.ALWAYS):
            _warn_of_other_containers(spec.role(first.role), at / "template" / "spec")
        for variable in (found for container in containers_at(at / "template" / "spec") for found in container / "env"):
            name = str((variable / "name").node.value)
            if name in ours and ours[name] != (variable / "value").node.value:
                variable.warning(f"the platform sets {name}, which replaces this value; to override it, use --env")


def _main(kind: JobKind, job: JobSpec, role: str, pod: dict[str, Any], at: Cursor) -> dict[str, Any] | None:
    containers: dict[str, dict[str, Any]] = {container["name"]: container for container in pod["containers"]}
    wanted = kind.framework
    if isinstance(job, MpiSpec):
        is_named = job.mainContainer in containers or role == "worker"
        wanted = (job.mainContainer if is_named else None) or next(iter(containers), "")
    if wanted not in containers and not any(container.node.failed for container in at / "containers"):
        problem = f"none is named {wanted}" if containers else "this is empty"
        (at / "containers").error(f"{problem}; {kind.name} needs {f'a container named {wanted}' if wanted else 'one'}")
    return containers.get(wanted)


def _restart(kind: JobKind, section: sections.ReplicaSpec, pod: dict[str, Any], at: Cursor) -> Restart:
    policy = section.restartPolicy or kind.restart_policy
    if pod.pop("restartPolicy", policy) != policy:
        advice = "write restartPolicy beside replicas"
        (at / "restartPolicy").warning(f"as under Kubeflow, the role's policy ({policy}) replaces this one; {advice}")
    return RESTARTS[policy]


def _port(kind: JobKind, main: dict[str, Any], at: Cursor) -> int:
    ports = main.setdefault("ports", [])
    if not any(port.get("name") == kind.port_name for port in ports):
        ports.append({"name": kind.port_name, "containerPort": kind.port})
    number: int = next(port["containerPort"] for port in ports if port.get("name") == kind.port_name)
    if not 0 < number < 2**16:
        (at / "containers").error(f"{kind.port_name} is {number}, which is no port; write 1 to 65535")
    return number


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


def _elastic(policy: sections.ElasticPolicy, counts: dict[str, int], at: Cursor) -> Rendezvous:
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
        (run_mpi_agent if role.name == "worker" else check_mpi_launcher)(role.template, main)
    return RuntimeOptions(
        slots_per_worker=job.slotsPerWorker,
        launcher_has_no_rank=not job.runLauncherAsWorker,
        mpi_implementation=job.mpiImplementation,
    )


def _warn_of_other_containers(role: Role, pod: Cursor) -> None:
    """Warns that only the main container is restarted. Under Kubeflow, kubelet restarts any of them."""
    assert role.template
    for container in containers_at(pod):
        if (container / "name").node.value == role.template.container or (container / "restartPolicy").is_written:
            continue
        is_init = container.path[-2] == "initContainers"
        advice = "let it retry by itself" if is_init else "move it to initContainers, with `restartPolicy: Always`"
        container.warning(f"only the main container is started again after a failure; if this one may fail, {advice}")
