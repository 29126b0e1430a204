"""Reads the manifest of a TrainJob, which is a JobSet that a runtime describes and the TrainJob adjusts."""

import math

from polyaxon.formats.core.reading import Given, Reading
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.validation import validate
from polyaxon.formats.kubernetes.jobset import reader as jobset
from polyaxon.formats.kubernetes.manifest import Manifest, Metadata, tags_of
from polyaxon.formats.kubernetes.mpi import check_mpi_launcher, run_mpi_agent
from polyaxon.formats.kubernetes.trainjob import patching
from polyaxon.formats.kubernetes.trainjob.runtimes import NODE, STOCK_IMAGES, TRAINER, find_runtime
from polyaxon.formats.kubernetes.trainjob.sections import (
    API_GROUP,
    API_VERSION,
    MlPolicy,
    PodGroupPolicy,
    RuntimeSpec,
    TrainJobSpec,
)
from polyaxon.formats.kubernetes.workloads import VOLCANO, check_version, reading_of
from polyaxon.spawners.plan import Runtime
from polyaxon.spawners.trainjob import PORT
from polyaxon.spec.quantities import MAX_SECONDS
from polyaxon.spec.resources import Resources
from polyaxon.spec.workload import Role, Workload

KIND = "TrainJob"


def read(at: Cursor, given: Given) -> Reading:
    check_version(at, API_VERSION)
    report, spec_at = at.report, at / "spec"
    manifest = validate(Manifest, at)
    job = validate(TrainJobSpec, spec_at) if manifest else None
    if report.errors or not (manifest and job):
        raise report.failure()
    runtime_at = find_runtime(job.runtimeRef, spec_at / "runtimeRef")
    runtime = validate(RuntimeSpec, runtime_at)
    if report.errors or not runtime:
        raise report.failure()
    policy, template = runtime.mlPolicy, runtime_at / "template"
    _check_options(job, policy, spec_at, runtime_at / "mlPolicy")
    trainer = patching.apply(job, policy, spec_at, template)
    report.raise_errors()

    spec = jobset.read_spec(template / "spec", manifest.metadata, at / "metadata", given, NODE)
    of_the_set = validate(Metadata, template / "metadata") or Metadata()
    tags = [*spec.tags, *tags_of(of_the_set, template / "metadata")]
    spec = _in_pod_group(spec.model_copy(update={"tags": tags}), runtime.podGroupPolicy, runtime_at / "podGroupPolicy")
    if trainer:
        spec = _with_trainer(spec, trainer, job, policy, template / "spec" / "replicatedJobs", spec_at / TRAINER)
    report.raise_errors()
    return reading_of(spec, report)


def _check_options(job: TrainJobSpec, policy: MlPolicy, at: Cursor, policy_at: Cursor) -> None:
    if policy.flux is not None:
        (policy_at / "flux").error("Flux is not supported; use the policy mpi, and start the ranks with mpirun")
    if policy.torch and policy.torch.elasticPolicy:
        (policy_at / "torch" / "elasticPolicy").warning("as under Kubeflow this is ignored, and numNodes counts")
    if policy.torch and policy.torch.envInjection:
        (policy_at / "torch" / "envInjection").warning("init containers do not get the PET_ variables; sidecars do")
    if policy.mpi and policy.mpi.sshAuthMountPath:
        (policy_at / "mpi" / "sshAuthMountPath").warning("no ssh keys are mounted, since mpirun needs no ssh here")
    if job.managedBy not in (None, f"{API_GROUP}/trainjob-controller"):
        (at / "managedBy").warning("no TrainJob is created for a controller to manage, so this is ignored")
    each, each_at = job.trainer.numProcPerNode, at / TRAINER / "numProcPerNode"
    if each and not (policy.torch or policy.mpi):
        each_at.warning("this is ignored, since only the runtimes for torch and MPI start several processes on a node")
    elif each and policy.mpi and not each.isdecimal():
        each_at.error("under MPI this is the slots of a host; write a number, such as 2")
    if job.trainer.command[:2] == ["tune", "run"]:
        (at / TRAINER / "command").warning("no recipe or config is added for torchtune; write both in args")


def _in_pod_group(spec: Workload, policy: PodGroupPolicy, at: Cursor) -> Workload:
    """Every gang is admitted whole, so of a pod group only its scheduler and its timeout are left."""
    changes: dict[str, object] = {}
    if policy.coscheduling and (seconds := policy.coscheduling.scheduleTimeoutSeconds):
        changes["placement_timeout"] = min(seconds, MAX_SECONDS)
    if policy.volcano and policy.volcano.networkTopology:
        (at / VOLCANO / "networkTopology").warning("this is ignored; place the pods with nodeSelector or affinity")
    if policy.volcano and spec.scheduling.scheduler_name != VOLCANO:
        (at / VOLCANO).warning(
            "the platform admits the gang whole; for Volcano to place it, add `schedulerName: volcano` to the pods"
        )
    return spec.model_copy(update={"scheduling": spec.scheduling.model_copy(update=changes)})


def _with_trainer(spec: Workload, name: str, job: TrainJobSpec, policy: MlPolicy, jobs: Cursor, at: Cursor) -> Workload:
    """Wires the trainer for its framework. Its role comes first, since a run's first replica is its rank 0."""
    trainer, each = spec.role(name), job.trainer.numProcPerNode
    options: dict[str, object] = {"training_role": name}
    if policy.torch:
        options["processes_per_node"] = _torch_processes(each or policy.torch.numProcPerNode, trainer.default.resources)
    if policy.mpi:
        nodes, slots = spec.role(NODE), policy.mpi.numProcPerNode
        options = {
            "training_role": NODE,
            "slots_per_worker": int(each or (slots if slots > 1 else nodes.default.resources.devices("gpu") or 1)),
            "launcher_has_no_rank": not policy.mpi.runLauncherAsNode,
            "mpi_implementation": policy.mpi.mpiImplementation,
        }
        trainer = _as_launcher(trainer, nodes, jobs, at)
    elif policy.framework:
        trainer = trainer.model_copy(update={"port": PORT})
    main = trainer.template.main if trainer.template else {}
    if not policy.mpi and main.get("image") in STOCK_IMAGES and not (main.get("command") or main.get("args")):
        (at / "command").blocker("the stock image trains nothing by itself; add a command, or an image of your own")
    others = sorted((role for role in spec.roles if role.name != name), key=lambda role: role.name != NODE)
    changes = {
        "runtime": Runtime.TRAINJOB,
        "framework": "pytorch" if policy.torch else policy.framework,
        "runtime_options": spec.runtime_options.model_copy(update=options),
        "roles": [trainer, *others],
    }
    return spec.model_copy(update=changes)


def _torch_processes(written: str, resources: Resources) -> str:
    if written.isdecimal() or (written != "cpu" and (written == "gpu" or resources.devices("gpu"))):
        return written
    return str(math.ceil(resources.cpu.requests or resources.cpu.limits or 1))


def _as_launcher(launcher: Role, nodes: Role, jobs: Cursor, at: Cursor) -> Role:
    """Returns the launcher, which waits for the agents on the nodes by itself, in place of their sshd."""
    job = patching.named(NODE, jobs)
    container = job and patching.main_of(job)
    assert launcher.template and launcher.batch and nodes.template and container  # noqa: PT018 - `apply` has seen to it
    check_mpi_launcher(launcher.template, at)
    run_mpi_agent(nodes.template, container)
    after = {role: status for role, status in launcher.batch.after.items() if (role, status) != (NODE, "ready")}
    after = (nodes.batch.after if nodes.batch else {}) | after
    return launcher.model_copy(update={"batch": launcher.batch.model_copy(update={"after": after})})
