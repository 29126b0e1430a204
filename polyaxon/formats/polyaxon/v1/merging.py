"""Merges files of either generation. Where two spell a setting differently, both are first given one spelling."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from polyaxon.formats.core import documents, sweep_section
from polyaxon.formats.core.limits import MAX_FILES
from polyaxon.formats.core.parsing import parse_documents
from polyaxon.formats.core.report import Cursor, ProblemReport
from polyaxon.formats.core.tree import Node, ReadBudget, merge
from polyaxon.formats.polyaxon.v1.frameworks import OLD_FRAMEWORKS
from polyaxon.formats.polyaxon.v1.sections import TOP_LEVEL_BUILD_KEYS
from polyaxon.formats.polyaxon.v1_1 import recognition
from polyaxon.spec.kinds import Kind
from polyaxon.spec.problems import InvalidSpec, Problem, Source
from polyaxon.spec.scalars import shown

_RENAMED = {
    "declarations": "params",
    "environment.backend": "backend",
    "environment.configmap_refs": "environment.config_map_refs",
    "build.environment.configmap_refs": "build.environment.config_map_refs",
}
_REPLICA_KEYS = {"framework", "environment.replicas", *(f"environment.{name}" for name in OLD_FRAMEWORKS)}


def merge_sources(sources: Sequence[Source]) -> Cursor:
    """Parses the files, and merges them from left to right. Raises InvalidSpec if one cannot be parsed."""
    if not 1 <= len(sources) <= MAX_FILES:
        raise InvalidSpec([Problem(f"there are {len(sources)} files; give from 1 to {MAX_FILES}")])
    report, budget = ProblemReport(source.name for source in sources), ReadBudget()
    files = [parse_documents(source, report, budget) for source in sources]
    main, others = documents.split([file for file in files if file], report)
    trees: list[Node] = []
    for tree in main:
        if isinstance(tree.value, dict):
            trees.append(tree)
        elif tree.value is not None:
            report.error(f"the file holds {shown(tree.value)}; write `key: value` lines", tree.place)
        elif trees:
            trees.append(Node({}, tree.place))
        else:
            report.error("the file is empty; `polyaxon init` writes one to start from", tree.place)
    if len(trees) < len(main) or not all(files) or any(file and file[1:] for file in files):
        report.raise_errors()
    whole = _layered(trees, report) if recognition.is_own(trees[0]) else reduce(merge_files, trees)
    return Cursor(replace(whole, documents=others), report)


def merge_files(base: Node, override: Node) -> Node:
    """Applies an override file. A file that has both spellings keeps both, so that it is still refused."""

    def disagree(keys: set[str], other_keys: set[str]) -> bool:
        pairs = ((base, override), (override, base))
        return any(_has_any(first, keys) and _has_any(second, other_keys) for first, second in pairs)

    for old, new in _RENAMED.items():
        if disagree({old}, {new}):
            _move(base, old, new)
            _move(override, old, new)
    for name in OLD_FRAMEWORKS:
        if disagree({f"environment.{name}"}, _REPLICA_KEYS - {f"environment.{name}"}):
            _split_framework(base, name)
            _split_framework(override, name)
    if disagree({"environment.persistence"}, {"environment.data_refs", "environment.artifact_refs"}):
        _split_persistence(base)
        _split_persistence(override)
    kind = _value(override, "kind") or _value(base, "kind")
    if str(kind).lower() == Kind.BUILD and disagree({"build"}, set(TOP_LEVEL_BUILD_KEYS)):
        _nest_build_keys(base)
        _nest_build_keys(override)
    return merge(base, override)


def _layered(trees: list[Node], report: ProblemReport) -> Node:
    """Lays presets over an operation. The `sweep` section belongs to no dialect, so it is merged and stays on top."""
    sections = [tree.entries.pop(sweep_section.KEY) for tree in trees if sweep_section.KEY in tree.entries]
    if not sections:
        return recognition.layered(trees, report)
    whole = recognition.layered([trees[0], *(tree for tree in trees[1:] if tree.entries)], report)
    return replace(whole, value=whole.entries | {sweep_section.KEY: reduce(merge, sections)})


def _split_framework(file: Node, name: str) -> None:
    named = str(_value(file, "framework")).lower()
    if named != name and named in OLD_FRAMEWORKS:
        return
    replicas = _move(file, f"environment.{name}", "environment.replicas")
    if replicas and replicas.value is not None:
        file.entries["framework"] = Node(name, replicas.place)


def _split_persistence(file: Node) -> None:
    if _value(file, "environment.data_refs") or _value(file, "environment.artifact_refs"):
        return
    _move(file, "environment.persistence.data", "environment.data_refs")
    volume = _move(file, "environment.persistence.outputs", "environment.artifact_refs")
    if volume and volume.value is not None:
        volume.value = [replace(volume)]
    if _value(file, "environment.persistence") == {}:
        del file.entries["environment"].entries["persistence"]


def _nest_build_keys(file: Node) -> None:
    if _value(file, "build") is None and _has_any(file, set(TOP_LEVEL_BUILD_KEYS)):
        keys = {key: file.entries.pop(key) for key in TOP_LEVEL_BUILD_KEYS if key in file.entries}
        file.entries["build"] = Node(keys, file.place)


def _move(file: Node, old: str, new: str) -> Node | None:
    """Moves a value to a new dotted path, unless that has one, and returns it."""
    if _find(file, old) is None or _value(file, new) is not None:
        return None
    (source, old_key), (target, new_key) = _parent_entries(file, old), _parent_entries(file, new)
    target[new_key] = source.pop(old_key)
    return target[new_key]


def _has_any(file: Node, paths: set[str]) -> bool:
    return any(_find(file, path) for path in paths)


def _value(file: Node, path: str) -> object:
    node = _find(file, path)
    return node.value if node else None


def _find(file: Node, path: str) -> Node | None:
    entries, key = _parent_entries(file, path)
    return entries.get(key)


def _parent_entries(node: Node, path: str) -> tuple[dict[str, Node], str]:
    *sections, key = path.split(".")
    for section in sections:
        node = node.entries.get(section, Node(None))
    return node.entries, key
