"""Tells the document that is to run from the Kubernetes objects that come with it, in its file or in further ones."""

import re
from collections.abc import Iterable, Iterator, Sequence

from polyaxon.formats.core.report import ProblemReport
from polyaxon.formats.core.tree import Node, merge
from polyaxon.spec.scalars import shown

SECOND_DOCUMENT = "a second document starts here; give each its own file, and its own -f"
_KIND_THAT_RUNS = re.compile(r"\w*Job(Set)?|Experiment", re.IGNORECASE)


def split(files: Sequence[Sequence[Node]], report: ProblemReport) -> tuple[list[Node], tuple[Node, ...]]:
    """Returns the documents that merge into the one to run, at most one from each file, and the other objects."""
    files = [list(_unlisted(documents)) or documents[:1] for documents in files]
    has_job = any(_runs(one) for documents in files for one in documents)
    main: list[Node] = []
    others: dict[tuple[str, object], Node] = {}
    for documents in files:
        own = [one for one in documents if not (has_job and _is_companion(one))]
        own.sort(key=lambda one: not _runs(one))  # so that what stands before the job is blamed, and not the job
        if own and (first := next(filter(_runs, main), None)) and _runs(own[0]) and _kind(first) != _kind(own[0]):
            report.error(_why_extra(first, own[0]), own[0].place)
            raise report.failure()
        main += own[:1]
        for extra in own[1:]:
            report.error(_why_extra(own[0], extra), extra.place)
        lines: dict[tuple[str, object], int | None] = {}
        for one in filter(_is_companion, documents if has_job else ()):
            key = _kind(one), _name(one) or id(one)
            if key in lines:
                report.error(f"this {key[0]} is already on line {lines[key]}; keep one of them", one.place)
            lines[key] = one.place.line
            others[key] = merge(others[key], one) if key in others else one
    return main, tuple(others.values())


def _unlisted(documents: Iterable[Node]) -> Iterator[Node]:
    """Replaces a `List`, as `kubectl get` prints one, with its items, and leaves out an empty object."""
    for one in documents:
        items = one.entries.get("items")
        if _kind(one).endswith("List") and items and isinstance(items.value, list):
            yield from _unlisted(items.value)
        elif one.value not in (None, {}):
            yield one


def _why_extra(first: Node, extra: Node) -> str:
    if "apiVersion" not in first.entries:
        return SECOND_DOCUMENT
    if not extra.entries:
        return f"this document holds {shown(extra.value)}, and no object; remove it, or make it a comment with #"
    if "apiVersion" not in extra.entries:
        return f"this {_kind(extra)} has no apiVersion; add one" if _kind(extra)[:1].isupper() else SECOND_DOCUMENT
    if not _kind(extra):
        return "this object has no kind; add one, or remove the `---` before it"
    if _is_companion(extra):
        return f"nothing in this file is a job, and a {_kind(extra)} cannot run alone; add the job's file with -f"
    return (
        f"this {_kind(extra)} is a second job, and a run has one; give each its own file, or make them pipeline steps"
    )


def _is_companion(document: Node) -> bool:
    return bool(_kind(document)) and "apiVersion" in document.entries and not _runs(document)


def _runs(document: Node) -> bool:
    """Says whether it is a job's manifest. A polyaxonfile's `kind: job` is none, and a misspelt `Trainjob` is one."""
    return bool(_KIND_THAT_RUNS.fullmatch(_kind(document)) and document.entries.keys() & {"apiVersion", "spec"})


def _kind(document: Node) -> str:
    return _text(document, "kind")


def _name(document: Node) -> str:
    return _text(document.entries.get("metadata", Node(None)), "name")


def _text(node: Node, key: str) -> str:
    value = node.entries.get(key, Node(None)).value
    return value if isinstance(value, str) else ""
