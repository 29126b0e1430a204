"""Loads our hooks and library in a container that runs its image's entrypoint, which only variables reach."""

from polyaxon.backends.kubernetes.naming import Object
from polyaxon.backends.kubernetes.render.volumes import LIBRARY, SCRIPTS


def with_hooks(pod_spec: Object, container: str) -> Object:
    """Adds them to a PYTHONPATH that the pod sets. To set one that it does not would lose the image's own value."""
    containers = [
        one | {"env": list(map(_extended, one["env"]))} if one["name"] == container else one
        for one in pod_spec["containers"]
    ]
    return pod_spec | {"containers": containers}


def _extended(variable: Object) -> Object:
    if variable["name"] != "PYTHONPATH" or "valueFrom" in variable:
        return variable
    return variable | {"value": ":".join(filter(None, [f"{SCRIPTS}/startup", variable.get("value"), LIBRARY]))}
