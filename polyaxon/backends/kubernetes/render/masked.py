"""Tells the main container where its secrets are, so that a hook can mask them in `wandb`'s copy of the console."""

import json

from polyaxon.backends.command import MASKED
from polyaxon.backends.kubernetes.naming import PREFIX, Object

FOLDER = "/polyaxon/masked"


def with_secrets_listed(pod_spec: Object, container: str) -> Object:
    """A secret that gives its keys as variables is also mounted, since their names are not known here."""
    main = next(one for one in pod_spec["containers"] if one["name"] == container)
    whole = [source["secretRef"]["name"] for source in main.get("envFrom", []) if "secretRef" in source]
    added = [
        {"name": f"{PREFIX}masked-{n}", "secret": {"secretName": name, "optional": True}}
        for n, name in enumerate(whole)
    ]
    volumes = [*pod_spec["volumes"], *added]
    mounts = main["volumeMounts"] + [{"name": one["name"], "mountPath": f"{FOLDER}/{n}"} for n, one in enumerate(added)]
    places = [variable["name"] for variable in main["env"] if "secretKeyRef" in (variable.get("valueFrom") or {})]
    secret = {volume["name"] for volume in volumes if _has_secrets(volume)}
    places += [mount["mountPath"] for mount in mounts if mount["name"] in secret]
    listed = main | {"env": [{"name": MASKED, "value": json.dumps(places)}, *main["env"]], "volumeMounts": mounts}
    containers = [listed if one is main else one for one in pod_spec["containers"]]
    return pod_spec | {"containers": containers, "volumes": volumes}


def _has_secrets(volume: Object) -> bool:
    return any("secret" in source for source in (volume, *(volume.get("projected") or {}).get("sources", [])))
