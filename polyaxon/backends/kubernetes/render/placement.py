"""Confines to one run the affinities and spread constraints that select pods by the labels of their Job."""

from collections.abc import Iterator, Mapping
from copy import deepcopy

from polyaxon.backends.kubernetes.naming import Object
from polyaxon.spawners.plan import Plan

Labels = set[tuple[str, str]]
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def given_labels(plan: Plan) -> Labels:
    """Returns the labels that stand for the job itself. Each run of a file has the same."""
    given = {label for replica in plan.replicas for label in plan.identity(replica).labels.items()}
    return given | {label for one in plan.replicas for label in plan.labels(one).items() if "job-name" in label[0]}


def confined(pod_spec: Object, given: Labels, run: Mapping[str, str]) -> Object:
    """Adds the `run`'s labels to such selectors. One that only excludes the job's pods is meant for other jobs'."""
    pod_spec = pod_spec | {
        key: deepcopy(pod_spec[key]) for key in {"affinity", "topologySpreadConstraints"} & {*pod_spec}
    }
    for term in _terms(pod_spec):
        if (selector := term.get("labelSelector")) is not None and _selects(term, given):
            selector["matchLabels"] = (selector.get("matchLabels") or {}) | dict(run)
    return pod_spec


def _terms(pod_spec: Object) -> Iterator[Object]:
    yield from pod_spec.get("topologySpreadConstraints") or []
    for kind in ("podAffinity", "podAntiAffinity"):
        terms = (pod_spec.get("affinity") or {}).get(kind) or {}
        yield from terms.get(REQUIRED) or []
        yield from (weighted["podAffinityTerm"] for weighted in terms.get(PREFERRED) or [])


def _selects(term: Object, given: Labels) -> bool:
    selector = term["labelSelector"]
    wanted = set((selector.get("matchLabels") or {}).items())
    for expression in selector.get("matchExpressions") or []:
        if expression["operator"] == "In":
            wanted |= {(expression["key"], value) for value in expression.get("values") or []}
    return bool(wanted & given or {key for key, _ in given} & set(term.get("matchLabelKeys") or []))
