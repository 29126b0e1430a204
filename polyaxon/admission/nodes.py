"""Nodes, and which of them a replica may use, by Kubernetes' own rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from polyaxon.admission.amounts import Amounts, times, total

Json = Mapping[str, Any]

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


@dataclass(frozen=True)
class Node:
    name: str
    allocatable: Amounts
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: Sequence[Json] = ()
    trouble: str | None = None
    """Why it takes nothing for now, such as a cordon."""
    pool: str | None = None
    """Set on a node that does not exist yet, but that this pool can add."""


@dataclass(frozen=True)
class Demand:
    """What each of some like replicas needs."""

    jobs: Sequence[str]
    amounts: Amounts
    node_selector: Mapping[str, str] = field(default_factory=dict)
    node_affinity: Json = field(default_factory=dict)
    tolerations: Sequence[Json] = ()

    def allows(self, node: Node) -> bool:
        terms = _entries(self.node_affinity.get(REQUIRED), "nodeSelectorTerms")
        return (
            self.node_selector.items() <= node.labels.items()
            and (not terms or any(_matches(term, node) for term in terms))
            and not self.untolerated_taints(node)
        )

    def untolerated_taints(self, node: Node) -> list[Json]:
        return [taint for taint in node.taints if taint["effect"] != "PreferNoSchedule" and not self._tolerates(taint)]

    def preference(self, node: Node) -> int:
        terms = (term for term in _entries(self.node_affinity, PREFERRED) if _matches(term.get("preference"), node))
        return sum(weight for term in terms if isinstance(weight := term.get("weight"), int))

    def _tolerates(self, taint: Json) -> bool:
        return any(
            toleration.get("effect") in (None, "", taint["effect"])
            and toleration.get("key") in (None, "", taint["key"])
            and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
            for toleration in self.tolerations
        )


def total_demand(demands: Sequence[Demand]) -> Amounts:
    return total(times(demand.amounts, len(demand.jobs)) for demand in demands)


def _matches(term: object, node: Node) -> bool:
    tests = [_holds(rule, node.labels) for rule in _entries(term, "matchExpressions")]
    tests += [_holds(rule, {"metadata.name": node.name}) for rule in _entries(term, "matchFields")]
    return bool(tests) and all(tests)


def _holds(rule: Json, labels: Mapping[str, str]) -> bool:
    value, listed = labels.get(str(rule.get("key"))), rule.get("values")
    values = listed if isinstance(listed, list) else []
    match operator := str(rule.get("operator")):
        case "In" | "NotIn":
            return (value in values) == (operator == "In")
        case "Exists" | "DoesNotExist":
            return (value is not None) == (operator == "Exists")
        case "Gt" | "Lt":
            try:
                return (int(value or "") - int(values[0])) * (1 if operator == "Gt" else -1) > 0
            except (ValueError, IndexError, TypeError):
                return False
    return False


def _entries(parent: object, key: str) -> list[Json]:
    """An affinity is as its user wrote it; judging its form is left to the API server."""
    entries = parent.get(key) if isinstance(parent, Mapping) else None
    return [entry for entry in entries if isinstance(entry, Mapping)] if isinstance(entries, list) else []
