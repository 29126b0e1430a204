"""Gives a gang's containers the requests and limits that the namespace demands, and says what it would refuse."""

import math
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

from polyaxon.admission.amounts import Amounts
from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.naming import Object
from polyaxon.backends.kubernetes.quotas import charges
from polyaxon.backends.kubernetes.quotas.rules import Quota, Range, Rules, quantity
from polyaxon.spec.pod_template import SECTIONS
from polyaxon.spec.quantities import DISK

MIB = 2**20
COMPUTE = ("cpu", "memory")
FRUGAL_HELPER = {"cpu": 250, "memory": 256 * MIB, DISK: 64 * MIB}
"""The helper's limits where they are not free: under a quota of limits, or a ratio that turns them into requests."""
SMALLEST_HELPER = {"cpu": 50, "memory": 64 * MIB}
"""What those shrink to at most, for a gang that would otherwise not fit."""
TOKEN_REQUESTS = {"cpu": 100, "memory": 128 * MIB}
"""The requests of a container that has none, where a quota demands some. With 0 it would evade the quota."""


@dataclass(frozen=True)
class Fitting:
    rules: Rules
    samples: Sequence[tuple[Object, int]]
    """One pod of each shape in the gang, as rendered, and how many have that shape."""

    def pod(self, pod: Object) -> Object:
        """Returns the pod with every default written out, so that what is counted is what is made."""
        fitted = self._with_defaults(pod)
        for helper in _ours(fitted):
            helper["resources"] = self._helper_resources(charges.written(helper)[1])
        return fitted

    def refusals(self) -> Iterator[str]:
        for sample, _ in self.samples:
            pod, job = self.pod(sample), naming.job_of(sample)
            for container in charges.containers_of(pod):
                who = (
                    job
                    if container["name"] == naming.container_in(pod, naming.MAIN)
                    else f"{container['name']} in {job}"
                )
                requests, limits = charges.written(container)
                yield from _out_of_range(who, "container", requests, limits, self.rules.container)
                yield from (
                    f"{who} has no limit of {name}, which the namespace's ResourceQuota {quota.name} demands: set one, "
                    "or have staff put a default in the cluster profile or a LimitRange"
                    for quota in charges.covering(pod, self.rules.quotas)
                    for name in COMPUTE
                    if f"limits.{name}" in quota.hard and name not in limits
                )
            requests, limits = (charges.pod_total(pod, side) for side in charges.SIDES)
            yield from _out_of_range(f"{job} with its helper", "pod", requests, limits, self.rules.pod)

    def _with_defaults(self, pod: Object) -> Object:
        pod = deepcopy(pod)
        quotas, ours = charges.covering(pod, self.rules.quotas), _ours(pod)
        for container in charges.containers_of(pod):
            if container not in ours and (resources := self._completed(container, quotas)):
                container["resources"] = resources
        return pod

    def _completed(self, container: Object, quotas: Sequence[Quota]) -> Object:
        requests, limits = charges.written(container)
        added: dict[str, dict[str, int]] = {"requests": {}, "limits": {}}
        for name in dict.fromkeys([*COMPUTE, *self.rules.container]):
            allowed = self.rules.container.get(name, Range())
            request = requests.get(name, allowed.default_request)
            if "/" in name and name not in requests and request:  # a `max` is a default too, but none was asked for
                added["requests"][name] = added["limits"][name] = allowed.min
                continue
            if request is None and name in COMPUTE and any(_counts_requests(quota, name) for quota in quotas):
                request = TOKEN_REQUESTS[name]
            if request is not None and name not in requests:
                added["requests"][name] = request
            if allowed.default_limit is not None and name not in limits:
                added["limits"][name] = _default_limit(allowed.default_limit, request or 0, allowed)
        resources: Object = container.get("resources", {})
        return resources | {side: resources.get(side, {}) | _quantities(new) for side, new in added.items() if new}

    def _helper_resources(self, usual: Amounts) -> Object:
        requests, limits = {}, {}
        for name in dict.fromkeys([*COMPUTE, *self.rules.container]):
            allowed = self.rules.container.get(name, Range())
            ratio = min(filter(None, [allowed.ratio, self.rules.pod.get(name, Range()).ratio]), default=None)
            requests[name] = allowed.min
            if name in COMPUTE:
                wanted = min(
                    FRUGAL_HELPER[name] if ratio else usual[name], self._room_for_helper.get(name, usual[name])
                )
            elif allowed.default_limit is not None or ratio or name != DISK:
                wanted = FRUGAL_HELPER.get(name, 0)
            else:  # a limit of disk would become the whole pod's
                continue
            limits[name] = max(allowed.min, wanted if allowed.max is None else min(wanted, allowed.max))
            if ratio:
                requests[name] = max(allowed.min, math.ceil(limits[name] / ratio))
        return {"requests": _quantities(requests), "limits": _quantities(limits)}

    @cached_property
    def _room_for_helper(self) -> dict[str, int]:
        """The most that a helper's limits may be, for the resources whose limits a quota or a pod's `max` bounds."""
        pods = [(self._with_defaults(pod), count) for pod, count in self.samples]
        limits = [(charges.pod_total(_without_helper(pod), "limits"), count) for pod, count in pods]
        quotas = [quota for pod, _ in pods for quota in charges.covering(pod, self.rules.quotas)]
        each = max([1, *(len(_ours(pod)) for pod, _ in pods)])
        size, room = each * sum(count for _, count in pods), {}
        for name in COMPUTE:
            taken = sum(own[name] * count for own, count in limits)
            bounds = [(quota.hard[key] - taken) // size for quota in quotas if (key := f"limits.{name}") in quota.hard]
            bounds += [FRUGAL_HELPER[name]] * bool(bounds)
            if (most := self.rules.pod.get(name, Range()).max) is not None:
                bounds += [(most - own[name]) // each for own, _ in limits]
            if bounds:
                room[name] = max(min(bounds), SMALLEST_HELPER[name])
        return room


def helper_of(pod: Object) -> Object | None:
    name = naming.container_in(pod, naming.HELPER)
    return next((container for container in charges.containers_of(pod) if container["name"] == name), None)


def _ours(pod: Object) -> list[Object]:
    """Returns the helper and the resolver, which get the same resources."""
    names = naming.our_containers(naming.CONTAINER in pod["metadata"]["labels"])
    return [container for container in charges.containers_of(pod) if container["name"] in names]


def _without_helper(pod: Object) -> Object:
    ours, spec = _ours(pod), pod["spec"]
    return {"spec": spec | {key: [one for one in spec.get(key, []) if one not in ours] for key in SECTIONS}}


def _counts_requests(quota: Quota, name: str) -> bool:
    return name in quota.hard or f"requests.{name}" in quota.hard


def _default_limit(default: int, request: int, allowed: Range) -> int:
    """Moves a default limit as far as the request needs. Kubernetes would apply it as it is, and refuse the pod."""
    return max(request, min(default, int(request * allowed.ratio)) if allowed.ratio and request else default)


def _out_of_range(
    who: str, scope: str, requests: Amounts, limits: Amounts, ranges: Mapping[str, Range]
) -> Iterator[str]:
    for name, allowed in ranges.items():
        request, limit, rule = requests[name], limits[name], "the namespace's LimitRange"
        if request < allowed.min:
            least = quantity(name, allowed.min)
            yield f"{who} requests {quantity(name, request)} of {name}, and {rule} demands {least} of a {scope}"
        elif allowed.max is not None and (most := max(request, limit)) > allowed.max:
            ceiling = quantity(name, allowed.max)
            yield f"{who} asks for {quantity(name, most)} of {name}, and {rule} allows a {scope} {ceiling}"
        elif allowed.ratio and not 0 < limit <= request * allowed.ratio:
            yield f"{who} must have a limit of {name} at most {allowed.ratio} times its request, by {rule}"


def _quantities(amounts: Mapping[str, int]) -> dict[str, str]:
    return {name: quantity(name, amount) for name, amount in amounts.items()}
