"""Turns a composed file and one run's params into a Workload."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from polyaxon.formats.core.reading import Given
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.tree import Node, ReadBudget, from_value
from polyaxon.formats.core.validation import validate
from polyaxon.formats.polyaxon.v1_1 import builds, hub, init, runs
from polyaxon.formats.polyaxon.v1_1.jinja import Jinja
from polyaxon.formats.polyaxon.v1_1.notices import warn_of_ignored_keys
from polyaxon.formats.polyaxon.v1_1.params import Param, gather, words_in_templates
from polyaxon.formats.polyaxon.v1_1.patching import kind_of
from polyaxon.formats.polyaxon.v1_1.pods import Shared
from polyaxon.formats.polyaxon.v1_1.sections import File, TerminationSection
from polyaxon.formats.polyaxon.v1_1.values import TOO_LATE, Params, check_total
from polyaxon.spec.init import Context
from polyaxon.spec.kinds import Kind
from polyaxon.spec.placeholders import LATE, Placeholder, used_in
from polyaxon.spec.scalars import typed
from polyaxon.spec.service import BASE_PATH
from polyaxon.spec.workload import Build, Restart, Scope, Termination, Workload

NAME = "polyaxon/v1.1"
_OF_THE_RUN = r"(run_artifacts_path|uuid)\s*\}}\}}/{}(?![\w.-])"
_NOT_RENDERED = ("description", "hooks", "inputs", "outputs", "params", "matrix", "build", "run")


@dataclass(frozen=True)
class Translation:
    spec: Workload | None
    """None follows an error."""
    file: File
    rendered: Cursor


def params_for(at: Cursor, params: Mapping[str, Param], scope: Scope, jinja: Jinja) -> Params:
    """Returns the params of one run of a composed file, with the `globals` that such a run has."""
    globals_ = dict(init.GLOBALS)
    if kind_of((at / "run").node) == "service":
        ports = [typed(port.node.plain()) for port in at / "run" / "ports"]
        if not (ports and isinstance(ports[0], int)):  # the backend chooses it, or a template gives it
            ports[:1] = [Placeholder.PORT.value]
        globals_ |= {"ports": ports, "base_url": BASE_PATH, "base_urls": [BASE_PATH]}
    return Params(params, scope, globals_, jinja)


def read_top_level(at: Cursor, params: Params) -> File:
    """Renders and checks the keys that no other module reads, and warns of those that have no effect."""
    rendered = params.renderer.section(at.with_keys(at.node.entries.keys() - set(_NOT_RENDERED)))
    head = at.with_node(Node(rendered.entries | at.with_keys(["description", "hooks"]).node.entries, at.node.place))
    file = validate(File, head) or File()
    warn_of_ignored_keys(file, head)
    if LATE.intersection(used_in(" ".join(file.tags))):
        (head / "tags").blocker("a run gets its tags before it has an iteration or a time; leave that out")
    return file


def translate(at: Cursor, params: Params, given: Given) -> Translation:
    values, exported, renderer = params.recorded(), params.exported(), params.renderer
    check_total(values, at)
    file, run = read_top_level(at, params), (at / "run").with_node(renderer.section(at / "run"))
    rendered = at.with_node(Node(at.node.entries | {"run": run.node}, at.node.place))
    shared = Shared(_init_of(params), renderer.variables, has_build=(at / "build").is_written)
    if not (found := runs.read(run, shared, has_base_url=mentions(at.node, r"\bbase_urls?\b"))):
        return Translation(None, file, rendered)
    spec, sources = found
    component = hub.component_of((at / "hubRef").node.value)
    if component and component.kind is Kind.BUILD:
        build = builds.build_of(spec.roles[0], sources[0], values, rendered)
        build = build.model_copy(update={"prepared_in": _context(at)})
        roles = [spec.roles[0].model_copy(update={"template": None, "init": []})]
        spec, sources = spec.model_copy(update={"kind": Kind.BUILD, "roles": roles, "build": build}), []
    elif component:
        spec = runs.as_hub_component(spec, component, values, rendered)
    if shared.has_build and spec.kind is Kind.BUILD:
        (at / "build").error("a build has no build of its own; remove this")
    elif shared.has_build:
        spec = spec.model_copy(update={"build": _build(at / "build", params, given)})
    elif not component:
        _check_commands(spec, rendered / "run")
    waiting = {name: param.output_of for name, param in params.all.items() if param.output_of}
    environment = {
        "env": spec.environment.env | exported | renderer.variables | given.env,
        "connections": list(dict.fromkeys(name for source in sources for name in source.connections)),
        "outputs_refs": list(dict.fromkeys([*spec.environment.outputs_refs, *(run for run, _ in waiting.values())])),
        "output_params": waiting,
    }
    # A file that spells out where its uploads are has not counted on starting in them.
    keeps_images_folder = bool(upload_folder(at)) and has_image(spec) and not component
    context = _context(at).model_copy(update={"starts_in_code": not keeps_images_folder})
    changes = {
        "dialect": NAME,
        "name": name_of(file),
        "description": file.description,
        "tags": tags_of(file),
        "params": values,
        "context": None if spec.kind in (Kind.BUILD, Kind.TENSORBOARD) else context,
        "log_level": file.plugins.logLevel,
        "environment": spec.environment.model_copy(update=environment),
        "termination": _termination(file.termination, spec, at / "termination"),
        "scheduling": spec.scheduling.model_copy(update={"suspended": not file.isApproved}),
    }
    return Translation(spec.model_copy(update=changes), file, rendered)


def name_of(file: File) -> str | None:
    return file.name and file.name.partition(":")[0].replace(".", "-")


def tags_of(file: File) -> list[str]:
    return list(dict.fromkeys(tag.strip() for tag in file.tags if tag.strip()))


def upload_folder(at: Cursor) -> str | None:
    """Returns the folder of the run in which a file expects its code, if it names one.

    That is `uploads`, or `code` for those who follow the original's guides and type `-u-to code`.
    """
    return next((name for name in ("uploads", "code") if mentions(at.node, _OF_THE_RUN.format(name))), None)


def has_image(spec: Workload) -> bool:
    return spec.build.needs_builder or any(role.template and "image" in role.template.main for role in spec.roles)


def mentions(node: Node, pattern: str) -> bool:
    if isinstance(node.value, str):
        return bool(re.search(pattern, node.value))
    return any(mentions(child, pattern) for child in node.children)


def _context(at: Cursor) -> Context:
    code = posixpath.join(posixpath.dirname(init.CONTEXT.code), upload_folder(at) or "uploads")
    return init.CONTEXT.model_copy(update={"code": code})


def _init_of(params: Params) -> init.Init:
    prepared = init.Init()
    for name in params.late:
        if params.all[name].option("toInit"):
            params.all[name].at.with_node(Node(None, params.all[name].at.node.place)).error(TOO_LATE)
    for name, value in params.values([name for name, param in params.all.items() if param.option("toInit")]).items():
        param = params.all[name]
        type_ = param.declaration.item_type if param.declaration else None
        if name in params.data and type_ in ("dockerfile", "git", "file"):
            param.at.error(f"a value that came from a run may not give a whole {type_}; write it under init")
            continue
        at = param.at.with_node(from_value(value, param.at.node.place, ReadBudget()))
        prepared += init.of_param(name, type_, at, param.option("connection"))
    return prepared


def _build(at: Cursor, outer: Params, given: Given) -> Build:
    """Reads the `build` of a run. Its templates may use the run's params."""
    if outer.late and not outer.late.isdisjoint(words_in_templates(at.node)):
        at.error(TOO_LATE)
    if not (found := builds.operation_of(at)):
        return Build()
    (operation, may_reuse), known, jinja = found, outer.values(), outer.renderer.jinja
    scope = Scope(
        inherited=given.scope.inherited,
        values=given.scope.values | known,
        data=[*given.scope.data, *outer.data],
        unknown=[name for name in (*given.scope.unknown, *outer.all) if name not in known],
        missing=given.scope.missing,
    )
    own = Given({}, {}, {}, scope)
    spec = translate(operation, params_for(operation, gather(operation, own, {}, jinja), scope, jinja), own).spec
    return spec.build.model_copy(update={"nocache": spec.build.nocache or not may_reuse}) if spec else Build()


def _check_commands(spec: Workload, at: Cursor) -> None:
    for role in spec.roles:
        is_idle = role.command or (spec.framework == "mpi" and role.name == "worker")
        if role.template and not (is_idle or role.template.main.keys() & {"image", "command"}) and at.is_valid:
            at.blocker("there is nothing to run; give the container an image or a command")


def _termination(written: TerminationSection, spec: Workload, at: Cursor) -> Termination:
    changes: dict[str, Any] = {"timeout": written.timeout or None}
    if written.ttl is not None:
        changes["ttl"] = written.ttl
    if written.maxRetries is not None:
        restarts_replicas = any(role.restart is not Restart.NEVER for role in spec.roles)
        changes["max_replica_restarts" if restarts_replicas else "max_restarts"] = written.maxRetries
    if written.culling.timeout is not None and spec.kind.traits.is_service:
        changes["idle_timeout"] = written.culling.timeout
    elif written.culling.timeout is not None:
        (at / "culling").warning("only a service can be idle, so this is ignored; use timeout")
    return spec.termination.model_copy(update=changes)
