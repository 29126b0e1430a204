"""Reads a polyaxonfile in the order in which its parts depend on each other: inputs, the sweep, then each trial."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from polyaxon.formats.core.limits import COMMANDS_SHOWN, MAX_TEXT_BYTES
from polyaxon.formats.core.reading import AcceptedParams, Dialect, Given, Reading, shown_command
from polyaxon.formats.core.report import Cursor, ProblemReport
from polyaxon.formats.core.templates import OutOfBudget, Sandbox
from polyaxon.formats.core.tree import Node, ReadBudget, deserialize, from_value, serialize
from polyaxon.formats.core.validation import validate
from polyaxon.formats.polyaxon.v1 import sections
from polyaxon.formats.polyaxon.v1.commands import unwrap_commands
from polyaxon.formats.polyaxon.v1.frameworks import OLD_FRAMEWORKS
from polyaxon.formats.polyaxon.v1.hptuning import make_sweep
from polyaxon.formats.polyaxon.v1.params import Params, ParamSources, check_declared, check_names, gather_sources
from polyaxon.formats.polyaxon.v1.sections import Polyaxonfile
from polyaxon.formats.polyaxon.v1.translation import translate
from polyaxon.search import algorithms, space
from polyaxon.spec.kinds import Kind
from polyaxon.spec.operation import Sweep
from polyaxon.spec.problems import InvalidSpec
from polyaxon.spec.search import WITH_A_RESOURCE, Search
from polyaxon.spec.workload import Scope, Template, Workload

_NOT_RENDERED = {"version", "kind", "description", "inputs", "outputs", "params", "declarations"}
_RENDERED_FOR_EACH_TRIAL = Polyaxonfile.model_fields.keys() - _NOT_RENDERED - {"hptuning"}


def read(at: Cursor, given: Given) -> Reading:
    sections.refuse_other_languages(at)
    sections.refuse_retired_keys(at)
    unwrap_commands(at)
    head = read_head(at)
    sections.check_keys(head.kind, at)
    with within_limits(at):
        return _Reader(at, head, gather_sources(head, at, given), given, given.sandbox or Sandbox()).read()


def instantiate(template: Template, given: Given) -> Workload:
    """Renders the stored tree. The given params include a value for each axis of a sweep."""
    files, tree = json.loads(template.content)
    head = read_head(at := Cursor(deserialize(tree), ProblemReport(files)))
    with within_limits(at):
        reader = _Reader(at, head, gather_sources(head, at, given), given, Sandbox())
        spec, _ = reader.trial(reader.searched(), {})
    if problems := at.report.errors or at.report.blockers:
        raise InvalidSpec(at.report.in_order(problems))
    return spec.model_copy(update={"template": template}) if spec.environment.output_params else spec


DIALECT = Dialect("polyaxon/v1", lambda _: True, read, instantiate)


def read_head(at: Cursor) -> Polyaxonfile:
    """Validates the sections that hold no templates."""
    return _validate(at.with_keys(at.node.entries.keys() - _RENDERED_FOR_EACH_TRIAL - {"hptuning"}))


@contextmanager
def within_limits(at: Cursor) -> Iterator[None]:
    try:
        yield
    except OutOfBudget as error:
        message = "the templates loop or grow too much to render; simplify them, or move the work to a script"
        at.report.error(message, error.place or at.node.place, error.path)
        raise at.report.failure() from None
    except RecursionError:
        at.report.error("params that use each other are nested too deep; flatten them", (at / "params").node.place)
        raise at.report.failure() from None


@dataclass(frozen=True)
class _Reader:
    at: Cursor
    head: Polyaxonfile
    sources: ParamSources
    given: Given
    sandbox: Sandbox

    def read(self) -> Reading:
        searched = self.searched()
        check_declared(self.sources, searched, self.at)
        search, scope, is_search_known = self._search(searched)
        return replace(self, sources=replace(self.sources, scope=scope))._read_trials(search, is_search_known)

    def _read_trials(self, search: Search | None, is_search_known: bool) -> Reading:
        report, searched, points = self.at.report, self.searched(), _points(search)
        spec, params = self.trial(searched, first := next(points))
        if not isinstance(self.given.params, AcceptedParams):
            check_names(self.sources, searched, params)
        report.raise_errors()
        given, commands = params.given(), [shown_command(spec)]
        with suppress(OutOfBudget):  # Further trials are a preview, which a huge file may cut short.
            for point in () if self.given.sandbox else points:  # a pipeline's budget is for all its steps
                commands.append(shown_command(self.trial(searched, point)[0]))
                report.raise_errors()
        if spec.environment.output_params:
            spec = spec.model_copy(update={"template": self._template(first)})
        return Reading(
            operation=Sweep(search=search, trial=self._template({}), workload=spec) if search else spec,
            warnings=report.in_order(report.warnings),
            blockers=report.in_order(report.blockers),
            commands=[command for command in commands if command],
            trials=algorithms.count_trials(search) if search and is_search_known else None,
            given_params=given,
            is_provisional=not (is_search_known and self._has_known_size(params)),
        )

    def searched(self) -> dict[str, Cursor]:
        """Returns where each searched param is written, even if the sweep has mistakes."""
        matrix = self.at / "hptuning" / "matrix"
        resources = (self.at / "hptuning" / algorithm / "resource" / "name" for algorithm in WITH_A_RESOURCE)
        searched = {name: matrix / name for name in matrix.node.entries if (matrix / name).is_written}
        return searched | {name.node.value: name for name in resources if isinstance(name.node.value, str)}

    def _template(self, params: dict[str, Any]) -> Template:
        content = json.dumps([list(self.at.report.file_order), serialize(self.at.node)])
        return Template(dialect=DIALECT.name, content=content, params=params, scope=self.sources.scope)

    def _has_known_size(self, params: Params) -> bool:
        if not self.sources.scope.unknown:
            return True
        at = self.at.with_node(params.renderer.render(self.at.with_keys(["environment", "roles"])))
        roles = (role / key for role in at / "roles" for key in ("count", "resources", "by_index"))
        sizes = (at / "environment" / key for key in ("resources", "replicas", *OLD_FRAMEWORKS))
        return all(part.is_valid for part in (*sizes, *roles)) and not (at / "roles").node.failed

    def _search(self, searched: Mapping[str, Cursor]) -> tuple[Search | None, Scope, bool]:
        """Returns the search, its trials' scope, and whether nothing in it waits for a value."""
        params = Params(self.sources, {}, self.sandbox)
        at = self.at.with_node(params.renderer.render(self.at.with_keys(["hptuning"])))
        if self.sources.scope.unknown and not at.is_valid:
            return None, self.sources.scope, False
        section = _validate(at).hptuning
        if section is None:
            return None, self.sources.scope, True
        pinned = params.values([name for name in searched if name in self.sources.given])
        search = make_sweep(section, at / "hptuning", pinned, self.sources.declared)
        from_runs = [
            axis.name
            for axis in (search.axes if search else ())
            if axis.name in params.data or params.renderer.has_data_under(at / "hptuning" / "matrix" / axis.name)
        ]
        return search, self.sources.scope.with_data(from_runs), True

    def trial(self, searched: Mapping[str, Cursor], point: Mapping[str, Any]) -> tuple[Workload, Params]:
        drawn = {name: axis.with_node(Node(None, failed=True)) for name, axis in searched.items()}
        for name, value in point.items():
            axis = searched.get(name, self.at / "hptuning" / "matrix" / name)
            try:
                drawn[name] = axis.with_node(from_value(value, axis.node.place, ReadBudget()))
            except ValueError as error:
                axis.error(str(error))
        params = Params(self.sources, drawn, self.sandbox)
        values = params.values()
        if (size := len(json.dumps(values))) > MAX_TEXT_BYTES:  # A job gets them all in one variable.
            (self.at / "params").error(f"the params are over {MAX_TEXT_BYTES:,} bytes; put large values in a file")
        self.sandbox.spend(min(size, MAX_TEXT_BYTES) * 4)
        at = self.at.with_node(params.renderer.render(self.at.with_keys(_RENDERED_FOR_EACH_TRIAL)))
        if self.sources.scope.unknown:
            _keep_as_written(at, self.at)
        file = _validate(at).model_copy(update={"description": self.head.description})
        return translate(file, self.head.kind or Kind.EXPERIMENT, params, self.given.env, at), params


def _keep_as_written(rendered: Cursor, written: Cursor) -> None:
    """Lets a preview show the commands that wait for a value as they are written."""
    pairs = [
        (rendered / "run", written / "run"),
        *((role, written / "roles" / role.key) for role in rendered / "roles"),
    ]
    for section, original in pairs:
        if "cmd" not in section.node.entries or (section / "cmd").is_valid:
            continue
        cmd = deserialize(serialize((original / "cmd").node))
        lines = cmd.value if isinstance(cmd.value, list) else [cmd]
        for line in lines:
            if line.entries.keys() in ({"if"}, {"for"}):
                line.value = json.dumps(line.plain(), ensure_ascii=False)
        if all(isinstance(line.value, str) for line in lines):
            section.node.entries["cmd"] = cmd


def _points(sweep: Search | None) -> Iterator[dict[str, Any]]:
    """Returns the points to check: the first ones of a grid, or one that is typical of any other search."""
    if sweep is None:
        return iter([{}])
    if sweep.algorithm == "grid_search" and space.space_size(sweep.axes):
        seeds_last = sorted(sweep.axes, key=lambda axis: axis.name in sweep.seed_axes)
        return islice(space.grid(seeds_last), min(COMMANDS_SHOWN, algorithms.count_trials(sweep) or 1))
    point = {axis.name: space.typical_value(axis) for axis in sweep.axes}
    if halving := sweep.halving:
        point[halving.resource.name] = halving.resource.amount(halving.max_iter)
    return iter([point])


def _validate(at: Cursor) -> Polyaxonfile:
    return validate(Polyaxonfile, at) or Polyaxonfile()
