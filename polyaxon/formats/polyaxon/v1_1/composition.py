"""Makes one file of an operation, the components that it refers to, its patches and its presets."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from polyaxon.formats.core.limits import MAX_NESTING, MAX_STEP_BYTES, MAX_STEP_VALUES, MAX_STEPS
from polyaxon.formats.core.parsing import parse
from polyaxon.formats.core.reading import Loader
from polyaxon.formats.core.report import Cursor, ProblemReport, did_you_mean, one_of
from polyaxon.formats.core.tree import Node, ReadBudget, deserialize, serialize
from polyaxon.formats.polyaxon.v1_1 import hub
from polyaxon.formats.polyaxon.v1_1.patching import Strategy, kind_of, patched, patched_run
from polyaxon.formats.polyaxon.v1_1.recognition import KINDS, REFERENCES
from polyaxon.formats.polyaxon.v1_1.shortcuts import SHORTCUTS, with_shortcuts
from polyaxon.formats.polyaxon.v1_1.spelling import respelled
from polyaxon.spec.problems import InvalidSpec, Source
from polyaxon.spec.scalars import shown

_APPLIED = {*REFERENCES, *SHORTCUTS, "component", "run", "runPatch", "patchStrategy", "isPreset"}
_OF_THE_OUTERMOST = ("kind", "version")


def self_contained(at: Cursor, load: Loader) -> Cursor:
    """Returns the file in one spelling, with each `pathRef` replaced by an inline component, also within a dag.

    `load` gives a text by its path from the first file's folder. Raises InvalidSpec.
    """
    whole = _Files(at, load).inlined(at.with_node(respelled(at.node)), "", ())
    at.report.raise_errors()
    return at.with_node(whole)


def side_files(at: Cursor, load: Loader) -> dict[str, str]:
    """Returns the texts of all files that it refers to. What is wrong with them is reported when it is read."""
    files = _Files(quiet := Cursor(respelled(at.node), ProblemReport()), load)
    with suppress(InvalidSpec):
        files.inlined(quiet, "", ())
    return files.texts


def compose(at: Cursor, components: Mapping[str, Node] | None = None) -> Cursor:
    """Applies each layer of a self-contained operation to its component. Raises InvalidSpec.

    The result has the keys of both, and no reference but a `hubRef`. `components` are those that a `dagRef` may name.
    """
    whole = _composed(at, components, 0)
    at.report.raise_errors()
    return at.with_node(deserialize(serialize(whole)))  # a copy, since roles share the nodes of a patch


def _composed(at: Cursor, components: Mapping[str, Node] | None, depth: int) -> Node:
    if not isinstance(at.node.value, dict):
        at.error(f"{shown(at.node.value)} is not a component; write indented `key: value` lines with `run`")
        return Node({}, at.node.place)
    if (at / "kind").is_written and str((at / "kind").node.value).strip().lower() not in KINDS:
        (at / "kind").error(f"{shown((at / 'kind').node.value)} is not allowed here; write {one_of(KINDS)}")
    base, strategy = _base(at, components, depth), _strategy(at / "patchStrategy")
    own = {key: node for key, node in at.node.entries.items() if key not in _APPLIED}
    entries = patched(replace(base, value=_without(base, "kind")), Node(own, at.node.place), strategy).entries
    entries |= {key: own[key] for key in _OF_THE_OUTERMOST if key in own}
    run = base.entries.get("run", Node(None, at.node.place))
    if (at / "run").is_written:
        run = patched_run(run, (at / "run").node, strategy)
    run = with_shortcuts(run, at, strategy)
    if (patch := at / "runPatch").is_written:
        if not isinstance(patch.node.value, dict):
            patch.error("this is not a map; write indented `key: value` lines, as under `run`")
        elif run.value is not None:
            run = patched_run(run, patch.node, strategy)
        elif not at.report.errors:
            patch.error("there is no run to patch; name a component with pathRef, or give its file first with -f")
    entries |= {"run": run} if run.value is not None else {}
    return Node({key: entries[key] for key in (*_OF_THE_OUTERMOST, *entries) if key in entries}, at.node.place)


def _base(at: Cursor, components: Mapping[str, Node] | None, depth: int) -> Node:
    """Returns the composed component of an operation. An inline one comes before a reference, as in the original."""
    written = [at / key for key in REFERENCES if (at / key).is_written]
    first = written[0] if written else None
    for other in written[1:]:
        other.error(f"an operation has one of {one_of(REFERENCES)}; keep one")
    if (at / "component").is_written:
        if first:
            first.warning("the inline component is used, so this is ignored; keep one of them")
        # Its problems are shown by their keys in the composed file.
        return _composed(at.with_node((at / "component").node), components, depth)
    if first and first.key == "hubRef" and (file := hub.file_of(first)):
        return replace(file, value=file.entries | {"hubRef": first.node})
    if first and first.key == "dagRef":
        name = str(first.node.value)
        if components is None:
            first.error("only an operation within a dag has a dagRef; use pathRef, or an inline component")
        elif name not in components:
            advice = did_you_mean(name, components) or "add it under the dag's components"
            first.error(f"the dag has no component {shown(name)}; {advice}")
        elif depth >= MAX_NESTING:
            first.error(f"dagRefs form a cycle here, or a chain of over {MAX_NESTING}; give a component its own run")
        else:
            return _composed(at.with_node(components[name]), components, depth + 1)
    if first and first.key == "urlRef":
        first.error("a urlRef is not fetched; download the file, and name it with pathRef")
    return Node({}, at.node.place)


def _strategy(at: Cursor) -> Strategy:
    if at.is_written and at.node.value not in list(Strategy):
        advice = did_you_mean(str(at.node.value), Strategy) or f"write {one_of(Strategy)}"
        at.refuse(f"{shown(at.node.value)} is not a strategy; {advice}")
    return Strategy(at.node.plain() or Strategy.POST_MERGE)


def _without(node: Node, key: str) -> dict[str, Node]:
    return {name: child for name, child in node.entries.items() if name != key}


class _Files:
    """The files that one submission refers to. Each is parsed once, and counts against the limits at every use."""

    def __init__(self, first: Cursor, load: Loader) -> None:
        self.texts: dict[str, str] = {}
        self._load, self._budget = load, ReadBudget()
        self._folder = posixpath.dirname(next(iter(first.report.file_order), None) or "")
        self._trees: dict[str, Node | None] = {}
        self._values, self._characters = MAX_STEP_VALUES, MAX_STEP_BYTES

    def inlined(self, at: Cursor, folder: str, chain: tuple[str, ...]) -> Node:
        if not isinstance(at.node.value, dict):
            return at.node
        entries = dict(at.node.value)
        if (at / "component").is_written:
            entries["component"] = self.inlined(at / "component", folder, chain)
        elif [key for key in REFERENCES if (at / key).is_written] == ["pathRef"]:
            del entries["pathRef"]
            entries["component"] = self._named(at / "pathRef", folder, chain)
        for run in (at / "run", at / "runPatch"):
            lists = [run / key for key in ("operations", "components") if isinstance((run / key).node.value, list)]
            if lists and kind_of(run.node) in ("dag", ""):
                inner = {one.key: [self.inlined(item, folder, chain) for item in one] for one in lists}
                nodes = {key: replace((run / key).node, value=items) for key, items in inner.items()}
                entries[run.key] = replace(run.node, value=run.node.entries | nodes)
        return replace(at.node, value=entries)

    def _named(self, at: Cursor, folder: str, chain: tuple[str, ...]) -> Node:
        path = posixpath.normpath(posixpath.join(folder, str(at.node.value)))
        if not isinstance(at.node.value, str):
            at.error(f"{shown(at.node.value)} is not a path; write one such as ./train.yaml")
        elif path in chain:
            at.error(f"these files refer to each other in a cycle: {' -> '.join((*chain, path))}; remove one pathRef")
        elif len(chain) >= MAX_NESTING:
            at.error(f"this is a chain of over {MAX_NESTING} files; merge some of them")
        elif tree := self._tree(path, at):
            self._spend(tree, at)
            return self.inlined(Cursor(tree, at.report), posixpath.dirname(path), (*chain, path))
        return Node({}, at.node.place)

    def _tree(self, path: str, at: Cursor) -> Node | None:
        if path not in self._trees:
            text = self._load(path) if len(self._trees) < MAX_STEPS else None
            if text is None:
                at.error(f"there is no file {at.node.value}; give its path from the folder of the file that names it")
                return None
            self.texts[path] = text
            name = posixpath.normpath(posixpath.join(self._folder, path))
            at.report.file_order.setdefault(name, len(at.report.file_order))
            tree = parse(Source(name, text), at.report, self._budget)
            self._trees[path] = tree and respelled(tree)
            if tree and not tree.entries:
                at.error(f"{name} holds no component; give it `kind: component` and a `run`")
        return self._trees[path]

    def _spend(self, tree: Node, at: Cursor) -> None:
        for node in _nodes(tree):
            self._values -= 1
            self._characters -= len(node.value) if isinstance(node.value, str) else sum(map(len, node.entries))
        if min(self._values, self._characters) < 0:
            at.error(f"counting each use of a file, there are over {MAX_STEP_VALUES:,} values or 50 MB; use dagRef")
            raise at.report.failure()


def _nodes(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children:
        yield from _nodes(child)
