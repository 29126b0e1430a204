"""The Workload: one gang of replicas. It is stored as JSON with its experiment, so a new field needs a default."""

import posixpath
from collections.abc import Callable
from enum import StrEnum
from typing import Any, ClassVar, Literal, Self

from polyaxon.spec.attachments import StorageRequest
from polyaxon.spec.batches import Batch, Recovery
from polyaxon.spec.fields import Frozen
from polyaxon.spec.init import Context, InitStep
from polyaxon.spec.kinds import Kind
from polyaxon.spec.metric_source import MetricSource
from polyaxon.spec.objects import Objects
from polyaxon.spec.placeholders import with_texts
from polyaxon.spec.pod_template import PodTemplate
from polyaxon.spec.resources import Bounds, Resources
from polyaxon.spec.service import Service

MAX_PRIORITY = 10**6
"""The highest priority. Its negative is the lowest."""
KUEUE_LABEL = "kueue.x-k8s.io/queue-name"
VOLCANO_QUEUE = "scheduling.volcano.sh/queue-name"
DEFAULT_SCHEDULER = "default-scheduler"


class Restart(StrEnum):
    """The restart policy of a role: when one replica is started again while its peers run on."""

    NEVER = "never"
    ON_FAILURE = "on_failure"
    ALWAYS = "always"
    ON_SIGNAL = "on_signal"
    """Restarts after an exit code of 128 or more."""


class Completion(Frozen):
    """How many of a role's replicas must fail, or succeed, for the experiment to do so. None means never."""

    min_failed: int | None = 1
    min_succeeded: int | None = None


class Accelerator(Frozen):
    type: str | None = None
    driver: str | None = None
    topology: str | None = None
    resource: str | None = None
    """The Kubernetes resource name. Unless a pod template gives it, it is filled in at submission."""


class ReplicaSettings(Frozen):
    """The resources, placement and metadata of one replica. Placement is in Kubernetes' own shape."""

    resources: Resources = Resources()
    accelerators: dict[str, Accelerator] = {}
    """The kind of each device, under the keys `gpu` and `tpu`."""
    preemptible: bool | None = None
    node_selector: dict[str, str] = {}
    affinity: dict[str, Any] = {}
    tolerations: list[dict[str, Any]] = []
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    runtime_class_name: str | None = None


class Role(Frozen):
    name: str
    count: int = 1
    default: ReplicaSettings = ReplicaSettings()
    by_index: dict[int, ReplicaSettings] = {}
    """The settings of single replicas. They are complete: the reader has filled in the defaults."""
    command: str | None = None
    image: str | None = None
    """The role's own image. It and `command` override the Workload's."""
    template: PodTemplate | None = None
    init: list[InitStep] = []
    """What is prepared in the Workload's `context`, in order, before the template's own init containers."""
    port: int | None = None
    """The port that a replica listens on in a pod, if it is not the default."""
    restart: Restart = Restart.NEVER
    completion: Completion = Completion()
    batch: Batch | None = None
    """Its work, if that is counted in completions. Then every role has one, and it overrides the two above."""

    @property
    def takes_turns(self) -> bool:
        """Whether it has more completions than replicas, so that a replica's name does not tell what it runs."""
        return bool(self.batch and self.batch.size > self.batch.parallelism)

    def settings(self, index: int) -> ReplicaSettings:
        return self.by_index.get(index, self.default)

    def with_settings(self, change: Callable[[ReplicaSettings], ReplicaSettings]) -> Self:
        by_index = {index: change(settings) for index, settings in self.by_index.items()}
        return self.model_copy(update={"default": change(self.default), "by_index": by_index})


class Environment(Frozen):
    """The variables, secrets and volumes that all replicas share."""

    env: dict[str, str] = {}
    service_account: str | None = None
    image_pull_secrets: list[str] = []
    secret_refs: list[str] = []
    config_map_refs: list[str] = []
    data_refs: list[str] = []
    connections: list[str] = []
    """Entries of the catalogue by name alone. Each volume, secret and config map that has one of them is attached."""
    mount_paths: dict[str, str] = {}
    """The path in the working folder at which the job finds each volume, by the volume's name."""
    artifact_refs: list[str] = []
    outputs_refs: list[str] = []
    """Earlier runs whose outputs this one reads, as `experiments.ID` or `jobs.ID`."""
    output_params: dict[str, tuple[str, str]] = {}
    """The upstream run and the name of its output, for each param that such an output supplies."""
    ended_runs: list[int] = []
    """The runs whose files an earlier step's outputs have named. They have ended, but need not have succeeded."""
    storage: StorageRequest | None = None
    security_context: dict[str, Any] = {}
    """A SecurityContext as JSON. It is for all replicas, since they share files."""


class Build(Frozen):
    image: str | None = None
    dockerfile: str | None = None
    ref: str | None = None
    context: str | None = None
    prepared_in: Context | None = None
    """If set, `context` and `dockerfile` are absolute paths in this folder, which `init` fills."""
    init: list[InitStep] = []
    steps: list[str] = []
    inputs: list[str] | None = None
    """The files that the build reads, relative to the context. None means that the file does not list them."""
    env_vars: list[tuple[str, str]] = []
    """The image's variables. As in a Dockerfile, a value may use earlier ones: `$PYTHONPATH:/code`."""
    commit: str | None = None
    branch: str | None = None
    destination: str = ""
    """The name by which later runs of the project find its image."""
    nocache: bool = False
    backend: str | None = None
    settings: ReplicaSettings = ReplicaSettings()
    environment: Environment = Environment()
    """The builder's environment. Like `settings`, it does not apply to the run."""

    @property
    def needs_builder(self) -> bool:
        return bool(self.steps or self.dockerfile or self.ref)


class Termination(Frozen):
    """When an experiment is ended or started again. Times are seconds."""

    timeout: float | None = None
    deadline: float | None = None
    """The limit on active time. Unlike `timeout`, it counts starts and back-offs, and a suspension resets it."""
    start_timeout: float = 15 * 60
    stall_timeout: float | None = None
    idle_timeout: float | None = None
    """How long a service may go unused. None leaves it to the server, and 0 means for ever."""
    drain_timeout: float = 5 * 60
    grace_period: float = 30
    ttl: float = 0
    keeps_stopped: bool = True
    """Whether the ttl also keeps the pods that had to be stopped."""
    forgives_stragglers: bool = False
    """Whether a replica may fail, once the experiment's success is decided."""
    max_restarts: int = 0
    max_replica_restarts: int | None = None
    """The limit on restarts of single replicas, summed over one attempt."""
    max_disruptions: int = 10
    recoveries: list[Recovery] = []
    """The first that matches a failed batch applies. If none does, all start afresh, up to `max_restarts` times."""
    needs_all_batches: bool = True
    """Whether every batch that decides must succeed, or only one."""


class Scheduling(Frozen):
    priority: int = 0
    allow_preemption: bool = False
    placement_timeout: float = 30
    scheduler_name: str | None = None
    priority_class_name: str | None = None
    queue: str | None = None
    suspended: bool = False
    """Whether it is created suspended, and so waits to be unsuspended."""


class WorkingFolder(Frozen):
    exclude: list[str] = []
    """Patterns, as in a .gitignore, for the files that the run writes there but that are not saved."""


class AdmissionPolicy(Frozen):
    """How the cluster profile and the checks at submission treat a workload."""

    has_default_requests: bool = False
    """The profile's `submit` requests fill in its cpu and memory, in place of the default resources."""
    spot_nodes: Literal["allow", "avoid"] | None = None
    spot_tpu: bool = False
    """It asks for the preemptible kind of TPU, where its size has one."""
    force: bool = False
    """It is accepted even if the cluster could not run it as it is now."""


class Rendezvous(Frozen):
    """The settings of PyTorch's elastic rendezvous."""

    min_replicas: int
    max_replicas: int
    backend: str = "c10d"
    host: str | None = None
    port: int | None = None
    id: str | None = None
    conf: dict[str, str] = {}
    max_restarts: int | None = None
    standalone: bool = False


class RuntimeOptions(Frozen):
    """The options of the spawners. Each spawner reads those that its framework has."""

    needs_all_workers: bool = False
    has_dynamic_workers: bool = False
    processes_per_node: str = "auto"
    elastic: Rendezvous | None = None
    slots_per_worker: int = 1
    launcher_has_no_rank: bool = False
    mpi_implementation: str = "OpenMPI"
    role_names: dict[str, str] = {}
    """Each role's name as the file spelt it."""
    ordered_params: str = "{}"
    """The params as JSON text, for a script that depends on their order, which a database does not keep."""
    sweep_id: int = 0
    trial_number: int = 0
    object_name: str = ""
    """The name of the manifest's object, from which its pods' names and labels are made."""
    training_role: str = ""
    """The role whose replicas form the framework's group, where other roles only prepare their work."""
    coordinator: str | None = None
    role_groups: dict[str, str] = {}


class Scope(Frozen):
    """What a pipeline or a schedule gives to the templates of a file that it runs."""

    inherited: dict[str, Any] = {}
    """Params that the file has unless it sets them itself."""
    values: dict[str, Any] = {}
    """Names that templates may use, and that are no params."""
    literal: list[str] = []
    """The given params that have been rendered already."""
    data: list[str] = []
    """The names, of any of these, whose values came from a run. They never become shell code."""
    unknown: list[str] = []
    """The names that have no value until the file runs. What uses them is left out of a preview."""
    missing: dict[str, str] = {}
    """Why each of these `values` does not exist, which is an error unless a template has a default for it."""

    def with_data(self, names: list[str]) -> Self:
        """Returns the scope in which these given params came from a run."""
        return self.model_copy(update={"literal": [*self.literal, *names], "data": [*self.data, *names]})


class Template(Frozen):
    """A compiled file, which `formats.reader.instantiate` turns into a Workload once it is given params.

    It is stored, so a reader must keep the meaning of every `content` that a release has written.
    """

    dialect: str
    content: str = "null"
    """JSON text, in a shape of that dialect's own. As text, its maps keep their order in any database."""
    base: "Workload | None" = None
    """The part of the Workload that no param changes, if the dialect knows it beforehand."""
    params: dict[str, Any] = {}
    """Values for the params that are not given."""
    env: dict[str, str] = {}
    """The variables that a step gives to its file."""
    scope: Scope = Scope()

    def with_data(self, names: list[str]) -> Self:
        return self.model_copy(update={"scope": self.scope.with_data(names)})


class Workload(Frozen):
    """The operation that runs one gang."""

    type: Literal["workload"] = "workload"
    dialect: str = ""
    """The reader whose advice its messages give, if that reader has advice of its own."""
    kind: Kind
    name: str | None = None
    description: str = ""
    tags: list[str] = []
    framework: str | None = None
    backend: str | None = None
    """The file's `backend`, in lower case. A notebook's is `notebook` or `lab`."""
    runtime: str = "none"
    """The name of its spawner."""
    runtime_options: RuntimeOptions = RuntimeOptions()
    roles: list[Role] = []
    """The roles that have replicas, in rank order: master, worker, then ps (MXNet: server)."""
    params: dict[str, Any] = {}
    command: str | None = None
    """The shell script to run, with its templates rendered."""
    strict_shell: bool = False
    """Whether a script, this or a role's, fails when any of its commands fails. Otherwise only its last counts."""
    folder: str = ""
    """The folder of the code in which the command starts, if that is not its top."""
    context: Context | None = None
    """If set, each replica has this folder, and the placeholders in the Workload are filled in when it starts."""
    log_level: str = "INFO"
    log_formatter: str | None = None
    build: Build = Build()
    environment: Environment = Environment()
    objects: Objects = Objects()
    termination: Termination = Termination()
    scheduling: Scheduling = Scheduling()
    working_folder: WorkingFolder = WorkingFolder()
    admission: AdmissionPolicy = AdmissionPolicy()
    metric_source: MetricSource | None = None
    service: Service = Service()
    """For the kind `service` only. `spec/service.py` says how a reader makes one."""
    template: Template | None = None
    """The compiled file, if there are `output_params`. It is instantiated again once their values are known."""

    search: ClassVar[None] = None

    @property
    def workload(self) -> Self:
        return self

    def with_workload(self, workload: "Workload") -> "Workload":
        return workload

    def role(self, name: str) -> Role:
        return next(role for role in self.roles if role.name == name)

    def all_settings(self) -> list[ReplicaSettings]:
        return [settings for role in self.roles for settings in (role.default, *role.by_index.values())]

    def with_settings(self, change: Callable[[ReplicaSettings], ReplicaSettings]) -> Self:
        return self.model_copy(update={"roles": [role.with_settings(change) for role in self.roles]})

    def with_env(self, env: dict[str, str]) -> Self:
        return self.model_copy(update={"environment": self.environment.model_copy(update={"env": env})})

    def with_texts(self, change: Callable[[str], str]) -> Self:
        """Returns it with a change made to each text that reaches its jobs."""
        changed = self.model_validate(with_texts(self.model_dump(exclude={"template"}), change))
        return changed.model_copy(update={"template": self.template})

    def as_step(self, folder: str, ended_runs: list[int]) -> Self:
        """Returns it as it runs in a pipeline: its relative paths start in `folder`, and it reads those runs' files."""
        if not (folder or ended_runs):
            return self
        environment = self.environment.model_copy(update={"ended_runs": ended_runs})
        exclude = [_within(folder, pattern) for pattern in self.working_folder.exclude]
        build = self.build
        if folder and (build.steps or build.dockerfile) and not build.prepared_in:
            paths = {"context": build.context or ".", "dockerfile": build.dockerfile}
            build = build.model_copy(update={key: posixpath.join(folder, path) for key, path in paths.items() if path})
        changes = {"environment": environment, "build": build, "working_folder": WorkingFolder(exclude=exclude)}
        return self.model_copy(update={"folder": folder, **changes})

    def without_accelerators(self) -> Self:
        def strip(settings: ReplicaSettings) -> ReplicaSettings:
            resources = settings.resources.model_copy(update={"gpu": Bounds(), "tpu": Bounds()})
            return settings.model_copy(update={"resources": resources, "accelerators": {}})

        roles = [
            role.with_settings(strip).model_copy(update={"template": role.template and role.template.without_devices()})
            for role in self.roles
        ]
        return self.model_copy(update={"roles": roles})

    @property
    def dns_names(self) -> list[str]:
        """The subdomains and Services by which its replicas find each other, within one attempt."""
        subdomains = (role.template.subdomain for role in self.roles if role.template and role.template.subdomain)
        return list(dict.fromkeys([*subdomains, *(service.name for service in self.objects.services)]))

    @property
    def may_have_dependencies(self) -> bool:
        """Whether it can depend on another experiment, for its image or for outputs."""
        return bool(self.build.needs_builder or self.environment.outputs_refs or self.environment.ended_runs)

    @property
    def script(self) -> str:
        """The command of a Workload that is about to run; submission refuses one that has none."""
        if self.command is None:
            raise ValueError("this Workload has no command")
        return self.command


def _within(folder: str, pattern: str) -> str:
    """Moves a .gitignore's pattern into a folder. One with no slash before its end matches anywhere already."""
    negation, path = "!" * pattern.startswith("!"), pattern.removeprefix("!")
    return f"{negation}/{folder}/{path.lstrip('/')}" if folder and "/" in path.rstrip("/") else pattern
