"""Tells the document that is to run from the Kubernetes objects that come with it, in its file or in further ones."""

import re
from collections.abc import Iterable, Iterator, Sequence

from polyaxon.formats.core.report import ProblemReport
from polyaxon.formats.core.tree import Node, merge

SECOND_DOCUMENT = "a second document starts here; give each its own file, and its own -f"
_KIND_THAT_RUNS = re.compile(r"\w*Job(Set)?|Experiment")


def split(files: Sequence[Sequence[Node]], report: ProblemReport) -> tuple[list[Node], tuple[Node, ...]]:
    """Returns the documents that merge into the one to run, at most one from each file, and the other objects."""
    files = [list(_unlisted(documents)) for documents in files]
    has_job = any(_KIND_THAT_RUNS.fullmatch(_kind(one)) for documents in files for one in documents)
    main: list[Node] = []
    others: dict[tuple[str, object], Node] = {}
    for documents in files:
        own = [one for one in documents if not (has_job and _is_companion(one))]
        main += own[:1]
        for extra in own[1:]:
            report.error(_why_extra(own[0], extra), extra.place)
        for one in filter(_is_companion, documents if has_job else ()):
            key = _kind(one), _name(one) or id(one)
            if key in others and others[key].place.file == one.place.file:
                report.error(f"this {key[0]} is already on line {others[key].place.line}; keep one of them", one.place)
            others[key] = merge(others[key], one) if key in others else one
    return main, tuple(others.values())


def _unlisted(documents: Iterable[Node]) -> Iterator[Node]:
    """Replaces a `List`, as `kubectl get` prints one, with its items."""
    for one in documents:
        items = one.entries.get("items")
        if _kind(one).endswith("List") and items and isinstance(items.value, list) and items.value:
            yield from items.value
        else:
            yield one


def _why_extra(first: Node, extra: Node) -> str:
    if not all("apiVersion" in one.entries for one in (first, extra)):
        return SECOND_DOCUMENT
    if not _kind(extra):
        return "this object has no kind; add one, or remove the `---` before it"
    if _is_companion(extra):
        return f"nothing in this file is a job, and a {_kind(extra)} cannot run alone; add the job's file with -f"
    return (
        f"this {_kind(extra)} is a second job, and a run has one; give each its own file, or make them pipeline steps"
    )


def _is_companion(document: Node) -> bool:
    kind = _kind(document)
    return bool(kind) and "apiVersion" in document.entries and not _KIND_THAT_RUNS.fullmatch(kind)


def _kind(document: Node) -> str:
    return _text(document, "kind")


def _name(document: Node) -> str:
    return _text(document.entries.get("metadata", Node(None)), "name")


def _text(node: Node, key: str) -> str:
    value = node.entries.get(key, Node(None)).value
    return value if isinstance(value, str) else ""
