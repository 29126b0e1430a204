"""Hides the platform's outputs on a volume from the containers that mount it as data."""

import posixpath
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from polyaxon.backends.kubernetes.naming import PREFIX, Object

OUTPUTS = "outputs"
COVER = ".hidden"
"""The name of the empty folder that covers the outputs. Kubelet makes it, and the folder that it is mounted over."""
EMPTY = f"{PREFIX}empty"
PLACE_FIELDS = {
    "persistentVolumeClaim": ("claimName",),
    "hostPath": ("path",),
    "nfs": ("server", "path"),
    "azureFile": ("secretName", "shareName"),
}


def place_of(volume: Mapping[str, Any]) -> str | None:
    """Names a pod's volume by a path, such as `nfs/SERVER/export`, so that a folder of another lies below it."""
    for kind, fields in PLACE_FIELDS.items():
        if isinstance(source := volume.get(kind), Mapping):
            return posixpath.normpath("/".join([kind, *(str(source.get(field)) for field in fields)]))
    return None


def outputs_in(place: str, output_places: Sequence[str]) -> list[str]:
    """Returns the outputs folders of `output_places` that lie inside `place`, relative to it."""
    folders = {PurePosixPath(root, OUTPUTS) for root in output_places if PurePosixPath(root).is_relative_to(place)}
    return sorted(str(folder.relative_to(place)) for folder in folders if not folders & {*folder.parents})


def is_whole(mount: Mapping[str, Any]) -> bool:
    return not mount.get("subPathExpr") and not PurePosixPath(str(mount.get("subPath") or "")).parts


def with_covers(pod_spec: Object, hidden: Mapping[str, Sequence[str]]) -> Object:
    """Mounts an empty folder over each hidden one. `hidden` is by place. The allowlist judges mounts of a part."""
    volumes = {volume["name"]: volume for volume in pod_spec["volumes"] if hidden.get(place_of(volume) or "")}
    if not volumes:
        return pod_spec

    def covered(container: Object) -> Object:
        mounts = container.get("volumeMounts", [])
        taken = {PurePosixPath(mount["mountPath"]) for mount in mounts}
        covers = [
            {"mountPath": str(path), "readOnly": True, **_cover(volume, folder)}
            for mount in mounts
            if (volume := volumes.get(mount["name"])) and is_whole(mount)
            for folder in hidden[str(place_of(volume))]
            if (path := PurePosixPath(mount["mountPath"], folder)) not in taken
        ]
        return container | {"volumeMounts": mounts + covers} if covers else container

    containers = {key: list(map(covered, pod_spec[key])) for key in pod_spec.keys() & {"initContainers", "containers"}}
    empty = [{"name": EMPTY, "emptyDir": {}}] * any(map(_is_read_only, volumes.values()))
    return pod_spec | containers | {"volumes": pod_spec["volumes"] + empty}


def _cover(volume: Object, folder: str) -> Object:
    return {"name": EMPTY} if _is_read_only(volume) else {"name": volume["name"], "subPath": f"{folder}/{COVER}"}


def _is_read_only(volume: Object) -> bool:
    """Whether the volume itself is read-only, so that kubelet can make no folder on it."""
    return any(volume[kind].get("readOnly") for kind in PLACE_FIELDS if volume.get(kind))
