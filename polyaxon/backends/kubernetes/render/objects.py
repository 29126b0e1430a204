"""Makes a workload's Services and ConfigMaps under names of the attempt's own, and points its pods at them."""

import hashlib
import json
from copy import deepcopy
from dataclasses import dataclass

from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.kubernetes.naming import Object
from polyaxon.backends.kubernetes.render import helper, volumes
from polyaxon.backends.kubernetes.render.volumes import Mount
from polyaxon.spec.objects import config_map_references
from polyaxon.spec.pod_template import SECTIONS
from polyaxon.spec.workload import Workload

WRITTEN_AS = "polyaxon/written-as"
"""The annotation with the name that an object has in the user's file."""
RESOLV_CONF = "/etc/resolv.conf"
FOLDER = volumes.scratch(naming.RESOLVER, "/polyaxon/resolver")
CONFIG = f"{FOLDER.path}/resolv.conf"
LOW_PORTS = {"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}
"""Lets any user listen on port 53, within the pod. Every Pod Security level allows it."""
IS_READY = {
    "exec": {"command": ["test", "-f", CONFIG]},
    "periodSeconds": 1,
    "timeoutSeconds": 10,
    "failureThreshold": 2**30,  # the platform's start_timeout has more to say
}


@dataclass(frozen=True)
class OwnObjects:
    spec: Workload
    gang_name: str

    @property
    def config_maps(self) -> dict[str, str]:
        """Our name for each ConfigMap, by the file's."""
        return {found.name: f"{self.gang_name}-map-{n}" for n, found in enumerate(self.spec.objects.config_maps)}

    @property
    def services(self) -> dict[str, str]:
        """Our Service for each DNS name. A subdomain that the file gives no Service stands for all the pods."""
        written = {found.name: f"{self.gang_name}-svc-{n}" for n, found in enumerate(self.spec.objects.services)}
        return dict.fromkeys(self.spec.dns_names, self.gang_name) | written

    @property
    def labels(self) -> dict[str, str]:
        counts = {"services": len(self.spec.objects.services), "configmaps": len(self.spec.objects.config_maps)}
        return {naming.OWN_OBJECTS[resource]: str(count) for resource, count in counts.items() if count}

    def rendered(self, namespace: str, labels: dict[str, str]) -> list[Object]:
        def made(kind: str, names: dict[str, str], written: str, **content: object) -> Object:
            metadata = {"name": names[written], "namespace": namespace, "labels": labels}
            metadata["annotations"] = {WRITTEN_AS: written}
            return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **{k: v for k, v in content.items() if v}}

        objects, services, maps = self.spec.objects, self.services, self.config_maps
        return [
            *(
                made("Service", services, s.name, spec=s.spec | {"selector": s.selector | labels})
                for s in objects.services
            ),
            *(
                made("ConfigMap", maps, m.name, immutable=True, data=m.data, binaryData=m.binary_data)
                for m in objects.config_maps
            ),
        ]

    def with_config_maps(self, pod_spec: Object) -> Object:
        if not (names := self.config_maps):
            return pod_spec
        pod_spec = deepcopy(pod_spec)
        # Containers may share one variable's object, which must be renamed only once.
        for reference in {id(found): found for found in config_map_references(pod_spec)}.values():
            if reference.get("name") in names:
                reference["name"] = names[reference["name"]]
        return pod_spec

    def with_resolver(self, pod_spec: Object, pod_name: str, config: ClusterConfig, scripts: Mount) -> Object:
        """Adds a sidecar that answers the run's DNS names. It starts first, and ends last."""
        if not self.services:
            return pod_spec
        mount = Mount(naming.PREFIX + FOLDER.name, FOLDER.source, RESOLV_CONF, "resolv.conf", read_only=True)

        def asking_it(container: Object) -> Object:
            own = container.get("volumeMounts", [])
            if container["name"] == naming.PREFIX + naming.HELPER or RESOLV_CONF in (one["mountPath"] for one in own):
                return container
            return container | {"volumeMounts": [*own, mount.in_container]}

        containers = {section: list(map(asking_it, pod_spec.get(section, []))) for section in SECTIONS}
        containers["initContainers"].insert(0, self._resolver(pod_name, config, scripts))
        return pod_spec | containers | {"volumes": [*pod_spec["volumes"], *volumes.in_pod([mount])]}

    def _resolver(self, pod_name: str, config: ClusterConfig, scripts: Mount) -> Object:
        # Pods on the host's network share a loopback, so each takes an address of its own.
        address = ".".join(str(1 + byte % 254) for byte in hashlib.sha256(pod_name.encode()).digest()[:3])
        options = [f"address=127.{address}", f"config={CONFIG}", f"subdomain={self.gang_name}"]
        options += [f"services={json.dumps(self.services)}"]
        options += [f"namespace={name}" for name in dict.fromkeys([config.namespace, *self.spec.objects.namespaces])]
        return {
            "name": naming.PREFIX + naming.RESOLVER,
            "image": config.helper_image,
            **({"imagePullPolicy": config.image_pull_policy} if config.image_pull_policy else {}),
            "command": ["python3", "-m", "agent.resolver", *(f"--{option}" for option in options)],
            "workingDir": "/polyaxon",
            "restartPolicy": "Always",
            "startupProbe": IS_READY,
            "resources": helper.RESOURCES,
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": [one.in_container | {"name": naming.PREFIX + one.name} for one in (scripts, FOLDER)],
        }


def with_low_ports(pod_spec: Object) -> Object:
    """Lets the resolver, if there is one, listen on port 53. On the host's network only root can."""
    first, *others = pod_spec.get("initContainers") or [{}]
    if first.get("name") != naming.PREFIX + naming.RESOLVER:
        return pod_spec
    if pod_spec.get("hostNetwork"):
        as_root = {"runAsUser": 0, "runAsNonRoot": False, "allowPrivilegeEscalation": False}
        return pod_spec | {"initContainers": [first | {"securityContext": as_root}, *others]}
    context = pod_spec.get("securityContext", {})
    own = [found for found in context.get("sysctls", []) if found["name"] != LOW_PORTS["name"]]
    return pod_spec | {"securityContext": context | {"sysctls": [*own, LOW_PORTS]}}
