"""Reads a ConfigMap, which is the run's own if one of the job's pods refers to it."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from polyaxon.formats.core.report import Cursor, did_you_mean
from polyaxon.formats.core.validation import validate
from polyaxon.formats.kubernetes.objects.sections import ConfigMapObject
from polyaxon.spec.objects import ConfigMap
from polyaxon.spec.scalars import shown


def read_config_map(at: Cursor, name: str, references: Sequence[Mapping[str, Any]]) -> ConfigMap | None:
    """`references` are the parts of the job's pods that name any ConfigMap."""
    uses = [reference for reference in references if reference.get("name") == name]
    if not uses:
        advice = "mount it, or take variables from it; if it is for something else, apply it with kubectl"
        at.warning(f"no pod of this job uses the ConfigMap {name}, so it is not created; {advice}")
        return None
    if not (written := validate(ConfigMapObject, at)) or not at.is_valid:
        return None
    for key in written.data.keys() & written.binaryData.keys():
        (at / "binaryData" / key).error("data has this key too; keep one of them")
    for use in uses:
        _check_use(use, written, at / "data")
    return ConfigMap(name=name, data=written.data, binary_data=written.binaryData)


def _check_use(use: Mapping[str, Any], written: ConfigMapObject, at: Cursor) -> None:
    """Reports what would keep the pod from starting."""
    is_variable = "key" in use
    keys = [*written.data, *([] if is_variable else written.binaryData)]
    for item in [use] if is_variable else use.get("items", []):
        if item["key"] not in keys and not use.get("optional"):
            advice = did_you_mean(item["key"], keys) or "add it, or write `optional: true` in the pod"
            at.blocker(f"a pod needs the key {shown(item['key'])}, which is not here; {advice}")
        if (path := PurePosixPath(item.get("path", ""))).is_absolute() or ".." in path.parts:
            at.blocker(f"a pod puts {shown(item['key'])} at {shown(item['path'])}; write a path within the volume")
