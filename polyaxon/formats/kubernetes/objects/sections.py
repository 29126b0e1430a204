"""The shapes of a Service and a ConfigMap."""

import base64
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from polyaxon.formats.kubernetes.manifest import Metadata
from polyaxon.spec.fields import Section, matching
from polyaxon.spec.labels import EMPTY_IS_TEXT, LabelKey, LabelValue


def _base64(text: str) -> str:
    try:
        base64.b64decode(joined := "".join(text.split()), validate=True)
    except ValueError:
        raise ValueError("this is not base64; encode it, or move the text to data") from None
    return joined


def _number_or_name(port: str) -> int | str:
    if port.isdecimal() and not 0 < int(port) < 2**16:
        raise ValueError(f"{port} is no port; write 1 to 65535")
    return int(port) if port.isdecimal() else port


Key = Annotated[
    str, matching(r"(?a)(?!\.\.|\.$)[-\w.]{1,253}", "a key of a ConfigMap", "use letters, digits, `-`, `_` and `.`")
]
PortName = Annotated[str, matching(r"[a-z0-9][-a-z0-9]{0,62}", "a port", "write its number, or its name in lower case")]


class Object(Section):
    apiVersion: Literal["v1"]
    kind: str
    metadata: Metadata = Metadata()
    status: Any = None


class ConfigMapObject(Object):
    data: dict[Key, Annotated[str, EMPTY_IS_TEXT]] = {}
    binaryData: dict[Key, Annotated[str, EMPTY_IS_TEXT, AfterValidator(_base64)]] = {}
    immutable: bool = True


class Port(Section):
    name: Annotated[PortName | None, BeforeValidator(lambda name: name or None)] = None
    port: Annotated[int, Field(ge=1, le=65535)]
    targetPort: Annotated[PortName, AfterValidator(_number_or_name)] | None = None
    protocol: Literal["TCP", "UDP", "SCTP"] = "TCP"
    appProtocol: str | None = None
    nodePort: Any = None


class ServiceSpec(Section):
    type: Literal["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"] = "ClusterIP"
    selector: dict[LabelKey, LabelValue] = {}
    ports: list[Port] = []
    clusterIP: str | None = None
    clusterIPs: list[str] = []
    publishNotReadyAddresses: bool = False
    sessionAffinity: Literal["None", "ClientIP"] = "None"
    internalTrafficPolicy: Literal["Cluster", "Local"] = "Cluster"
    ipFamilies: list[str] = []
    ipFamilyPolicy: str = "SingleStack"
    sessionAffinityConfig: Any = None
    trafficDistribution: Any = None
    # These concern traffic from outside the cluster.
    externalName: Any = None
    externalIPs: Any = None
    externalTrafficPolicy: Any = None
    healthCheckNodePort: Any = None
    allocateLoadBalancerNodePorts: Any = None
    loadBalancerClass: Any = None
    loadBalancerIP: Any = None
    loadBalancerSourceRanges: Any = None


class ServiceObject(Object):
    spec: ServiceSpec = ServiceSpec()
