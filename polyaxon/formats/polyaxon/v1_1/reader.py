"""Reads a component or an operation: its references and patches, then its params, its matrix and each trial.

`formats/workflows/dags/` takes a file's schedule and its dag first, and hands each operation to `read_composed`. A
param's `ref` is met by a given param of that name, or by the name in `Given.scope.unknown` and `literal` for a preview.
"""

import json
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

from polyaxon.formats.core.limits import COMMANDS_SHOWN
from polyaxon.formats.core.parsing import dump
from polyaxon.formats.core.reading import AcceptedParams, Advice, Dialect, Given, Reading, shown_command
from polyaxon.formats.core.report import Cursor, ProblemReport
from polyaxon.formats.core.templates import OutOfBudget
from polyaxon.formats.core.tree import Node, deserialize, serialize
from polyaxon.formats.kubernetes.reader import REMEDIES
from polyaxon.formats.polyaxon.v1.reader import within_limits
from polyaxon.formats.polyaxon.v1_1 import matrix, runs
from polyaxon.formats.polyaxon.v1_1.composition import compose, self_contained, side_files
from polyaxon.formats.polyaxon.v1_1.jinja import Jinja
from polyaxon.formats.polyaxon.v1_1.params import Param, gather, with_point
from polyaxon.formats.polyaxon.v1_1.patching import Strategy, patched_run
from polyaxon.formats.polyaxon.v1_1.recognition import is_own
from polyaxon.formats.polyaxon.v1_1.sections import WORKFLOW_KEYS
from polyaxon.formats.polyaxon.v1_1.translation import (
    NAME,
    Translation,
    has_image,
    params_for,
    translate,
    upload_folder,
)
from polyaxon.formats.polyaxon.v1_1.values import given_values
from polyaxon.search import algorithms, space
from polyaxon.spec.kinds import Kind
from polyaxon.spec.operation import Sweep
from polyaxon.spec.problems import InvalidSpec
from polyaxon.spec.search import Search
from polyaxon.spec.workload import Scope, Template, Workload

_REPLICA_COST = 20
_SIZES = {"replicas", "resources"}


def read(at: Cursor, given: Given) -> Reading:
    with within_limits(at):
        return read_composed(compose(self_contained(at, given.files.get)), given)


def within_dag(at: Cursor, dag: Cursor) -> Cursor:
    """Gives a composed operation its dag's environment, connections and volumes, and its build if it has none."""
    inherited = deserialize(serialize((dag / "run").with_keys(["environment", "connections", "volumes"]).node))
    entries = dict(at.node.entries)
    if (at / "run").node.entries:
        entries["run"] = deserialize(serialize(patched_run((at / "run").node, inherited, Strategy.PRE_MERGE)))
    if (dag / "build").is_written and not ((at / "build").is_written or (at / "hubRef").is_written):
        entries["build"] = deserialize(serialize((dag / "build").node))
    return at.with_node(replace(at.node, value=entries))


def read_composed(at: Cursor, given: Given) -> Reading:
    """Reads a composed file that is no dag, and that has none of WORKFLOW_KEYS. Raises InvalidSpec."""
    runs.check_kind(at / "run")
    at, report = at.with_keys(at.node.entries.keys() - set(WORKFLOW_KEYS)), at.report
    jinja, searched = Jinja.within(given.sandbox), matrix.searched(at / "matrix")
    params = gather(at, given, searched, jinja)
    search, scope = search_of(at, params, given, jinja)

    def trial(point: Mapping[str, Any]) -> tuple[Translation, dict[str, Any]]:
        drawn = with_point(params, point) if search else params
        values = params_for(at, drawn, scope.model_copy(update={"literal": [*scope.literal, *point]}), jinja)
        translation = translate(at, values, replace(given, scope=scope))
        report.raise_errors()
        return translation, given_values(values, [name for name in given.params if name not in scope.unknown])

    points = _points(search)
    first, given_params = trial(next(points))
    assert first.spec
    spec, commands = first.spec, [shown_command(first.spec)]
    content = json.dumps([list(report.file_order), serialize(at.node)])
    with suppress(OutOfBudget):  # Further trials are a preview, which a huge file may cut short.
        for point in () if given.sandbox else points:  # a pipeline's budget is for all its steps
            jinja.spend(len(content) // 4 + _REPLICA_COST * sum(role.count for role in spec.roles))
            commands.append(shown_command(trial(point)[0].spec or spec))
    template = Template(dialect=NAME, content=content, scope=scope)
    is_sweep_unknown = (at / "matrix").is_written and not search
    if spec.environment.output_params:
        spec = spec.model_copy(update={"template": template})
    # The steps of a pipeline share one upload.
    code_folder = _code_folder(at, first.file.mount, spec, "." if given.sandbox else _folder_of_the_code(at))
    report.raise_errors()
    return Reading(
        operation=Sweep(search=search, trial=template, workload=spec) if search else spec,
        warnings=report.in_order(report.warnings),
        blockers=report.in_order(report.blockers),
        commands=[command for command in commands if command],
        trials=algorithms.count_trials(search) if search else None,
        given_params=given_params,
        code_folder=code_folder,
        is_provisional=is_sweep_unknown or _has_unknown_size((first.rendered / "run").node),
        kind_as_written=Kind.JOB if spec.kind is Kind.BUILD and not search else None,
    )


def instantiate(template: Template, given: Given) -> Workload:
    """Renders the stored file. The given params include a value for each axis of a sweep."""
    files, tree = json.loads(template.content)
    at, jinja = Cursor(deserialize(tree), ProblemReport(files)), Jinja()
    drawn = [name for name in matrix.searched(at / "matrix") if name in given.params]
    scope = given.scope.model_copy(update={"literal": [*given.scope.literal, *drawn]})
    given = replace(given, params=AcceptedParams(given.params), scope=scope)
    with within_limits(at):
        spec = translate(at, params_for(at, gather(at, given, {}, jinja), scope, jinja), given).spec
    if problems := at.report.errors or at.report.blockers:
        raise InvalidSpec(at.report.in_order(problems))
    assert spec
    return spec.model_copy(update={"template": template}) if spec.environment.output_params else spec


def merged_text(at: Cursor, files: Mapping[str, str]) -> str:
    """Returns one file that reads as the operation, its component and its presets do together."""
    with suppress(InvalidSpec), within_limits(at):
        return dump(compose(self_contained(at, files.get)).node)
    return dump(at.node)  # a file that it names is not at hand


DIALECT = Dialect(
    NAME,
    lambda at: is_own(at.node),
    read,
    instantiate,
    advice=Advice(
        pass_param="pass it in container.args, as in --{name}={{{{ {name} }}}}, and have the script use that",
        remedies=REMEDIES,
    ),
    find_side_files=side_files,
)


def search_of(at: Cursor, params: Mapping[str, Param], given: Given, jinja: Jinja) -> tuple[Search | None, Scope]:
    """Returns the search, if there is one and it is known, and the scope of its trials."""
    if not (at / "matrix").is_written:
        return None, given.scope
    values, searched = params_for(at, params, given.scope, jinja), matrix.searched(at / "matrix")
    rendered = (at / "matrix").with_node(values.renderer.value(at / "matrix"))
    if not rendered.is_valid:
        if not (given.scope.unknown or at.report.errors):
            (at / "matrix").error("the matrix uses a param that it sets itself; write the values here")
        return None, given.scope
    has_data = values.renderer.data_uses > 0
    for name in matrix.searched(rendered).keys() - searched.keys():
        (at / "matrix").error(f"a template gives the param {name}; write the names of the matrix's params out")
    pinned = values.values([name for name in searched if name in given.params])
    if not (search := matrix.read(rendered, params, pinned, jinja)):
        return None, given.scope
    return search, given.scope.with_data([name for name in searched if has_data or name in values.data])


def _points(search: Search | None) -> Iterator[dict[str, Any]]:
    """Returns the points to check: the first ones of a grid or a mapping, or one that is typical of any other."""
    if search is None:
        return iter([{}])
    if search.algorithm == "grid_search":
        count = min(COMMANDS_SHOWN, algorithms.count_trials(search) or 1)
        return islice(search.mapping or space.grid(search.axes), count)
    point = {axis.name: space.typical_value(axis) for axis in search.axes}
    if halving := search.halving:
        point[halving.resource.name] = halving.resource.amount(halving.max_iter)
    return iter([point])


def _has_unknown_size(node: Node, is_size: bool = False) -> bool:
    if node.failed:
        return is_size
    return any(_has_unknown_size(child, is_size or key in _SIZES) for key, child in node.entries.items())


def _code_folder(at: Cursor, mounts: list[Any], spec: Workload, folder: str) -> str | None:
    """As in the original, an image has its own code. A file that names the uploads, or no image, needs its folder."""
    if mounts:
        mount = mounts[0]
        source, target = mount.partition(":")[::2] if isinstance(mount, str) else (mount.get("from"), mount.get("to"))
        if len(mounts) > 1 or (target or "uploads").strip("./") != (upload_folder(at) or "uploads"):
            (at / "mount").error("one folder is uploaded, and it becomes `uploads`; name one, with no target")
        return source or "."
    needs_none = has_image(spec) or spec.kind is Kind.TENSORBOARD
    return None if needs_none and not upload_folder(at) else folder


def _folder_of_the_code(at: Cursor) -> str:
    """Returns the component's folder, from the first file's. If `a/f.yaml` works in `uploads/a`, it is that of `a`."""
    first, container = next(iter(at.report.file_order), None) or "f", at / "run" / "container"
    # An operation that says itself what to run has the code, and its component may be one that many share.
    is_its_own = any(one.node.place.file == first for one in container if one.key in ("command", "workingDir"))
    folder = PurePosixPath(first if is_its_own else (at / "run").node.place.file or first).parent
    _, named, inner = str((container / "workingDir").node.value).partition(f"/{upload_folder(at)}/")
    parts = PurePosixPath(inner).parts if named else ()
    if parts and folder.parts[-len(parts) :] == parts:
        folder = folder.parents[len(parts) - 1]
    return posixpath.relpath(folder, PurePosixPath(first).parent)
