"""Applies a namespace's rules to a whole gang, for submission, for admission and for the start."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from polyaxon.admission.amounts import Amounts, times, total
from polyaxon.admission.resource_quotas import ResourceQuota
from polyaxon.backends.base import Attempt, Footprint, Gang, Outputs, Review
from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.kubernetes.naming import Object
from polyaxon.backends.kubernetes.quotas import charges
from polyaxon.backends.kubernetes.quotas.fitting import COMPUTE, Fitting, helper_of
from polyaxon.backends.kubernetes.quotas.rules import Rules, quantity
from polyaxon.backends.kubernetes.render.manifests import Manifests
from polyaxon.spawners.plan import Plan, Replica


@dataclass(frozen=True)
class Accounting:
    rules: Rules
    config: ClusterConfig

    @property
    def quotas(self) -> list[ResourceQuota]:
        return [quota.counted for quota in self.rules.quotas]

    def fitting(self, plan: Plan) -> Fitting:
        """Renders the plan with no attachments, so that admission and the start see the same pods, helpers and all."""
        manifests = Manifests(Gang(Attempt(0, 0), plan, Outputs("")), self.config)
        return Fitting(self.rules, [(manifests.pod(alike[0]), len(alike)) for alike in _by_shape(plan)])

    def footprint(self, plan: Plan) -> Footprint:
        fitting, added = self.fitting(plan), dict[str, Amounts]()
        charged = total(self._shared_objects(sample) for sample, _ in fitting.samples[:1])
        for (sample, count), alike in zip(fitting.samples, _by_shape(plan), strict=True):
            pod = fitting.pod(sample)
            more = charges.pod_total(pod, "requests") - charges.pod_total(sample, "requests")
            added |= {replica.name: more for replica in alike}
            charged += times(charges.of_pod(pod, self.rules.quotas), count)
        return Footprint(added, charged)

    def requests(self, plan: Plan) -> dict[str, str]:
        """Returns what all the gang's pods request together, as quantities."""
        fitting = self.fitting(plan)
        summed = total(times(charges.pod_total(fitting.pod(pod), "requests"), n) for pod, n in fitting.samples)
        return {name: quantity(name, amount) for name, amount in summed.items()}

    def in_use(self, pods: Sequence[Object]) -> dict[Attempt, Amounts]:
        """Returns what each attempt with pods has taken of the quotas so far."""
        one_of_each = {naming.attempt_of(pod): pod for pod in pods}
        used = {attempt: self._shared_objects(pod) for attempt, pod in one_of_each.items()}
        for pod in pods:
            used[naming.attempt_of(pod)] += charges.of_pod(pod, self.rules.quotas)
        return used

    def review(self, plan: Plan, review: Review) -> None:
        fitting = self.fitting(plan)
        review.refusals.extend(dict.fromkeys(fitting.refusals()))
        pods = [(sample, fitting.pod(sample), count) for sample, count in fitting.samples]
        for sample, pod, _ in pods:
            if (own := _main_resources(pod)) != _main_resources(sample):
                review.notes.append(f"under the namespace's rules, {naming.job_of(pod)} gets {_described(*own)}")
                break
        if helper := helper_of(pods[0][1]):
            sums = (total(times(charges.pod_total(pod, side), n) for _, pod, n in pods) for side in charges.SIDES)
            review.notes.append(
                f"each pod's helper has {_described(*charges.written(helper))}; "
                f"with the helpers, the namespace counts {_described(*sums)}"
            )

    def _shared_objects(self, pod: Object) -> Amounts:
        return charges.of_shared_objects(pod, self.rules.quotas, network_policy=self.config.network_policies)


def _by_shape(plan: Plan) -> list[list[Replica]]:
    alike: defaultdict[tuple[str, int], list[Replica]] = defaultdict(list)
    for replica in plan.replicas:
        alike[replica.role, id(replica.settings)].append(replica)
    return list(alike.values())


def _main_resources(pod: Object) -> tuple[Amounts, Amounts]:
    name = naming.container_in(pod, naming.MAIN)
    return charges.written(next(one for one in charges.containers_of(pod) if one["name"] == name))


def _described(requests: Amounts, limits: Amounts) -> str:
    def listed(amounts: Amounts) -> str:
        names = sorted(+amounts, key=lambda name: (name not in COMPUTE, name))
        return ", ".join(f"{name} {quantity(name, amounts[name])}" for name in names)

    sides = zip(charges.SIDES, (requests, limits), strict=True)
    joint = " and " if +requests or not +limits else ", but "
    return joint.join(f"{side} of {listed(amounts)}" if +amounts else f"no {side}" for side, amounts in sides)
