"""Reads what a step or a firing runs. What waits for values is compiled, and read again when those are known."""

import json
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from polyaxon.formats.core.reading import Given, Reading
from polyaxon.formats.core.report import Cursor, ProblemReport
from polyaxon.formats.core.shell_data import is_plain, reads_as_code
from polyaxon.formats.core.templates import Sandbox
from polyaxon.formats.core.tree import Node, deserialize, serialize
from polyaxon.formats.core.validation import validate
from polyaxon.formats.polyaxon.v1 import reader as polyaxonfile
from polyaxon.formats.polyaxon.v1.environment import SharedKeys
from polyaxon.formats.polyaxon.v1.merging import merge_files, merge_sources
from polyaxon.formats.polyaxon.v1.params import Params, gather_sources
from polyaxon.formats.polyaxon.v1.rendering import Usage
from polyaxon.formats.polyaxon.v1.sections import Polyaxonfile
from polyaxon.formats.polyaxon.v1_1 import reader as components
from polyaxon.formats.workflows.nesting import Nesting, files_of_steps
from polyaxon.spec.kinds import Kind
from polyaxon.spec.operation import Child, with_env
from polyaxon.spec.problems import InvalidSpec, Problem, Source
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import Scope, Template, Workload

DIALECT = "workflows"


@dataclass(frozen=True)
class Body:
    """A step without the keys that place it in its pipeline, or a file without its schedule."""

    tree: Node
    defaults: Node
    """The sections of its pipeline that it has unless it says otherwise."""
    file_order: list[str | None]


def read(body: Body, given: Given, nesting: Nesting) -> tuple[Child, Reading]:
    """Returns the child, and the reading that has its warnings. Raises InvalidSpec."""
    at = Cursor(deserialize(serialize(body.tree)), ProblemReport())  # a copy, since reading marks what is wrong
    at.report.file_order = {name: position for position, name in enumerate(body.file_order)}
    defaults, is_step = deserialize(serialize(body.defaults)), nesting.depth > 0
    with polyaxonfile.within_limits(at):
        if is_step and (at / "file").is_written:
            child, reading = _read_file(at, defaults, given, nesting)
        else:
            child, reading = _read_tree(at.with_node(_over(defaults, at.node)), given, nesting)
    if not given.scope.unknown:
        return child, reading
    template = compiled(body, replace(given, params={} if is_step else reading.given_params), nesting)
    return child.model_copy(update={"template": template}), reading


def compiled(body: Body, given: Given, nesting: Nesting) -> Template:
    """Returns what `instantiate` needs to read it again, with the texts of the files that it names."""
    files = dict(given.files)
    if nesting.depth:
        files = nesting.gather(files_of_steps(Cursor(body.tree, ProblemReport())), given.files.get)
    trees = serialize(body.tree), serialize(body.defaults)
    content = json.dumps([*trees, body.file_order, files, nesting.folder, nesting.depth])
    return Template(dialect=DIALECT, content=content, params=dict(given.params), scope=given.scope)


def instantiate(template: Template, values: Scope, nesting: Nesting) -> Child:
    """Reads a compiled child again, with the values that it has waited for. Raises InvalidSpec."""
    tree, defaults, file_order, files, folder, depth = json.loads(template.content)
    given = Given(template.params, {}, files, completed(template.scope, values))
    body = Body(deserialize(tree), deserialize(defaults), file_order)
    child, reading = read(body, given, replace(nesting, folder=folder, depth=depth))
    if reading.blockers:
        raise InvalidSpec(reading.blockers)
    return child


def completed(scope: Scope, values: Scope) -> Scope:
    return Scope(
        inherited=scope.inherited | values.inherited,
        values=scope.values | values.values,
        literal=scope.literal,
        data=[*scope.data, *values.data],
        missing=values.missing,
    )


def params_of(at: Cursor, scope: Scope, sandbox: Sandbox) -> Params:
    """Returns the params that a tree has in a scope, with which any part of it can be rendered."""
    head = polyaxonfile.read_head(at.with_keys(["params"])) if "params" in at.node.entries else Polyaxonfile()
    return Params(gather_sources(head, at, Given({}, {}, {}, scope, sandbox)), {}, sandbox)


def narrowed(scope: Scope, usage: Usage) -> Scope:
    """Returns the part of a scope that some templates use."""
    inherited = {name: value for name, value in scope.inherited.items() if usage.uses(name)}
    values = {name: value for name, value in scope.values.items() if usage.uses(name)}
    return scope_of(inherited, values, scope)


def scope_of(inherited: dict[str, Any], values: dict[str, Any], whole: Scope) -> Scope:
    data, unknown = ([name for name in names if name in inherited | values] for names in (whole.data, whole.unknown))
    return Scope(inherited=inherited, values=values, data=data, unknown=unknown, missing=whole.missing)


def _read_tree(at: Cursor, given: Given, nesting: Nesting) -> tuple[Child, Reading]:
    reading = nesting.read(at, given, nesting)
    is_unknown_sweep = reading.is_provisional and any((at / key).is_written for key in ("hptuning", "matrix"))
    child = Child(
        kind=Kind.GROUP if is_unknown_sweep else reading.operation.kind,
        operation=reading.operation,
        is_provisional=reading.is_provisional,
        params=reading.given_params,
    )
    return child, reading


def _read_file(at: Cursor, defaults: Node, given: Given, nesting: Nesting) -> tuple[Child, Reading]:
    """Reads a step's file as `polyaxon run` would, with the step's params as `-P`, and adds the step's variables."""
    sandbox = given.sandbox or Sandbox()
    params, own = params_of(at, given.scope, sandbox), list((at / "params").node.entries)
    values, environment = params.values(own), at / "environment"
    shared = (
        validate(SharedKeys, environment.with_node(params.renderer.render(environment)))
        if environment.is_written
        else None
    )
    sources = _sources(at / "file", given.files, nesting)
    at.report.raise_errors()

    root, folder = merge_sources(list(sources.values())), posixpath.dirname(next(iter(sources)))
    nesting, dialect = replace(nesting, folder=folder), nesting.dialect_of(root)
    scope = Scope()
    if dialect is polyaxonfile.DIALECT:
        root, scope = root.with_node(_over(defaults, root.node)), narrowed(given.scope, Usage([defaults], sandbox))
    elif dialect is not components.DIALECT:  # only these know of values that come later; others check their names
        values |= dict.fromkeys(set(params.unknown).intersection(own), 0)
    if defaults.entries and dialect is not polyaxonfile.DIALECT:
        (at / "file").warning(f"this is no polyaxonfile, so the pipeline's {', '.join(defaults.entries)} do not apply")
    added = {"data": params.data.intersection(own), "unknown": set(params.unknown).intersection(own)}
    merged = {key: [*(name for name in getattr(scope, key) if name not in own), *added[key]] for key in added}
    scope = scope.model_copy(update={"literal": own, **merged})
    files = {**given.files, **dialect.load_side_files(root, lambda name: given.files.get(nesting.path_of(name)))}
    try:
        child, reading = _read_tree(root, replace(given, params=values, files=files, scope=scope), nesting)
    except InvalidSpec as error:
        raise InvalidSpec(_at_the_step(problem, at) for problem in error.problems) from None
    env = shared.env if shared else {}
    _check_expansions(
        child.operation.workload,
        {name: env[name] for name in env if params.renderer.has_data_under(environment / "env" / name)},
        environment / "env",
    )
    child = child.model_copy(update={"sources": tuple(sources.values()), "operation": with_env(child.operation, env)})
    code_folder = posixpath.join(posixpath.dirname(next(files_of_steps(at))), reading.code_folder or "")
    return child, replace(reading, warnings=[*at.report.warnings, *reading.warnings], code_folder=code_folder)


def _check_expansions(spec: Workload, data: dict[str, str], at: Cursor) -> None:
    """Refuses a run's value that Kubernetes would write into a shell's script, as it does for `$(NAME)`."""
    for role in spec.roles:
        words = role.template.arguments if role.template else []
        for name, value in data.items():
            uses = (index for index, word in enumerate(words) if f"$({name})" in word)
            if not is_plain(value) and any(reads_as_code(words[:index]) for index in uses):
                (at / name).error(
                    f'{shown(value)} came from a run, and $({name}) would make it shell code; write "${name}"'
                )
    at.report.raise_errors()


def _sources(at: Cursor, files: Mapping[str, str], nesting: Nesting) -> dict[str, Source]:
    """Returns a step's files by their paths. Messages name them from the folder in which the command was typed."""
    sources = {}
    for one in list(at) or [at]:
        name = str(one.node.value)
        if (path := nesting.path_of(name)) in files:
            shown = posixpath.normpath(posixpath.join(posixpath.dirname(one.node.place.file or ""), name))
            sources[path] = Source(shown, files[path])
        else:
            one.error(f"there is no file {name}; give its path from the folder of the pipeline's file")
    return sources


def _at_the_step(problem: Problem, step: Cursor) -> Problem:
    """Gives a problem that has no line, such as one with a given param, the line of that param in the step."""
    if problem.line:
        return problem
    name = (problem.path or "").removeprefix("params.")
    at = step / "params" / name if name in (step / "params").node.entries else step / "file"
    return Problem(problem.message, at.node.place.file, at.node.place.line, ".".join(map(str, at.path)))


def _over(defaults: Node, tree: Node) -> Node:
    """Merges a step over its pipeline's defaults. A step that names its own image takes nothing of their build."""
    build = tree.entries.get("build", tree)
    has_image = build.entries.keys() & {"image", "dockerfile", "ref"}
    entries = {key: node for key, node in defaults.entries.items() if not (key == "build" and has_image)}
    return merge_files(Node(entries, tree.place), tree) if entries else tree
