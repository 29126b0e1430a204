"""The models of a composed file's top level, and of its smaller sections."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from polyaxon.formats.core.limits import MAX_NAME
from polyaxon.formats.core.validation import Reference
from polyaxon.spec.fields import UPPER_CASE, Count, PositiveCount, Section, matching
from polyaxon.spec.quantities import MAX_SECONDS

Word = Annotated[str, Field(max_length=MAX_NAME)]
Seconds = Annotated[int, Field(ge=0, le=MAX_SECONDS)]
Name = Annotated[
    str,
    matching(rf"[-\w.]{{1,{MAX_NAME}}}(:[-\w.]+)?", "a name", f"use up to {MAX_NAME} letters, digits, `-` and `_`"),
]
Port = Annotated[int, Field(ge=1, le=65535)]
ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
WORKFLOW_KEYS = ("schedule", "cache", "joins", "events", "dependencies", "trigger", "conditions", "skipOnUpstreamSkip")
"""The keys that say when an operation runs, rather than what."""


class Culling(Section):
    timeout: Seconds | None = None


class TerminationSection(Section):
    maxRetries: Count | None = None
    timeout: Seconds | None = None
    ttl: Seconds | None = None
    culling: Culling = Culling()
    probe: Any = None
    podFailurePolicy: Any = None


class Plugins(Section):
    logLevel: Annotated[Literal["DEBUG", "INFO", "WARN", "WARNING", "ERROR", "FATAL", "CRITICAL"], UPPER_CASE] = "INFO"
    auth: bool = True
    shm: bool = True
    collectArtifacts: bool = True
    collectLogs: bool = True
    collectResources: bool = True
    syncStatuses: bool = True
    autoResume: bool = True
    docker: bool = False
    mountArtifactsStore: bool = False
    externalHost: bool = False
    tmux: bool = False
    ssh: bool = False
    sandbox: bool = False
    sidecar: Any = None
    notifications: Any = None


class TemplateNotice(Section):
    enabled: bool = False
    description: str = ""
    fields: list[str] = []


class File(Section):
    version: float | None = None
    kind: str | None = None
    name: Name | None = None
    description: str = ""
    tags: Annotated[list[Word], BeforeValidator(lambda tags: tags.split(",") if isinstance(tags, str) else tags)] = []
    presets: Annotated[list[str], ONE_OR_MORE] = []
    queue: str | None = None
    namespace: str | None = None
    cost: float | None = None
    isApproved: bool = True
    strictParams: bool = False
    termination: TerminationSection = TerminationSection()
    plugins: Plugins = Plugins()
    template: TemplateNotice = TemplateNotice()
    hooks: list[dict[str, Any]] = []
    mount: Annotated[list[str | dict[Literal["from", "to"], str]], ONE_OR_MORE] = []
    # Other modules read these.
    inputs: Any = None
    outputs: Any = None
    params: Any = None
    matrix: Any = None
    build: Any = None
    run: Any = None
    hubRef: Any = None
    # These are gone by now, and are here for the sake of suggestions.
    component: Any = None
    pathRef: Any = None
    runPatch: Any = None
    patchStrategy: Any = None
    container: Any = None
    cmd: Any = None
    schedule: Any = None
    cache: Any = None


class EnvironmentSection(Section):
    """Kubernetes' own types check the values."""

    labels: Any = None
    annotations: Any = None
    nodeSelector: Any = None
    nodeName: Any = None
    affinity: Any = None
    tolerations: Any = None
    serviceAccountName: Any = None
    imagePullSecrets: Annotated[list[Reference], ONE_OR_MORE] = []
    securityContext: Any = None
    hostAliases: Any = None
    hostNetwork: Any = None
    hostPID: Any = None
    dnsPolicy: Any = None
    dnsConfig: Any = None
    schedulerName: Any = None
    priorityClassName: Any = None
    priority: Any = None
    runtimeClassName: Any = None
    restartPolicy: Literal["Always", "OnFailure", "Never", "ExitCode"] = "Never"


class Replica(Section):
    container: dict[str, Any] = {}
    environment: EnvironmentSection = EnvironmentSection()
    connections: Annotated[list[Reference], ONE_OR_MORE] = []
    volumes: list[Any] = []
    sidecars: list[dict[str, Any]] = []
    init: Any = None


class Job(Replica):
    kind: str


class ServiceRun(Job):
    ports: Annotated[list[Port], ONE_OR_MORE] = []
    rewritePath: bool = False
    isExternal: bool = False
    replicas: PositiveCount = 1


class RoleSection(Replica):
    replicas: Count = 1
