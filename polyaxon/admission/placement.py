"""Finds a node for every replica of a gang at once."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from polyaxon.admission.amounts import PODS, UNITS, Amounts, fit_count, total
from polyaxon.admission.nodes import Demand, Node, total_demand

MAX_BACKTRACKS = 2000
"""Packing is hard in general. This is ample for gangs of a few kinds of replica."""


@dataclass(frozen=True)
class Binding:
    job: str
    node: Node
    amounts: Amounts


def place(demands: Sequence[Demand], nodes: Sequence[Node], room: Mapping[str, Amounts]) -> list[Binding] | None:
    """Takes the hardest replicas first, each to its tightest node, and backs up out of a dead end."""
    left = {node.name: Counter(room[node.name]) for node in nodes}
    allowed = [[node for node in nodes if demand.allows(node)] for demand in demands]
    if not _could_fit(demands, allowed, left):
        return None
    names = [{node.name for node in some} for some in allowed]
    kind = {node.name: tuple(node.name in some for some in names) for node in nodes}

    def choices(demand: Demand, among: Sequence[Node]) -> Iterator[Node]:
        fitting = [node for node in among if fit_count(demand.amounts, left[node.name], 1)]
        fitting.sort(key=lambda node: (bool(node.pool), -demand.preference(node), _size(left[node.name])))
        # Nodes that are alike lead to the same dead ends.
        alike = {(kind[node.name], frozenset(left[node.name].items())): node for node in reversed(fitting)}
        distinct = {node.name for node in alike.values()}
        return (node for node in fitting if node.name in distinct)

    hardest_first = sorted(zip(demands, allowed, strict=True), key=lambda d: (-len(d[1]), _size(d[0].amounts)))[::-1]
    replicas = [(job, demand, among) for demand, among in hardest_first for job in demand.jobs]
    bindings: list[Binding] = []
    untried: list[Iterator[Node]] = []
    backtracks = 0
    while len(bindings) < len(replicas):
        job, demand, among = replicas[len(bindings)]
        if len(untried) == len(bindings):
            untried.append(choices(demand, among))
        if node := next(untried[-1], None):
            left[node.name].subtract(demand.amounts)
            bindings.append(Binding(job, node, demand.amounts))
        elif bindings and backtracks < MAX_BACKTRACKS:
            backtracks += 1
            untried.pop()
            undone = bindings.pop()
            left[undone.node.name].update(undone.amounts)
        else:
            return None
    return bindings


def _could_fit(demands: Sequence[Demand], allowed: Sequence[Sequence[Node]], left: Mapping[str, Amounts]) -> bool:
    return total_demand(demands) <= total(+room for room in left.values()) and all(
        sum(fit_count(demand.amounts, left[node.name], len(demand.jobs)) for node in among) >= len(demand.jobs)
        for demand, among in zip(demands, allowed, strict=True)
    )


def _size(amounts: Amounts) -> tuple[int, int, int]:
    """Devices count first: they are scarcest, and work that needs none should keep off their nodes."""
    return sum(n for name, n in amounts.items() if name not in (*UNITS, PODS)), amounts["cpu"], amounts["memory"]
