"""Reads the operations of one dag as steps."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from polyaxon.formats.core.reading import Reading
from polyaxon.formats.core.report import Cursor, ProblemReport, one_of
from polyaxon.formats.core.templates import NODE_COST
from polyaxon.formats.core.tree import Node
from polyaxon.formats.core.validation import validate
from polyaxon.formats.polyaxon.v1_1.composition import compose
from polyaxon.formats.polyaxon.v1_1.patching import Strategy, kind_of, patched
from polyaxon.formats.polyaxon.v1_1.reader import within_dag
from polyaxon.formats.polyaxon.v1_1.values import Params
from polyaxon.formats.workflows import pipeline
from polyaxon.formats.workflows.dags import conditions
from polyaxon.formats.workflows.dags.refs import Refs
from polyaxon.formats.workflows.dags.sections import CacheSection, Placement
from polyaxon.formats.workflows.references import no_such_step
from polyaxon.formats.workflows.steps import StepReader
from polyaxon.spec.operation import CachePolicy, OnSkip, Step, Trigger
from polyaxon.spec.problems import InvalidSpec
from polyaxon.spec.workload import Scope

_PASSED_DOWN = ("cache", "termination", "mount")
_ENDS = {
    "run_status_succeeded": ["succeeded"],
    "run_status_failed": ["failed"],
    "run_status_stopped": ["stopped"],
    "run_status_skipped": ["skipped"],
    "run_status_upstream_failed": ["skipped"],
    "run_status_done": ["succeeded", "failed", "stopped", "skipped"],
}
"""For each event that can start an operation, the statuses of a step that it stands for."""


@dataclass
class OperationReader:
    dag: Cursor
    params: Params
    scope: Scope
    """It has the dag's params."""
    globals_: dict[str, Any]
    steps: StepReader

    def read_all(self) -> list[tuple[Step, Reading]]:
        """Returns the steps, each after those that it needs. Their problems go to the dag's report."""
        operations = self._operations()
        self.dag.report.raise_errors()
        found = {name: read for name, at in operations.items() if (read := self._read(name, at, operations))}
        order = pipeline.in_order(self.steps.edges)
        pipeline.check_references(self.steps.references, {name: step for name, (step, _) in found.items()})
        return [found[name] for name in order if name in found]

    def _operations(self) -> dict[str, Cursor]:
        """Returns each operation by its name, composed with its component and with what the dag passes down."""
        components, operations = dict(self._components()), dict[str, Cursor]()
        shared = self.dag.with_keys(_PASSED_DOWN).node
        for entry in self.dag / "run" / "operations":
            at = own = replace(entry, report=ProblemReport())  # so that one operation's problem hides no other's
            with suppress(InvalidSpec):
                at = within_dag(compose(own, components), self.dag)
                at = entry.with_node(patched(at.node, shared, Strategy.ISNULL))
                name = str((at / "name").node.value or "")
                if not pipeline.STEP_NAME.fullmatch(name):
                    (at / "name").error("give each operation a name of up to 64 letters, digits, `-` and `_`")
                elif operations.setdefault(name, at) is not at:
                    (entry / "name").error(f"another operation is named {name}; rename one of them")
            self.params.renderer.jinja.spend(_cost(at.node))  # a component counts at each use
            entry.report.warnings += own.report.warnings
            for problem in own.report.errors:
                entry.report.include(entry.report.errors, problem)
        return operations

    def _components(self) -> Iterator[tuple[str, Node]]:
        listed, seen = self.dag / "run" / "components", set()
        if listed.is_written and not isinstance(listed.node.value, list):
            listed.error("this is not a list; write one `- name: NAME` for each component")
            return
        for entry in listed:
            named = entry / "name" if (entry / "name").is_written else entry / "component" / "name"
            if not isinstance(name := named.node.value, str):
                (entry / "name").error("missing; give the component the name that a dagRef is to use")
            elif name in seen:
                named.error(f"another component is named {name}; rename one of them")
            else:
                seen.add(name)
                yield name, entry.node

    def _read(self, name: str, at: Cursor, operations: dict[str, Cursor]) -> tuple[Step, Reading] | None:
        errors, edges = len(at.report.errors), self.steps.edges.setdefault(name, {})
        keys = validate(Placement, at.with_keys(Placement.model_fields)) or Placement()
        refuse_joins(at)
        for need, entry in zip(keys.dependencies, list(at / "dependencies") or [at / "dependencies"], strict=False):
            if need in operations:
                edges[need] = entry
            else:
                entry.error(no_such_step(need, operations))
        refs, is_dag = (
            Refs(operations, self.scope, self.globals_, self.params.renderer.jinja),
            kind_of((at / "run").node) == "dag",
        )
        written = without(at, "joins", *Placement.model_fields, *["cache"] * (not is_dag))
        body = refs.replaced_in(written)
        tests = [refs.in_text(conditions.as_template(keys.conditions), at / "conditions")] if keys.conditions else []
        if keys.events:
            tests.insert(0, self._on_events(at, keys, refs))
        edges |= {found.step: place for found, place in refs.places.items() if found.step not in edges}
        self.steps.references |= refs.places
        cache = None if is_dag else self._cache(at / "cache")
        if cache and not cache.is_implied and (at / "matrix").is_written:
            (at / "cache").warning("a matrix is reused only as a whole, so after any change every trial runs")
        if len(at.report.errors) > errors:
            return None
        scope = refs.scope(body, *tests)
        given = replace(self.steps.given, scope=refs.scope(body))
        if not (found := self.steps.child(at, body, given, refs.found, written.node)):
            return None
        placed = at.with_node(replace(body, value=at.node.entries | body.entries))
        step = Step(
            name=name,
            child=found[0],
            needs=list(edges),
            references=refs.found,
            trigger=Trigger.ALL_DONE if keys.events else keys.trigger if edges else Trigger.ALL_SUCCEEDED,
            on_skip=OnSkip.SPREAD if keys.skipOnUpstreamSkip else OnSkip.SUCCEED,
            when=conditions.compiled(placed, tests, scope, given, _as_shown(keys)) if tests else None,
            cache=cache is not None,
            cache_policy=cache or CachePolicy(),
        )
        return step, found[1]

    def _on_events(self, at: Cursor, keys: Placement, refs: Refs) -> str:
        """Returns the condition under which one of the events has come, and all other needs have succeeded."""
        tests, watched = [], set()
        for event, entry in zip(keys.events, at / "events", strict=False):
            if not (found := re.fullmatch(r"[{\s]*ops\.([\w-]+)[}\s]*", event.ref)):
                (entry / "ref").error("only events of the dag's own operations are supported; write ops.NAME")
                continue
            for kind in set(event.kinds) - _ENDS.keys():
                advice = f"an operation can start only once another has ended: write {one_of(_ENDS)}"
                (entry / "kinds").error(f"the event {kind[:60]} is not supported; {advice}")
            statuses = [status for kind in event.kinds for status in _ENDS.get(kind, ())]
            tests.append(f"{refs.status_of(found[1], entry / 'ref')} in {statuses}")
            watched.add(found[1])
        if keys.trigger is not Trigger.ALL_SUCCEEDED:
            (at / "trigger").error("events and a trigger both say when this starts; keep one of them")
        others = {*keys.dependencies, *(found.step for found in refs.places)} & refs.operations.keys() - watched
        needs = (f"{refs.status_of(name, at / 'events')} == 'succeeded'" for name in sorted(others))
        return "{{ " + " and ".join([f"({' or '.join(tests)})", *needs]) + " }}"

    def _cache(self, at: Cursor) -> CachePolicy | None:
        if not at.is_written:
            return CachePolicy(is_implied=True)
        rendered = at.with_node(self.params.renderer.section(at))
        section = validate(CacheSection, rendered)
        for key in section.written("io", "sections") if section else ():
            (at / key).warning("this is ignored: a run is reused only if all its inputs and settings are the same")
        if not section or section.disable or not rendered.is_valid:
            return None
        return CachePolicy(ttl=section.ttl or None, is_implied=not section.written("disable", "ttl"))


def refuse_joins(at: Cursor) -> None:
    if (at / "joins").node.value:
        advice = "give each run a param with `ref: ops.NAME`, or gather a `for_each` in a pipeline of version 1"
        (at / "joins").error(f"joins are not supported; {advice}")


def without(at: Cursor, *keys: str) -> Cursor:
    return at.with_keys(at.node.entries.keys() - set(keys))


def _cost(node: Node) -> int:
    text = len(node.value) if isinstance(node.value, str) else sum(map(len, node.entries))
    return 5 * NODE_COST + text + sum(map(_cost, node.children))


def _as_shown(keys: Placement) -> str:
    events = " or ".join(f"{event.ref} has {' or '.join(event.kinds)}" for event in keys.events)
    return ", and ".join(filter(None, [events, keys.conditions]))[:200]
