"""The model of a JobSet's `spec`."""

from typing import Annotated, Any, Literal

from pydantic import Field

from polyaxon.formats.kubernetes.batch.sections import JobSpec
from polyaxon.formats.kubernetes.manifest import Metadata
from polyaxon.formats.kubernetes.workloads import Limit, Ttl
from polyaxon.spec.fields import Count, PositiveCount, Section, matching
from polyaxon.spec.pod_template import DNS_LABEL

DnsLabel = Annotated[str, matching(DNS_LABEL, "a DNS label", "use up to 63 lower-case letters, digits and `-`")]
RoleName = Annotated[
    str,
    matching(r"[a-z0-9]([-a-z0-9]{0,30}[a-z0-9])?", "a role's name", "use up to 32 lower-case letters, digits and `-`"),
]
FailureReason = Literal[
    "BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy", "FailedIndexes", "MaxFailedIndexesExceeded"
]


class JobTemplate(Section):
    metadata: Metadata = Metadata()
    spec: JobSpec


class Dependency(Section):
    name: str
    status: Literal["Ready", "Complete"]


class ReplicatedJob(Section):
    name: RoleName
    groupName: DnsLabel | None = None
    replicas: Count = 1
    dependsOn: list[Dependency] = []
    template: JobTemplate


class Network(Section):
    enableDNSHostnames: bool = True
    subdomain: DnsLabel | None = None
    publishNotReadyAddresses: bool = True


class SuccessPolicy(Section):
    operator: Literal["All", "Any"] = "All"
    targetReplicatedJobs: list[str] = []


class FailureRule(Section):
    name: str | None = None
    action: Literal[
        "FailJobSet",
        "RestartJobSet",
        "RestartJobSetAndIgnoreMaxRestarts",
        "RestartJob",
        "RestartJobAndIgnoreMaxRestarts",
    ]
    onJobFailureReasons: list[FailureReason] = []
    onJobFailureMessagePatterns: list[str] = []
    targetReplicatedJobs: list[str] = []


class FailurePolicy(Section):
    maxRestarts: Limit = 0
    restartStrategy: Literal["Recreate", "BlockingRecreate", "InPlaceRestart"] = "Recreate"
    rules: list[FailureRule] = []


class StartupPolicy(Section):
    startupPolicyOrder: Literal["AnyOrder", "InOrder"] = "AnyOrder"


class Coordinator(Section):
    replicatedJob: str
    jobIndex: Count = 0
    podIndex: Count = 0


class JobSetSpec(Section):
    replicatedJobs: Annotated[list[ReplicatedJob], Field(min_length=1)]
    network: Network = Network()
    successPolicy: SuccessPolicy = SuccessPolicy()
    failurePolicy: FailurePolicy = FailurePolicy()
    startupPolicy: StartupPolicy = StartupPolicy()
    coordinator: Coordinator | None = None
    volumeClaimPolicies: list[dict[str, Any]] = []
    scheduling: dict[str, Any] | None = None
    suspend: bool = False
    activeDeadlineSeconds: PositiveCount | None = None
    ttlSecondsAfterFinished: Ttl | None = None
    managedBy: str | None = None
