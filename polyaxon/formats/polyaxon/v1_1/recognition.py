"""Tells a file of this dialect from a polyaxonfile of version 1, and lays further files over it."""

from dataclasses import replace

from polyaxon.formats.core.report import ProblemReport
from polyaxon.formats.core.tree import Node

KINDS = ("component", "operation")
REFERENCES = ("hubRef", "dagRef", "urlRef", "pathRef")
_OWN_KEYS = {*REFERENCES, "component", "runPatch", "isPreset", "matrix", "container", "cmd"}


def is_own(file: Node) -> bool:
    """The kind decides, whatever the version says. Without one, as 2.18 allows, the keys do."""
    keys = file.entries
    kind, version, run = (keys.get(key, Node(None)) for key in ("kind", "version", "run"))
    if "apiVersion" in keys:
        return False
    own_keys = keys.keys() & (set(REFERENCES) if version.value in ("1", "1.0") else _OWN_KEYS)
    has_own_keys = bool(own_keys or run.entries.keys() & {"kind", "container"})
    if kind.value is not None:  # a misspelt one is ours to name, if all else is
        return str(kind.value).strip().lower() in KINDS or (version.value == "1.1" and has_own_keys)
    return version.value == "1.1" or has_own_keys


def layered(files: list[Node], report: ProblemReport) -> Node:
    """Makes each further file an operation around those before it, since only the reader can apply a preset."""
    whole, *presets = files
    for preset in presets:
        for key in preset.entries.keys() & {*REFERENCES, "component"}:
            message = "a further -f file is a preset, which patches the first and names no component; give it first"
            report.error(message, preset.entries[key].place, (key,))
        own = {key: node for key, node in preset.entries.items() if key not in REFERENCES}
        whole = replace(preset, value=own | {"component": whole, "kind": Node("operation", preset.place)})
    return whole
