"""The kinds of job that are read, and the models of their manifests, apart from the pods' specs."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.validation import Reference, Text
from polyaxon.formats.kubernetes.pod_template import TemplateSection
from polyaxon.formats.kubernetes.workloads import Limit, Ttl
from polyaxon.spawners.plan import Runtime
from polyaxon.spec.fields import Count, PositiveCount, Section, matching
from polyaxon.spec.scalars import shown

Processes = Annotated[
    str, matching(r"[1-9][0-9]{0,5}|auto|cpu|gpu|xpu", "a number of processes", "write a number, auto, cpu or gpu")
]
Port = Annotated[int, Field(ge=1, le=65535)]
VERSIONS = ("v1", "v1beta2", "v1beta1", "v1alpha2")
_MX_ROLES = ("Scheduler", "Worker", "Server", "Tuner", "TunerTracker", "TunerServer")
_PT_ROLES = ("Master", "Worker")
_MPI_ROLES = ("Launcher", "Worker")
_TF_ROLES = ("Chief", "Master", "Worker", "PS", "Evaluator")


class ReplicaSpec(Section):
    replicas: Count | None = None
    restartPolicy: Literal["Always", "OnFailure", "Never", "ExitCode"] | None = None
    template: TemplateSection


class MxReplicaSpec(ReplicaSpec):
    label: Text | None = None
    """The tuner key, as older versions give it."""


class SchedulingPolicy(Section):
    minAvailable: Count | None = None
    minResources: dict[str, str] = {}
    queue: Reference | None = None
    priorityClass: Reference | None = None
    scheduleTimeoutSeconds: Count | None = None


class RunPolicy(Section):
    cleanPodPolicy: Literal["None", "Running", "All"] = "None"
    ttlSecondsAfterFinished: Ttl | None = None
    activeDeadlineSeconds: PositiveCount | None = None
    backoffLimit: Limit | None = None
    suspend: bool = False
    schedulingPolicy: SchedulingPolicy = SchedulingPolicy()
    managedBy: str | None = None


class JobSpec(RunPolicy):
    """A job's `spec`. Older versions have the run policy's keys directly in it."""

    runPolicy: RunPolicy = RunPolicy()


class MxSpec(JobSpec):
    mxReplicaSpecs: dict[str, MxReplicaSpec]
    jobMode: Literal["MXTrain", "MXTune"] | None = None
    successPolicy: Literal["AllWorkers", ""] = ""


class TfSpec(JobSpec):
    tfReplicaSpecs: dict[str, ReplicaSpec]
    successPolicy: Literal["AllWorkers", ""] = ""
    enableDynamicWorker: bool = False


class Setting(Section):
    key: Text
    value: Text = ""


class ElasticPolicy(Section):
    minReplicas: PositiveCount | None = None
    maxReplicas: PositiveCount | None = None
    rdzvBackend: Reference = "c10d"
    rdzvHost: Text | None = None
    rdzvPort: Port | None = None
    rdzvId: Text | None = None
    rdzvConf: list[Setting] = []
    maxRestarts: Count | None = None
    standalone: bool = False
    nProcPerNode: PositiveCount | None = None
    metrics: list[Any] = []

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.minReplicas and self.maxReplicas and self.minReplicas > self.maxReplicas:
            raise ValueError("minReplicas is above maxReplicas; lower it, or raise maxReplicas")
        return self


class PyTorchSpec(JobSpec):
    pytorchReplicaSpecs: dict[str, ReplicaSpec]
    nprocPerNode: Processes = "auto"
    elasticPolicy: ElasticPolicy | None = None


class MpiSpec(JobSpec):
    mpiReplicaSpecs: dict[str, ReplicaSpec]
    slotsPerWorker: PositiveCount = 1
    mainContainer: str | None = None
    runLauncherAsWorker: bool = False
    mpiImplementation: Literal["OpenMPI", "Intel", "MPICH"] = "OpenMPI"
    launcherCreationPolicy: Literal["AtStartup", "WaitForWorkersReady"] | None = None
    """Has no effect: the launcher always starts its command once the workers answer."""
    sshAuthMountPath: str | None = None


@dataclass(frozen=True)
class JobKind:
    name: str
    framework: str
    section: type[JobSpec]
    roles_key: str
    roles: tuple[str, ...]
    """The roles' names, in rank order."""
    port_name: str
    port: int
    restart_policy: str = "Never"
    versions: tuple[str, ...] = VERSIONS

    @property
    def runtime(self) -> Runtime:
        return Runtime(self.name.lower())


_KINDS = (
    JobKind("MXJob", "mxnet", MxSpec, "mxReplicaSpecs", _MX_ROLES, "mxjob-port", 9091),
    JobKind("TFJob", "tensorflow", TfSpec, "tfReplicaSpecs", _TF_ROLES, "tfjob-port", 2222),
    JobKind(
        "PyTorchJob", "pytorch", PyTorchSpec, "pytorchReplicaSpecs", _PT_ROLES, "pytorchjob-port", 23456, "OnFailure"
    ),
    JobKind("MPIJob", "mpi", MpiSpec, "mpiReplicaSpecs", _MPI_ROLES, "mpi-port", 9999, versions=(*VERSIONS, "v2beta1")),
)
KINDS = {kind.name: kind for kind in _KINDS}


def kind_of(at: Cursor) -> JobKind:
    """Returns the manifest's kind. Raises InvalidSpec for another version, as every key would then be an error."""
    kind, version = KINDS[str((at / "kind").node.value)], (at / "apiVersion").node.value
    if version in [f"kubeflow.org/{known}" for known in kind.versions]:
        return kind
    advice = f"write kubeflow.org/v1, whose spec has {kind.roles_key}"
    (at / "apiVersion").error(f"{shown(version)} is not a version of {kind.name} that is read; {advice}")
    raise at.report.failure()
