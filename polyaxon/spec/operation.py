"""The Operation: what a reader gives and an experiment stores. Its `type` names the controller that advances it.

Every operation has a `kind`, `params` and a `search` (None unless it is a sweep). Its `workload` is the gang that it
runs, or that a typical child of it runs.
"""

from functools import reduce
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field

from polyaxon.spec import nested
from polyaxon.spec.fields import Frozen
from polyaxon.spec.kinds import Kind
from polyaxon.spec.search import Search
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


Operation = Annotated[Workload | Sweep | External, Field(discriminator="type")]
