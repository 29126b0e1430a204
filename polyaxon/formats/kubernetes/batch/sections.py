"""The model of a Job's `spec`, apart from its pod's."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from polyaxon.formats.kubernetes.pod_template import TemplateSection
from polyaxon.formats.kubernetes.workloads import Limit, Ttl
from polyaxon.spec.fields import Count, PositiveCount, Section, matching

Indexes = Annotated[
    str, matching(r"[0-9]{1,9}(-[0-9]{1,9})?(,[0-9]{1,9}(-[0-9]{1,9})?)*", "a list of indexes", "write one as 0,2-4")
]


class ExitCodes(Section):
    containerName: str | None = None
    operator: Literal["In", "NotIn"]
    values: Annotated[list[int], Field(min_length=1, max_length=255)]


class PodCondition(Section):
    type: str
    status: str = "True"


class FailureRule(Section):
    name: str | None = None
    action: Literal["FailJob", "FailIndex", "Ignore", "Count"]
    onExitCodes: ExitCodes | None = None
    onPodConditions: list[PodCondition] = []

    @model_validator(mode="after")
    def _has_one_test(self) -> Self:
        if bool(self.onExitCodes) == bool(self.onPodConditions):
            raise ValueError("a rule has either onExitCodes or onPodConditions; write one of them")
        return self


class PodFailurePolicy(Section):
    rules: Annotated[list[FailureRule], Field(max_length=20)]


class SuccessRule(Section):
    succeededIndexes: Indexes | None = None
    succeededCount: PositiveCount | None = None

    @model_validator(mode="after")
    def _has_a_test(self) -> Self:
        if not (self.succeededIndexes or self.succeededCount):
            raise ValueError("this rule is empty; write succeededIndexes, succeededCount or both")
        return self


class SuccessPolicy(Section):
    rules: Annotated[list[SuccessRule], Field(min_length=1, max_length=20)]


class JobSpec(Section):
    template: TemplateSection
    parallelism: PositiveCount | None = None
    completions: PositiveCount | None = None
    completionMode: Literal["NonIndexed", "Indexed"] | None = None
    backoffLimit: Limit | None = None
    backoffLimitPerIndex: Limit | None = None
    maxFailedIndexes: Count | None = None
    podFailurePolicy: PodFailurePolicy | None = None
    successPolicy: SuccessPolicy | None = None
    podReplacementPolicy: Literal["Failed", "TerminatingOrFailed"] = "Failed"
    activeDeadlineSeconds: PositiveCount | None = None
    ttlSecondsAfterFinished: Ttl | None = None
    suspend: bool = False
    selector: dict[str, Any] | None = None
    manualSelector: bool = False
    managedBy: str | None = None
