"""Works out what a pod takes of a namespace's ResourceQuotas, as the API server will."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from polyaxon.admission.amounts import Amounts
from polyaxon.admission.resource_quotas import charge_key
from polyaxon.backends.kubernetes.naming import OWN_OBJECTS, SHARED_OBJECTS, Object
from polyaxon.backends.kubernetes.quotas.rules import Quota, amounts
from polyaxon.spec.pod_template import SECTIONS, ContainerNeeds, peak

SIDES = ("requests", "limits")
NETWORK_POLICIES = "count/networkpolicies.networking.k8s.io"


def containers_of(pod: Object) -> list[Object]:
    return [container for section in SECTIONS for container in pod["spec"].get(section, [])]


def written(container: Object) -> tuple[Amounts, Amounts]:
    """Returns a container's requests and limits. As in Kubernetes, a limit with no request is the request too."""
    requests, limits = (container.get("resources", {}).get(side, {}) for side in SIDES)
    return amounts(limits | requests), amounts(limits)


def pod_total(pod: Object, side: str) -> Amounts:
    spec, index = pod["spec"], SIDES.index(side)
    needs = (
        ContainerNeeds(key, c.get("restartPolicy"), written(c)[index]) for key in SECTIONS for c in spec.get(key, [])
    )
    return (peak(needs) | written(spec)[index]) + amounts(spec.get("overhead", {}))


def of_pod(pod: Object, quotas: Sequence[Quota]) -> Amounts:
    usage = {"count/pods": 1}
    if pod.get("status", {}).get("phase") not in ("Succeeded", "Failed"):
        requests = pod_total(pod, "requests")
        usage |= {"pods": 1, **requests, **{f"requests.{name}": amount for name, amount in requests.items()}}
        usage |= {f"limits.{name}": amount for name, amount in pod_total(pod, "limits").items() if "/" not in name}
        usage = {name: amount for name, amount in usage.items() if "/" not in name or name not in requests}
    return _charged(usage, covering(pod, quotas))


def of_shared_objects(pod: Object, quotas: Sequence[Quota], *, network_policy: bool) -> Amounts:
    """Returns the charges for what an attempt has beside its pods. A quota with a scope counts only pods."""
    labels = pod["metadata"]["labels"]
    counts = {name: 1 + int(labels.get(OWN_OBJECTS.get(name), 0)) for name in SHARED_OBJECTS}
    usage = (
        counts | {f"count/{name}": count for name, count in counts.items()} | {NETWORK_POLICIES: int(network_policy)}
    )
    return _charged(usage, (quota for quota in quotas if not quota.scopes))


def covering(pod: Object, quotas: Sequence[Quota]) -> list[Quota]:
    return [quota for quota in quotas if all(_is_in_scope(pod, scope) for scope in quota.scopes)]


def _charged(usage: Mapping[str, int], quotas: Iterable[Quota]) -> Amounts:
    return +Counter({charge_key(quota.name, name): usage.get(name, 0) for quota in quotas for name in quota.hard})


def _is_in_scope(pod: Object, scope: Object) -> bool:
    spec = pod["spec"]
    match name := str(scope["scopeName"]):
        case "Terminating" | "NotTerminating":
            return ("activeDeadlineSeconds" in spec) == (name == "Terminating")
        case "BestEffort" | "NotBestEffort":
            asks = any(pod_total(pod, side)[resource] for side in SIDES for resource in ("cpu", "memory"))
            return asks == (name == "NotBestEffort")
        case "PriorityClass":
            priority, operator = spec.get("priorityClassName"), scope["operator"]
            matches = priority in scope["values"] if operator in ("In", "NotIn") else bool(priority)
            return matches == (operator in ("In", "Exists"))
    return False  # if it does count after all, the gang waits once the API server has refused it
