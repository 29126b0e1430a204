"""The keys of a TrainJob and of its runtime. What becomes part of a pod is typed by the JobSet's reader."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from polyaxon.formats.core.limits import MAX_REPLICAS
from polyaxon.formats.core.validation import Image
from polyaxon.spec.fields import Count, PositiveCount, Section, matching

API_GROUP = "trainer.kubeflow.org"
API_VERSION = f"{API_GROUP}/v1alpha1"
RUNTIME_KINDS = ("ClusterTrainingRuntime", "TrainingRuntime")
FRAMEWORKS = ("torch", "mpi", "jax", "xgboost", "flux")

Map = dict[str, Any]
Nodes = Annotated[int, Field(ge=1, le=MAX_REPLICAS)]
Processes = Annotated[
    str, matching(r"auto|cpu|gpu|[1-9][0-9]{0,4}", "a number of processes", "write one such as 2, or auto, cpu or gpu")
]


class Named(Section):
    name: str


Targets = Annotated[list[Named], Field(min_length=1, max_length=100)]


class RuntimeRef(Named):
    apiGroup: Literal["trainer.kubeflow.org"] = "trainer.kubeflow.org"
    kind: Literal["ClusterTrainingRuntime", "TrainingRuntime"] = "ClusterTrainingRuntime"


class Trainer(Section):
    image: Image | None = None
    command: list[Any] = []
    args: list[Any] = []
    env: list[Map] = []
    numNodes: Nodes | None = None
    resourcesPerNode: Map = {}
    numProcPerNode: Processes | None = None


class Download(Section):
    storageUri: str | None = None
    env: list[Map] = []
    secretRef: Named | None = None


class Initializer(Section):
    dataset: Download | None = None
    model: Download | None = None


class PodSpecOverride(Section):
    targetJobs: Targets
    serviceAccountName: Any = None
    nodeSelector: Map = {}
    affinity: Map = {}
    tolerations: list[Map] = []
    volumes: list[Map] = []
    initContainers: list[Map] = []
    containers: list[Map] = []
    schedulingGates: list[Map] = []
    imagePullSecrets: list[Map] = []


class Template(Section):
    metadata: Map = {}
    spec: Map = {}


class PodTemplateOverride(Template):
    targetJobs: Targets


class RuntimeSpecPatch(Section):
    template: Template = Template()


class RuntimePatch(Section):
    manager: str
    time: Any = None
    trainingRuntimeSpec: RuntimeSpecPatch = RuntimeSpecPatch()


class TrainJobSpec(Section):
    runtimeRef: RuntimeRef
    trainer: Trainer = Trainer()
    initializer: Initializer = Initializer()
    labels: Map = {}
    annotations: Map = {}
    podSpecOverrides: list[PodSpecOverride] = []
    podTemplateOverrides: list[PodTemplateOverride] = []
    runtimePatches: list[RuntimePatch] = []
    suspend: bool = False
    activeDeadlineSeconds: PositiveCount | None = None
    managedBy: str | None = None


class TorchPolicy(Section):
    numProcPerNode: Processes = "auto"
    elasticPolicy: Any = None
    envInjection: Any = None


class MpiPolicy(Section):
    numProcPerNode: PositiveCount = 1
    mpiImplementation: Literal["OpenMPI", "Intel", "MPICH"] = "OpenMPI"
    sshAuthMountPath: str | None = None
    runLauncherAsNode: bool = False


class NoOptions(Section):
    pass


class MlPolicy(Section):
    numNodes: Nodes = 1
    torch: TorchPolicy | None = None
    mpi: MpiPolicy | None = None
    jax: NoOptions | None = None
    xgboost: NoOptions | None = None
    flux: Any = None

    @model_validator(mode="after")
    def _has_one_framework(self) -> Self:
        self.allow_one_of(*FRAMEWORKS)
        return self

    @property
    def framework(self) -> str | None:
        return next(iter(self.written(*FRAMEWORKS)), None)


class Coscheduling(Section):
    scheduleTimeoutSeconds: Count = 0


class Volcano(Section):
    networkTopology: Any = None


class PodGroupPolicy(Section):
    coscheduling: Coscheduling | None = None
    volcano: Volcano | None = None


class RuntimeSpec(Section):
    mlPolicy: MlPolicy = MlPolicy()
    podGroupPolicy: PodGroupPolicy = PodGroupPolicy()
    template: Template
