"""Reads one step of a pipeline."""

import json
import posixpath
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from polyaxon.formats.core.limits import MAX_STEP_BYTES
from polyaxon.formats.core.parsing import dump
from polyaxon.formats.core.reading import Given, Reading
from polyaxon.formats.core.report import Cursor, ProblemReport, did_you_mean
from polyaxon.formats.core.templates import is_template
from polyaxon.formats.core.tree import Node, Place
from polyaxon.formats.core.validation import validate
from polyaxon.formats.polyaxon.v1.rendering import Usage
from polyaxon.formats.polyaxon.v1.sections import Polyaxonfile
from polyaxon.formats.workflows import children, expressions
from polyaxon.formats.workflows.nesting import Nesting
from polyaxon.formats.workflows.references import References, as_written, no_such_step
from polyaxon.formats.workflows.sections import StepKeys
from polyaxon.spec.kinds import Kind
from polyaxon.spec.operation import Child, Expression, Reference, Step, Trigger
from polyaxon.spec.problems import InvalidSpec, Problem, Source
from polyaxon.spec.scalars import Bare
from polyaxon.spec.workload import Scope

ITEM = "item"
_BESIDE_A_FILE = {"params", "environment"}


@dataclass
class StepReader:
    """Reads the steps of one pipeline, and reports their problems in the pipeline's report."""

    names: Collection[str]
    defaults: Node
    given: Given
    """Its scope has all of the pipeline's params."""
    nesting: Nesting
    edges: dict[str, dict[str, Cursor]] = field(default_factory=dict)
    """For each step, where it names each step that it comes after."""
    references: dict[Reference, Cursor] = field(default_factory=dict)
    used_params: set[str] = field(default_factory=set)

    def read(self, at: Cursor) -> Step | None:
        self.edges[at.key] = edges = {}
        if not at.node.entries:
            at.error("a step is a map; write `run: {cmd: ...}` or `file:` under its name")
            return None
        _check_keys(at)
        keys = validate(StepKeys, at.with_keys(StepKeys.model_fields)) or StepKeys()
        for name, entry in zip(keys.needs, list(at / "needs") or [at / "needs"], strict=False):
            if name in self.names:
                edges[name] = entry
            else:
                entry.error(no_such_step(name, self.names))
        if any(map(is_template, keys.file)):
            (at / "file").refuse(
                "a file is read at submission, so its name cannot be a template; use `when` to choose a step"
            )
        errors, references = len(at.report.errors), References(self.names, self.nesting.outer_steps)
        tree = _with_names(at, references)
        edges |= {found.step: place for found, place in references.places.items() if found.step not in edges}
        self.references |= references.places
        if keys.trigger is not Trigger.ALL_SUCCEEDED and not (edges or keys.needs):
            (at / "trigger").error("a trigger is about the steps that this one needs; name them in `needs`")
        if len(at.report.errors) > errors or not at.is_valid:
            return None

        pipeline, named = self.given.scope, dict.fromkeys(references.found)
        scope = Scope(
            inherited=pipeline.inherited,
            values=pipeline.values | named,
            data=[*pipeline.data, *named],
            unknown=[*pipeline.unknown, *named],
        )
        rewritten = at.with_node(tree)
        for_each = self._expression(at / "for_each", rewritten / "for_each", scope)
        if for_each:
            others = {"data": [name for name in scope.data if name != ITEM], "unknown": [*scope.unknown, ITEM]}
            scope = scope.model_copy(update={"inherited": scope.inherited | {ITEM: None}, **others})
        when = self._expression(at / "when", rewritten / "when", scope)
        if not (found := self._child(at, rewritten, scope, references.found, has_item=bool(for_each))):
            return None
        return Step(
            name=at.key,
            child=found[0],
            needs=list(edges),
            references=references.found,
            trigger=keys.trigger,
            when=when,
            for_each=for_each,
            cache=keys.cache,
            folder=self._folder(at, keys, found[1]),
        )

    def _expression(self, written: Cursor, at: Cursor, scope: Scope) -> Expression | None:
        """Compiles `when` or `for_each`. It is tried at once, to show what mistakes it can without its values."""
        if not written.is_written:
            return None
        sandbox = self.nesting.budget.sandbox
        scope = children.narrowed(scope, Usage([at.node], sandbox))
        self.used_params |= scope.inherited.keys()
        (expressions.holds if at.key == "when" else expressions.items)(at, scope, sandbox)
        text = written.node.value if isinstance(written.node.value, str) else json.dumps(written.node.plain())
        return Expression(text=text[:200], template=expressions.compiled(at, scope))

    def _child(
        self, written: Cursor, at: Cursor, scope: Scope, references: Mapping[str, Reference], *, has_item: bool
    ) -> tuple[Child, Reading] | None:
        body, budget = _body(at), self.nesting.budget
        used = self._used(body, scope) | ({ITEM: None} if has_item else {})
        self.used_params |= used.keys()
        scope = children.scope_of(
            used, children.narrowed(scope, Usage([body, self.defaults], budget.sandbox)).values, scope
        )
        return self.child(at, body, replace(self.given, scope=scope), references, _body(written))

    def child(
        self,
        at: Cursor,
        body: Node,
        given: Given,
        references: Mapping[str, Reference] = {},
        written: Node | None = None,
    ) -> tuple[Child, Reading] | None:
        """Reads what the step at `at` runs. `written` is that body as the file has it, with its references."""
        try:
            child, reading = children.read(
                children.Body(body, self.defaults, list(at.report.file_order)),
                given,
                replace(self.nesting, outer_steps=self.names),
            )
        except InvalidSpec as error:
            self._include(
                [replace(one, message=as_written(one.message, references)) for one in error.problems],
                at.report.errors,
                at,
            )
            return None
        self._include(reading.warnings, at.report.warnings, at)
        self._include(reading.blockers, at.report.blockers, at)
        if child.kind.traits.is_service:
            at.error(f"a {child.kind} runs until it is stopped, so it cannot be a step")
        child = _with_references(child, references) if child.template else child
        if not child.sources:
            child = child.model_copy(update={"sources": (Source(at.node.place.file or "", dump(written or body)),)})
        size = sum(len(source.text) for source in child.sources) + len(child.operation.model_dump_json())
        self.spend(size + (len(child.template.content) if child.template else 0), at)
        return child, reading

    def spend(self, size: int, at: Cursor) -> None:
        self.nesting.budget.size -= size
        if self.nesting.budget.size < 0:
            at.error(f"up to here the steps come to over {MAX_STEP_BYTES >> 20} MB with their files; use for_each")
            raise at.report.failure()

    def _used(self, body: Node, scope: Scope) -> dict[str, object]:
        """Returns the pipeline's params that a step uses. One that it sets itself counts only within that value."""
        at, sandbox = Cursor(body, ProblemReport()), self.nesting.budget.sandbox
        usage, used = Usage([body, self.defaults], sandbox), {}
        for name, value in scope.inherited.items():
            own = [one.node for one in (at / "params" / name, at / "hptuning" / "matrix" / name) if one.is_written]
            if (Usage(own, sandbox) if own else usage).uses(name):
                used[name] = value
        return used

    def _folder(self, at: Cursor, keys: StepKeys, reading: Reading) -> str:
        """Returns where the step's command starts, from the folder of the pipeline's own file."""
        folder = keys.folder or "."
        if keys.file and not keys.folder:
            folder = str(reading.code_folder)
        folder = posixpath.normpath(folder)
        if (
            posixpath.join(self.nesting.folder, folder).startswith(("/", "~"))
            or self.nesting.path_of(folder).split("/")[0] == ".."
        ):
            message = f"{folder} is outside the pipeline's code"
            if keys.folder:
                (at / "folder").error(f"{message}; name a folder within it")
            else:
                (at / "file").warning(f"{message}, so the step starts in the pipeline's folder; `folder: .` says so")
            return ""
        return "" if folder == "." else folder

    def _include(self, found: list[Problem], problems: list[Problem], step: Cursor) -> None:
        """Adds a step's problems to its pipeline's. One in the defaults, or in a shared file, counts once."""
        for problem in found:
            if any(
                (one.file, one.line, one.message) == (problem.file, problem.line, problem.message) for one in problems
            ):
                continue
            is_in_defaults = Place(problem.file, problem.line) in self._places_of_defaults - {step.node.place}
            if (problem.file in step.report.file_order or not problem.file) and not is_in_defaults:
                place = step.node.place
                path = ".".join(filter(None, [_label(step), problem.path]))
                problem = Problem(problem.message, problem.file or place.file, problem.line or place.line, path)
            step.report.include(problems, problem)

    @cached_property
    def _places_of_defaults(self) -> set[Place]:
        nodes = [self.defaults]
        for node in nodes:
            nodes += node.children
        return {node.place for node in nodes}


def _label(step: Cursor) -> str:
    if step.path[-2:-1] == ("steps",):
        return f"steps.{step.key}"
    return f"run.operations[{step.key}]" if step.path else ""


def _check_keys(at: Cursor) -> None:
    known = [*StepKeys.model_fields, *Polyaxonfile.model_fields, "schedule"]
    for entry in at:
        if entry.key in ("depends_on", "dependencies", "after"):
            entry.refuse("unknown key; name the steps that come first in `needs`")
        elif entry.key not in known and (near := did_you_mean(entry.key, known)):
            entry.refuse(f"unknown key; {near}")
        elif (at / "file").is_written and entry.key not in {*StepKeys.model_fields, *_BESIDE_A_FILE}:
            entry.refuse("beside `file`, a step takes only params and environment.env; give the file a param for this")
    for entry in at / "environment" if (at / "file").is_written else ():
        if entry.key != "env":
            entry.refuse("beside `file`, a step takes only params and environment.env; give the file a param for this")


def _with_names(at: Cursor, references: References) -> Node:
    """Replaces the references. Those within the steps of an inner pipeline are that one's own."""
    entries = {}
    for entry in at:
        text = entry.node.value
        is_expression = entry.key == "when" or (entry.key == "for_each" and str(text).startswith("steps."))
        if is_expression and isinstance(text, str) and not is_template(text):
            entry = entry.with_node(replace(entry.node, value=f"{{{{ {text} }}}}"))
        entries[entry.key] = entry.node if entry.key in ("steps", "description") else references.replaced_in(entry)
    return replace(at.node, value=entries)


def _with_references(preview: Child, references: Mapping[str, Reference]) -> Child:
    """Lets a preview's commands show the references as the file has them."""
    spec = preview.operation.workload
    roles = [
        role.model_copy(update={"command": role.command and as_written(role.command, references)})
        for role in spec.roles
    ]
    spec = spec.model_copy(update={"command": spec.command and as_written(spec.command, references), "roles": roles})
    return preview.model_copy(update={"operation": preview.operation.with_workload(spec)})


def _body(at: Cursor) -> Node:
    """Returns what a step runs. Written in place, that is a whole polyaxonfile."""
    entries = {key: node for key, node in at.node.entries.items() if key == "file" or key not in StepKeys.model_fields}
    if (at / "file").is_written:
        return Node(entries, at.node.place)
    kind = Kind.PIPELINE if "steps" in entries else Kind.GROUP if "hptuning" in entries else Kind.EXPERIMENT
    head = {"version": Node(Bare(1), at.node.place), "kind": Node(Bare(kind.value), at.node.place)}
    return Node(head | {key: node for key, node in entries.items() if key != "file"}, at.node.place)
