"""Shares the folder in which a job writes its metrics with the helper, which reads them."""

import json
from pathlib import PurePosixPath

from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.naming import Object
from polyaxon.spawners.plan import Plan, Replica

VOLUME = f"{naming.PREFIX}metrics"
IN_THE_HELPER = "/polyaxon/metrics"


def shared(pod_spec: Object, plan: Plan, replica: Replica) -> Object:
    """Mounts an empty folder there, unless the container has a volume at that very path, and tells the helper of it."""
    source, template = plan.spec.metric_source, plan.spec.role(replica.role).template
    if not (source and source.path and template and replica.name in plan.reporters):
        return pod_spec
    mounts = next(one for one in pod_spec["containers"] if one["name"] == template.container)["volumeMounts"]
    own = next((mount for mount in mounts if PurePosixPath(mount["mountPath"]) == PurePosixPath(source.folder)), None)
    mount = own or {"name": VOLUME, "mountPath": source.folder}
    path = IN_THE_HELPER + source.path.removeprefix(source.folder)
    read = json.dumps({"kind": source.kind, "path": path, "names": source.names, "shown": source.path})

    def completed(container: Object) -> Object:
        if container["name"] == naming.PREFIX + naming.HELPER:
            command = [*container["command"], f"--metric-file={read.replace('$', '$$')}"]
            return _mounting(container, mount | {"mountPath": IN_THE_HELPER}) | {"command": command}
        return _mounting(container, mount) if container["name"] == template.container and not own else container

    changed = {key: list(map(completed, pod_spec[key])) for key in ("initContainers", "containers") if key in pod_spec}
    return pod_spec | changed | {"volumes": [*pod_spec["volumes"], *[{"name": VOLUME, "emptyDir": {}}] * (not own)]}


def _mounting(container: Object, mount: Object) -> Object:
    return container | {"volumeMounts": [*container.get("volumeMounts", []), mount]}
