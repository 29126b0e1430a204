"""What is free on the nodes and in the quotas."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from polyaxon.admission.amounts import Amounts, fit_count, times
from polyaxon.admission.placement import Binding, Demand, Node, place

Shape = tuple[int, str]
"""Claims of one shape fit, or do not, alike."""


@dataclass(frozen=True)
class Needs:
    totals: Amounts
    """What counts against a quota."""
    demands: Sequence[Demand] = ()
    """Empty if the nodes are not ours to judge."""

    @cached_property
    def text(self) -> str:
        return repr(self)


class QueueEntry(NamedTuple):
    """An experiment that waits, or holds resources."""

    id: int
    project: int
    priority: int
    needs: Needs
    overtaken: int = 0

    @property
    def totals(self) -> Amounts:
        return self.needs.totals

    @property
    def demands(self) -> Sequence[Demand]:
        return self.needs.demands

    @property
    def shape(self) -> Shape:
        return self.project, self.needs.text


@dataclass(frozen=True)
class Allocation:
    entry: QueueEntry
    bindings: Sequence[Binding] = ()
    allows_preemption: bool = False
    is_leaving: bool = False


@dataclass
class Ledger:
    nodes: Sequence[Node]
    """Those that take work now."""
    room: dict[str, Amounts]
    quotas: Mapping[int, Amounts]
    used: defaultdict[int, Amounts] = field(default_factory=lambda: defaultdict(Counter))

    @classmethod
    def of(cls, nodes: Iterable[Node], others: Mapping[str, Amounts], quotas: Mapping[int, Amounts]) -> "Ledger":
        """Before any experiment of ours: `others` is what everyone else's pods request, by node."""
        usable = [node for node in nodes if not node.trouble]
        return cls(usable, {node.name: node.allocatable - others.get(node.name, Counter()) for node in usable}, quotas)

    def copy(self) -> "Ledger":
        used = defaultdict(Counter, {project: Counter(amounts) for project, amounts in self.used.items()})
        return Ledger(self.nodes, {name: Counter(room) for name, room in self.room.items()}, self.quotas, used)

    def fit(self, entry: QueueEntry) -> list[Binding] | None:
        if self.over_quota(entry):
            return None
        return place(entry.demands, self.nodes, self.room) if entry.demands else []

    def over_quota(self, entry: QueueEntry) -> list[str]:
        if not (quota := self.quotas.get(entry.project)):
            return []
        used = self.used[entry.project]
        return [name for name, limit in quota.items() if entry.totals[name] and used[name] + entry.totals[name] > limit]

    def allocate(self, allocation: Allocation, sign: int = 1) -> None:
        self.used[allocation.entry.project].update(times(allocation.entry.totals, sign))
        for binding in allocation.bindings:
            self.room.get(binding.node.name, Counter()).subtract(times(binding.amounts, sign))

    def release(self, allocation: Allocation) -> None:
        self.allocate(allocation, sign=-1)

    def reserve(self, entry: QueueEntry) -> None:
        """Keeps from others all that the claim could use, since nobody knows which nodes will empty first."""
        if not self.over_quota(entry):
            for node in self.nodes:
                for demand in filter(lambda demand: demand.allows(node), entry.demands):
                    count = fit_count(demand.amounts, node.allocatable, len(demand.jobs))
                    self.room[node.name].subtract(times(demand.amounts, count))
        self.used[entry.project].update(entry.totals)
