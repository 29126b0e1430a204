"""What is free on the nodes and in the quotas."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from polyaxon.admission.amounts import Amounts, how_often, times
from polyaxon.admission.nodes import Demand, Node
from polyaxon.admission.placement import Spot, place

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


class Claim(NamedTuple):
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
class Holder:
    claim: Claim
    spots: Sequence[Spot] = ()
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

    def fit(self, claim: Claim) -> list[Spot] | None:
        if self.over_quota(claim):
            return None
        return place(claim.demands, self.nodes, self.room) if claim.demands else []

    def over_quota(self, claim: Claim) -> list[str]:
        if not (quota := self.quotas.get(claim.project)):
            return []
        used = self.used[claim.project]
        return [name for name, limit in quota.items() if claim.totals[name] and used[name] + claim.totals[name] > limit]

    def take(self, holder: Holder, sign: int = 1) -> None:
        self.used[holder.claim.project].update(times(holder.claim.totals, sign))
        for spot in holder.spots:
            self.room.get(spot.node.name, Counter()).subtract(times(spot.amounts, sign))

    def give_back(self, holder: Holder) -> None:
        self.take(holder, sign=-1)

    def hold_back(self, claim: Claim) -> None:
        """Keeps from others all that the claim could use, since nobody knows which nodes will empty first."""
        if not self.over_quota(claim):
            for node in self.nodes:
                for demand in filter(lambda demand: demand.allows(node), claim.demands):
                    count = how_often(demand.amounts, node.allocatable, len(demand.jobs))
                    self.room[node.name].subtract(times(demand.amounts, count))
        self.used[claim.project].update(claim.totals)
