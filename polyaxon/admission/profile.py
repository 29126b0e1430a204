"""The cluster profile: an administrator's defaults, the accelerators' names, and the node pools that can grow."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from polyaxon.admission.amounts import PODS, from_user_units
from polyaxon.admission.placement import REQUIRED, Node
from polyaxon.spec import quantities
from polyaxon.spec.fields import Frozen
from polyaxon.spec.resources import Bounds, Resources
from polyaxon.spec.workload import Accelerator, AdmissionPolicy, ReplicaSettings, Workload

GKE_ACCELERATOR = "cloud.google.com/gke-accelerator"
GKE_PREEMPTIBLE = "cloud.google.com/gke-preemptible"
PREEMPTIBLE_TPU_SIZE = 8
OFFER = "{count} {kind}{of_type} (up to {most_on_a_node} a node)"


def _measure(resource: str, written: Any) -> Any:
    if isinstance(written, dict):
        return {side: _measure(resource, str(amount)) for side, amount in written.items()}
    return {"cpu": quantities.cores, "memory": quantities.mebibytes}.get(resource, quantities.devices)(str(written))


def _measured(section: Any) -> Any:
    """Parses a section's amounts, written as in a polyaxonfile: alone, or under `requests` and `limits`."""
    return {name: _measure(name, value) for name, value in section.items()} if isinstance(section, dict) else section


def _with_numbers(toleration: dict[str, Any]) -> dict[str, Any]:
    return {key: int(value) if key == "tolerationSeconds" else value for key, value in toleration.items()}


class Placement(Frozen):
    node_selector: dict[str, str] = {}
    tolerations: list[Annotated[dict[str, Any], AfterValidator(_with_numbers)]] = []


class Defaults(Placement):
    resources: Annotated[Resources, BeforeValidator(_measured)] = Resources()


class Requests(Frozen):
    cpu: Decimal = Decimal("0.5")
    memory: Decimal = Decimal(512)


class AcceleratedRequests(Requests):
    cpu: Decimal = Decimal(1)
    memory: Decimal = Decimal(2048)


class SubmitDefaults(Frozen):
    """The default requests of `polyaxon submit`, which replace the default resources."""

    cpu_job: Annotated[Requests, BeforeValidator(_measured)] = Requests()
    accelerated_job: Annotated[AcceleratedRequests, BeforeValidator(_measured)] = AcceleratedRequests()

    def fill_in(self, asked: Resources) -> Resources:
        usual = self.accelerated_job if asked.gpu or asked.tpu else self.cpu_job
        missing = {name: Bounds(requests=amount) for name, amount in usual if amount and not getattr(asked, name)}
        return asked.model_copy(update=missing)


class GpuType(Placement):
    resource: str | None = None


class Gpus(Frozen):
    resource: str = "nvidia.com/gpu"
    type_label: str = GKE_ACCELERATOR
    """The node label that names a GPU's type. A type that is not in `types` is taken as its value."""
    types: dict[str, GpuType] = {
        name: GpuType(node_selector={GKE_ACCELERATOR: f"nvidia-tesla-{name}"})
        for name in ("k80", "p4", "p100", "t4", "v100", "a100")
    }

    @model_validator(mode="before")
    @classmethod
    def _another_label_has_other_values(cls, written: Any) -> Any:
        is_foreign = isinstance(written, dict) and written.get("type_label", GKE_ACCELERATOR) != GKE_ACCELERATOR
        return {"types": {}, **written} if is_foreign else written

    def resolve(self, name: str | None) -> GpuType:
        listed = {key.lower(): gpu for key, gpu in self.types.items()}
        found = listed.get(name.lower(), GpuType(node_selector={self.type_label: name})) if name else GpuType()
        return found.model_copy(update={"resource": found.resource or self.resource})

    def on(self, node: Node) -> tuple[str, int]:
        """Returns the type and number of a node's GPUs."""
        for name in [*self.types, node.labels.get(self.type_label)]:
            gpu = self.resolve(name)
            if gpu.node_selector.items() <= node.labels.items() and (count := node.allocatable[str(gpu.resource)]):
                return name or "", count
        return "", node.allocatable["gpu"]


class Tpus(Frozen):
    resource_prefix: str = "cloud-tpus.google.com/"
    default_type: str = "v2"
    driver_annotation: str = "tf-version.cloud-tpus.google.com"
    drivers: list[str] = Field(["1.12", "1.14"], min_length=1)
    """The allowed driver versions. The first is the default."""

    def on(self, node: Node) -> dict[str, int]:
        ours = {name: count for name, count in node.allocatable.items() if name.startswith(self.resource_prefix)}
        return {name.removeprefix(self.resource_prefix): count for name, count in ours.items() if count}


class Taint(Frozen):
    key: str
    value: str = ""
    effect: str = "NoSchedule"


class NodePool(Frozen):
    name: str
    max_nodes: int = Field(ge=1, le=1000)
    labels: dict[str, str] = Field(min_length=1)
    """The labels of its nodes, by which the existing ones are recognised."""
    allocatable: Annotated[dict[str, float], BeforeValidator(_measured)]
    taints: list[Taint] = []

    def missing_nodes(self, present: Sequence[Node]) -> list[Node]:
        count = self.max_nodes - sum(self.labels.items() <= node.labels.items() for node in present)
        taints = [taint.model_dump() for taint in self.taints]
        node = Node("", from_user_units({PODS: 110, **self.allocatable}), self.labels, taints, pool=self.name)
        return [replace(node, name=f"{self.name} #{number + 1}") for number in range(count)]


class Profile(Frozen):
    defaults: Defaults = Defaults()
    submit: SubmitDefaults = SubmitDefaults()
    gpu: Gpus = Gpus()
    tpu: Tpus = Tpus()
    preemptible: Placement = Placement(
        node_selector={GKE_PREEMPTIBLE: "true"},
        tolerations=[{"key": GKE_PREEMPTIBLE, "operator": "Equal", "value": "true", "effect": "NoSchedule"}],
    )
    node_pools: list[NodePool] = []

    def apply(self, spec: Workload, *, accelerators: bool = True) -> Workload:
        """Fills in the defaults, and turns types and `preemptible` into this cluster's names."""
        spec = spec.with_settings(partial(self._with_defaults, spec.admission))
        translated = partial(self._translated, spot_tpu=spec.admission.spot_tpu)
        return (spec if accelerators else spec.without_accelerators()).with_settings(translated)

    def problems(self, spec: Workload) -> list[str]:
        if spec.admission.force:
            return []
        asked = {tpu.driver for settings in spec.all_settings() if (tpu := settings.accelerators.get("tpu"))}
        valid = ", ".join(self.tpu.drivers)
        return [f"there is no TPU driver {d}; the drivers are {valid}" for d in asked - {None, *self.tpu.drivers}]

    def accelerators(self, nodes: Sequence[Node]) -> list[dict[str, Any]]:
        counts: Counter[tuple[str, str]] = Counter()
        largest: Counter[tuple[str, str]] = Counter()
        for node in nodes:
            for kind, (name, count) in [("gpu", self.gpu.on(node)), *(("tpu", t) for t in self.tpu.on(node).items())]:
                counts[kind, name] += count
                largest[kind, name] = max(largest[kind, name], count)
        return [
            {"kind": kind, "type": name or None, "count": count, "most_on_a_node": largest[kind, name]}
            for (kind, name), count in sorted((+counts).items())
        ]

    def describe_accelerators(self, nodes: Sequence[Node]) -> str:
        found = self.accelerators(nodes)
        parts = [OFFER.format(**one, of_type=f" of type {one['type']}" if one["type"] else "") for one in found]
        if any(accelerator["kind"] == "tpu" for accelerator in found):
            parts.append(f"TPU drivers {', '.join(self.tpu.drivers)}")
        return "; ".join(parts) or "no gpu and no tpu"

    def _with_defaults(self, policy: AdmissionPolicy, asked: ReplicaSettings) -> ReplicaSettings:
        defaults, spot = self.defaults, self.preemptible
        filled = Resources(**dict(defaults.resources.items()) | dict(asked.resources.items()))
        changes: dict[str, Any] = {
            "resources": self.submit.fill_in(asked.resources) if policy.has_default_requests else filled,
            "node_selector": asked.node_selector or defaults.node_selector,
            "tolerations": asked.tolerations or defaults.tolerations,
        }
        if policy.spot_nodes == "allow":
            changes["tolerations"] = changes["tolerations"] + spot.tolerations
        elif policy.spot_nodes == "avoid" and spot.node_selector:  # spot nodes need not have a taint that keeps it off
            others = [{"key": key, "operator": "NotIn", "values": [value]} for key, value in spot.node_selector.items()]
            terms = [{"matchExpressions": [expression]} for expression in others]
            changes["affinity"] = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
        return asked.model_copy(update=changes)

    def _translated(self, settings: ReplicaSettings, spot_tpu: bool) -> ReplicaSettings:
        placements: list[Placement] = [self.preemptible] if settings.preemptible else []
        accelerators, annotations = {}, {}
        if settings.resources.gpu:
            asked = settings.accelerators.get("gpu", Accelerator())
            placements.append(gpu := self.gpu.resolve(asked.type))
            accelerators["gpu"] = Accelerator(type=asked.type, resource=asked.resource or gpu.resource)
        if settings.resources.tpu:
            asked = settings.accelerators.get("tpu", Accelerator())
            kind, driver = (asked.type or self.tpu.default_type).lower(), asked.driver or self.tpu.drivers[0]
            is_spot = (settings.preemptible or spot_tpu) and settings.resources.devices("tpu") == PREEMPTIBLE_TPU_SIZE
            resource = self.tpu.resource_prefix + ("preemptible-" if is_spot else "") + kind
            accelerators["tpu"] = Accelerator(type=kind, driver=driver, resource=asked.resource or resource)
            annotations[self.tpu.driver_annotation] = driver
        # Nodes with devices are commonly tainted with the device's name.
        tolerations = [{"key": a.resource, "operator": "Exists", "effect": "NoSchedule"} for a in accelerators.values()]
        tolerations += [toleration for placement in placements for toleration in placement.tolerations]
        selector = {key: value for placement in placements for key, value in placement.node_selector.items()}
        return settings.model_copy(
            update={
                "accelerators": accelerators,
                "node_selector": settings.node_selector | selector,
                "tolerations": settings.tolerations + [t for t in tolerations if t not in settings.tolerations],
                "annotations": annotations | settings.annotations,
            }
        )
