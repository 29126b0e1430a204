"""The Operation: what a reader gives and an experiment stores. Its `type` names the controller that advances it.

Every operation has a `kind`, `params` and a `search` (None unless it is a sweep). Its `workload` is the gang that it
runs, or that a typical trial of it runs. That of a pipeline or a schedule has no replicas: it holds only what they have
in common with a workload, such as a name and params.
"""

from collections.abc import Iterator
from enum import StrEnum
from functools import reduce
from posixpath import join
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field

from polyaxon.spec import nested
from polyaxon.spec.fields import Frozen
from polyaxon.spec.kinds import Kind
from polyaxon.spec.problems import Source
from polyaxon.spec.search import Search
from polyaxon.spec.timetable import Timetable
from polyaxon.spec.workload import Role, Template, Workload


class Sweep(Frozen):
    """The operation that makes one workload, a trial, for each point that its search proposes."""

    type: Literal["sweep"] = "sweep"
    search: Search
    trial: Template | None
    """None only in an old store, whose file the upgrade could not compile."""
    workload: Workload
    """The first trial, or a typical one. It is validated at submission, and its image is built for all."""

    kind: ClassVar[Kind] = Kind.GROUP

    @property
    def params(self) -> dict[str, Any]:
        """The params that all trials share."""
        return reduce(nested.without, self.search.searched, dict(self.workload.params))

    def with_workload(self, workload: Workload) -> Self:
        return self.model_copy(update={"workload": workload})


class External(Workload):
    """The operation of a run that was started outside the platform, and only reports to it."""

    type: Literal["external"] = "external"  # type: ignore[assignment]
    kind: Kind = Kind.EXPERIMENT
    roles: list[Role] = [Role(name="master")]


class Child(Frozen):
    """What a pipeline runs as a step, or a schedule at a firing."""

    kind: Kind
    operation: "Operation"
    template: Template | None = None
    """The compiled file, if it uses values that come later. The operation is then a preview, which lacks them."""
    is_provisional: bool = False
    """Whether those values decide its replicas, its resources or its trials."""
    sources: tuple[Source, ...] = ()
    params: dict[str, Any] = {}
    """Those that its file is given, as by `-P`."""


class Trigger(StrEnum):
    """How the steps that a step needs must have ended, for it to run."""

    ALL_SUCCEEDED = "all_succeeded"
    ALL_FAILED = "all_failed"
    ALL_DONE = "all_done"
    ONE_SUCCEEDED = "one_succeeded"
    ONE_FAILED = "one_failed"
    ONE_DONE = "one_done"


class OnSkip(StrEnum):
    """What a step makes of a skipped need. Under all but the first, one that a failure kept back has failed."""

    COUNT = "count"
    """Its trigger decides, to which a skip is neither a success nor a failure."""
    SUCCEED = "succeed"
    SPREAD = "spread"
    """It is skipped too, whatever its trigger."""


class CachePolicy(Frozen):
    ttl: float | None = None
    """The seconds after its end for which a run may be reused."""
    is_implied: bool = False
    """Whether the file did not ask for the cache. The step then runs if it takes anything that may change unseen."""


class Reference(Frozen):
    """A step's use of an earlier one."""

    step: str
    field: Literal["outputs", "id", "status", "message", "uuid", "name", "params", "results", "path"]
    """`results` are its metrics and logged outputs. `path` is that of a file within its outputs, which has to exist."""
    name: str = ""
    """That of the output, the param or the file. Without one, `outputs` is their folder, and `params` a map."""

    def __str__(self) -> str:
        return ".".join(filter(None, ["steps", self.step, self.field, self.name]))


class Expression(Frozen):
    """A value that is computed when its step is reached."""

    text: str
    """As the file has it."""
    template: Template


class Step(Frozen):
    name: str
    child: Child
    needs: list[str] = []
    """All steps that it comes after, those that it refers to among them."""
    references: dict[str, Reference] = {}
    """By the name that stands for each in its templates."""
    trigger: Trigger = Trigger.ALL_SUCCEEDED
    on_skip: OnSkip = OnSkip.COUNT
    when: Expression | None = None
    for_each: Expression | None = None
    cache: bool = False
    cache_policy: CachePolicy = CachePolicy()
    folder: str = ""
    """Where its command starts, relative to where the pipeline's would."""


class _Workflow(Frozen):
    workload: Workload

    search: ClassVar[None] = None

    @property
    def params(self) -> dict[str, Any]:
        return self.workload.params

    def with_workload(self, workload: Workload) -> Self:
        return self.model_copy(update={"workload": workload})


class Pipeline(_Workflow):
    """The operation that runs a graph of steps."""

    type: Literal["pipeline"] = "pipeline"
    steps: list[Step]
    """Each comes after those that it needs. An experiment keeps them in rows, so that one step costs one row."""
    concurrency: int
    cache: bool = False
    """Whether every step is cached, as in a pipeline that is itself a cached step."""
    lineage: str = ""
    """If it is a step, a hash of the steps before it, which the cache compares for each of its own."""

    kind: ClassVar[Kind] = Kind.PIPELINE


class Schedule(_Workflow):
    """The operation that runs another at each time of a timetable."""

    type: Literal["schedule"] = "schedule"
    timetable: Timetable
    child: Child

    kind: ClassVar[Kind] = Kind.SCHEDULE


Operation = Annotated[Workload | Sweep | External | Pipeline | Schedule, Field(discriminator="type")]


def with_env(operation: Operation, env: dict[str, str]) -> Operation:
    """Adds a step's variables to an operation, and to the templates from which its trials or a later binding come."""

    def added(template: Template | None) -> Template | None:
        return template and template.model_copy(update={"env": template.env | env})

    spec = operation.workload.with_env(operation.workload.environment.env | env)
    operation = operation.with_workload(spec.model_copy(update={"template": added(spec.template)}))
    return operation.model_copy(update={"trial": added(operation.trial)}) if isinstance(operation, Sweep) else operation


def leaves(operation: Operation, label: str = "", folder: str = "") -> Iterator[tuple[str, str, Child]]:
    """Yields the children, at any depth, that are workloads or sweeps. Each comes with its key and its folder."""
    inner: list[tuple[str, str, Child]] = []
    if isinstance(operation, Pipeline):
        inner = [(f"{label}steps.{one.name}.", join(folder, one.folder), one.child) for one in operation.steps]
    elif isinstance(operation, Schedule):
        inner = [(label, folder, operation.child)]
    for key, where, child in inner:
        if isinstance(child.operation, _Workflow):
            yield from leaves(child.operation, key, where)
        else:
            yield key.removesuffix("."), where.removesuffix("/"), child
