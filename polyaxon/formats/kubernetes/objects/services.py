"""Reads a Service, which is the run's own if it selects some of the job's pods."""

from collections.abc import Mapping, Sequence
from typing import Any

from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.validation import validate
from polyaxon.formats.kubernetes.objects.sections import ServiceObject, ServiceSpec
from polyaxon.spec.objects import Service
from polyaxon.spec.pod_template import is_dns_label

_KEPT = {"publishNotReadyAddresses", "sessionAffinity", "internalTrafficPolicy"}
_IGNORED = ("sessionAffinityConfig", "trafficDistribution")
_FROM_OUTSIDE = ("externalIPs", "loadBalancerClass", "loadBalancerIP", "loadBalancerSourceRanges", "externalName")
_NOTHING_FROM_OUTSIDE = "nothing outside the cluster reaches a run's own Service"


def read_service(at: Cursor, name: str, pods: Sequence[Mapping[str, str]]) -> Service | None:
    """`pods` has the labels of the job's pods."""
    if not (written := validate(ServiceObject, at)) or not at.is_valid:
        return None
    spec = written.spec
    if spec.type == "ExternalName" or not spec.selector:
        at.warning(
            f"the Service {name} selects no pods, and is not created; if the job needs it, apply it with kubectl"
        )
        return None
    service = Service(name=name, selector=spec.selector, spec=_within_the_cluster(spec))
    if not any(map(service.selects, pods)):
        (at / "spec" / "selector").warning(
            f"no pod of this job has these labels, so the Service {name} is not created; give them to the job's pod"
            " template, or apply the Service with kubectl if it is for other pods"
        )
        return None
    if not is_dns_label(name):
        (at / "metadata" / "name").error("a Service's name is one DNS label; use up to 63 characters, and no `.`")
    _check_ports(spec, at / "spec" / "ports", is_headless="clusterIP" in service.spec)
    _warn_of_the_rest(spec, at / "spec", is_exported=bool(written.metadata.uid))
    return service


def _within_the_cluster(spec: ServiceSpec) -> dict[str, Any]:
    kept = spec.model_dump(include=_KEPT, exclude_defaults=True)
    if ports := [{key: value for key, value in port if value and key != "nodePort"} for port in spec.ports]:
        kept["ports"] = ports
    return kept | ({"clusterIP": "None"} if "None" in (spec.clusterIP, *spec.clusterIPs) else {})


def _check_ports(spec: ServiceSpec, at: Cursor, *, is_headless: bool) -> None:
    names = {port.name for port in spec.ports if port.name}
    if not spec.ports and not is_headless:
        at.blocker("a Service with an address of its own needs ports; add them, or write `clusterIP: None`")
    elif len(names) < len(spec.ports) > 1:
        at.blocker("several ports must each have a name of their own; add the names")


def _warn_of_the_rest(spec: ServiceSpec, at: Cursor, *, is_exported: bool) -> None:
    if spec.type != "ClusterIP":
        advice = "to open a program in a browser, run it as a `service`, or use `kubectl port-forward`"
        (at / "type").warning(f"{_NOTHING_FROM_OUTSIDE}, so this {spec.type} is made as a ClusterIP; {advice}")
    for key in spec.written(*_FROM_OUTSIDE):
        (at / key).warning(f"this is ignored, since {_NOTHING_FROM_OUTSIDE}; remove it")
    ignored = spec.written(*_IGNORED) + ["ipFamilyPolicy"] * (spec.ipFamilyPolicy != "SingleStack")
    if not is_exported:  # otherwise the API server chose them
        ignored += ["ipFamilies"] * bool(spec.ipFamilies)
        ignored += ["clusterIP"] * any(ip not in (None, "", "None") for ip in (spec.clusterIP, *spec.clusterIPs))
    for key in ignored:
        (at / key).warning("this is ignored, since each run's Service gets the cluster's defaults; remove it")
