"""The `hptuning` section, and the Search that it stands for."""

import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, model_validator

from polyaxon.formats.core.limits import MAX_AXES, MAX_AXIS_SIZE
from polyaxon.formats.core.report import Cursor, one_of
from polyaxon.formats.polyaxon.v1.inputs import Declaration
from polyaxon.formats.polyaxon.v1.seed_axes import read_names, with_seed_axes
from polyaxon.search import space
from polyaxon.spec.axes import log_uniform
from polyaxon.spec.fields import Section, Value
from polyaxon.spec.problems import NoEnd
from polyaxon.spec.scalars import number, shown, typed
from polyaxon.spec.search import ALGORITHMS, Axis, EarlyStopping, Search, SearchSettings

Numbers = dict[str, int | float] | None

_OLD_POLICIES = ("experiment", "group", "all")
_BY_INTERVAL = {"evaluation_interval", "min_reports"}
_POLICY_KEYS = {
    "median": _BY_INTERVAL,
    "average": _BY_INTERVAL,
    "truncation": _BY_INTERVAL | {"percent"},
    "early_mean": {"min_reports", "min_trials"},
    "hyperband": {"min_iter", "max_iter", "s", "eta", "strict"},
}


def _numbers(*needed: str, optional: str | None = None) -> PlainValidator:
    """Reads `a:b:c`, `[a, b, c]` or a map with these names."""
    names = (*needed, optional) if optional else needed
    advice = f"write [{', '.join(needed)}] or {':'.join(needed)}"

    def read(written: Any) -> Numbers:
        parts = written.split(":") if isinstance(written, str) else written
        if isinstance(parts, list) and len(needed) <= len(parts) <= len(names):
            parts = dict(zip(names, parts, strict=False))
        if not isinstance(parts, dict) or not set(needed) <= parts.keys() <= set(names):
            raise ValueError(f"this takes {len(needed)} numbers; {advice}, or list the choices under `values`")
        return {name: number(part) for name, part in parts.items() if name != "size"}

    return PlainValidator(read, json_schema_input_type=str | list[float] | dict[str, float])


def _weighted(written: Any) -> list[tuple[Any, Decimal]]:
    pairs = written if isinstance(written, list) else []
    if not pairs or not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise ValueError("this takes values with their probabilities; write [[relu, 0.7], [tanh, 0.3]]")
    weighted = [(typed(value), Decimal(str(number(probability)))) for value, probability in pairs]
    if min(weight for _, weight in weighted) < 0 or sum(weight for _, weight in weighted) > 1 + Decimal("1e-9"):
        raise ValueError("a probability is negative, or they add up to over 1; make them add up to 1")
    return weighted


class AxisSection(Section):
    values: Annotated[list[Value], Field(min_length=1)] = []
    pvalues: Annotated[list[Any], PlainValidator(_weighted, json_schema_input_type=list[list[Any]])] = []
    range: Annotated[Numbers, _numbers("start", "stop", "step")] = None
    linspace: Annotated[Numbers, _numbers("start", "stop", "num")] = None
    geomspace: Annotated[Numbers, _numbers("start", "stop", "num")] = None
    logspace: Annotated[Numbers, _numbers("start", "stop", "num", optional="base")] = None
    uniform: Annotated[Numbers, _numbers("low", "high", optional="size")] = None
    quniform: Annotated[Numbers, _numbers("low", "high", "q", optional="size")] = None
    loguniform: Annotated[Numbers, _numbers("low", "high", optional="size")] = None
    qloguniform: Annotated[Numbers, _numbers("low", "high", "q", optional="size")] = None
    loguniform_values: Annotated[Numbers, _numbers("low", "high")] = None
    qloguniform_values: Annotated[Numbers, _numbers("low", "high", "q")] = None
    normal: Annotated[Numbers, _numbers("loc", "scale", optional="size")] = None
    qnormal: Annotated[Numbers, _numbers("loc", "scale", "q", optional="size")] = None
    lognormal: Annotated[Numbers, _numbers("loc", "scale", optional="size")] = None
    qlognormal: Annotated[Numbers, _numbers("loc", "scale", "q", optional="size")] = None

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        self.allow_one_of(*AxisSection.model_fields)
        if not self.model_fields_set:
            raise ValueError("this axis is empty; give it one key, such as `values: [1, 2]`")
        return self


class EarlyStoppingSection(EarlyStopping):
    higher: Any = None
    """Ignored."""

    @model_validator(mode="before")
    @classmethod
    def _leave_out_an_old_policy(cls, written: Any) -> Any:
        is_old = isinstance(written, dict) and str(written.get("policy")).lower() in _OLD_POLICIES
        return written | {"policy": None} if is_old else written


class HptuningSection(SearchSettings):
    matrix: Annotated[dict[str, AxisSection], Field(min_length=1, max_length=MAX_AXES)]
    """For each param, the values to try."""
    early_stopping: list[EarlyStoppingSection] = []
    seed_axis: Annotated[
        list[str] | None, PlainValidator(read_names, json_schema_input_type=str | list[str] | bool)
    ] = None
    """The axis over which each setting is repeated, or false for none. Default: a whole grid's `seed`."""


def make_sweep(
    section: HptuningSection, at: Cursor, pinned: Mapping[str, Any], declared: Mapping[str, Declaration]
) -> Search:
    """Returns the section's search space. A faulty axis is reported and left out."""
    if len(algorithms := section.written(*ALGORITHMS)) > 1:
        (at / algorithms[1]).error(f"{' and '.join(algorithms)} exclude each other; keep one of them")
    if section.random_search and not section.random_search.n_experiments:
        (at / "random_search").blocker("a random search has no end of its own; add n_experiments", NoEnd)
    if section.halving:
        _check_resource(section.halving.resource.name, section, at, pinned)
    axes = []
    for name, written in section.matrix.items():
        (key,) = written.model_fields_set
        place = at / "matrix" / name / key
        try:
            axis = _make_axis(name, written)
        except ValueError as error:
            place.error(str(error))
            continue
        if fault := _fault(axis):
            place.error(fault)
        elif name in pinned:
            axes.append(Axis(name=name, kind="values", values=[pinned[name]]))
        elif (fault := _unsupported(axis, key, section.algorithm)) and all((at / one).is_valid for one in ALGORITHMS):
            place.error(fault)
        elif converted := (_with_declared_type(axis, declared[name], place) if name in declared else axis):
            axes.append(converted)
        if key.endswith("loguniform") and 0 < axis.numbers["low"] < axis.numbers["high"] <= 1:
            low, high = (f"{math.log(axis.numbers[bound]):.3g}" for bound in ("low", "high"))
            remedy = f"for this span write {low} and {high}, or use {key}_values"
            place.warning(f"the bounds are logarithms, so all values are above 1; {remedy}")
    rules = [_rule(rule, at / "early_stopping" / index) for index, rule in enumerate(section.early_stopping)]
    settings = {name: getattr(section, name) for name in SearchSettings.model_fields}
    search = Search(**settings, axes=axes, early_stopping=rules)
    _check_rules(search, section, at / "early_stopping")
    if search.goal is not None and not search.objective and all((at / one).is_valid for one in ALGORITHMS):
        (at / "goal").error(f"a goal is a score of the search's metric; add `metric` to {section.algorithm}")
    return with_seed_axes(search, section.seed_axis, section.matrix, at)


def _check_rules(search: Search, section: HptuningSection, at: Cursor) -> None:
    """Warns of a rule that pulls against the search by default, and of a score that nothing goes by."""
    if not (objective := search.objective):
        return
    gives_the_objective = not getattr(getattr(search, search.algorithm), "metric", None)
    for index, rule in enumerate(section.early_stopping):
        is_opposed = rule.metric == objective.name and rule.optimization != objective.optimization
        if is_opposed and not rule.written("optimization"):
            (at / index).warning(
                f"the search minimizes {rule.metric}, but a rule maximizes by default; add `optimization: minimize`"
            )
        if rule.score and rule.value is None and not (gives_the_objective and index == 0):
            (at / index / "score").warning("only a rule's value is held against its score; take it out")


def _check_resource(name: str, section: HptuningSection, at: Cursor, pinned: Mapping[str, Any]) -> None:
    sets = f"{section.algorithm} sets {name}"
    if name in section.matrix:
        (at / "matrix" / name).error(f"{sets}, which is its resource; take it out of the matrix")
    elif name in pinned:
        (at / section.algorithm / "resource").warning(
            f"{sets} for each trial, so -P {name} has no effect; change max_iter"
        )


def _make_axis(name: str, written: AxisSection) -> Axis:
    (kind,) = written.model_fields_set
    if written.pvalues:
        values, weights = zip(*written.pvalues, strict=True)
        remainder = max(1 - sum(weights[:-1]), 0)
        return Axis(name=name, kind=kind, values=list(values), probabilities=[*map(float, weights[:-1]), remainder])
    if written.values:
        return Axis(name=name, kind=kind, values=written.values)
    numbers = getattr(written, kind)
    if "low" in numbers:  # In either order they are the same distribution.
        numbers = numbers | dict(zip(("low", "high"), sorted((numbers["low"], numbers["high"])), strict=True))
    if kind.endswith("_values"):
        return log_uniform(name, **numbers, clip=True)
    return Axis(name=name, kind=kind, numbers=numbers)


def _with_declared_type(axis: Axis, declaration: Declaration, at: Cursor) -> Axis | None:
    """Converts an axis's values to the input's type. It reads them as written, so a str input keeps `1.10`."""
    values = []
    for entry in at if axis.values else ():
        written = entry / 0 if axis.kind == "pvalues" else entry
        try:
            values.append(declaration.convert(written.node.plain()))
        except ValueError as error:
            written.error(str(error))
    return axis.model_copy(update={"values": values}) if len(values) == len(axis.values) else None


def _fault(axis: Axis) -> str | None:
    numbers = axis.numbers
    if "start" in numbers and numbers["start"] >= numbers["stop"]:
        return f"start ({numbers['start']}) is not below stop ({numbers['stop']}); put the smaller first"
    for name in ("step", "num", "base", "q", "scale"):
        if numbers.get(name, 1) <= 0:
            return f"{name} is {numbers[name]}; write a number above 0"
    if numbers.get("num", 0) % 1:
        return f"num is {numbers['num']}, but counts the values; write a whole number, or use range for a step"
    if axis.kind == "geomspace" and numbers["start"] <= 0 <= numbers["stop"]:
        return "a geometric series cannot reach or cross 0; give start and stop the same sign"
    if (space.axis_size(axis) or 0) > MAX_AXIS_SIZE:
        return f"this has over {MAX_AXIS_SIZE:,} values; use a distribution"
    if not _stays_finite(axis):
        return "its values are too large for a number; note that the log forms take exponents"
    return None


def _stays_finite(axis: Axis) -> bool:
    try:
        if axis.kind.endswith("loguniform"):
            math.exp(axis.numbers["high"])
        size = space.axis_size(axis)
        ends = [space.typical_value(axis), space.axis_value(axis, size - 1) if size else 0]
        return bool(axis.values) or all(map(math.isfinite, ends))
    except OverflowError:
        return False


def _unsupported(axis: Axis, key: str, algorithm: str) -> str | None:
    if axis.kind != "pvalues" and space.axis_size(axis) is not None:
        return None
    if algorithm == "grid_search":
        return f"a grid cannot draw from {key}; list the values, or choose {one_of(ALGORITHMS[1:])}"
    if algorithm == "bo" and key != "uniform" and not key.endswith("_values"):
        return f"bo cannot draw from {key}; use uniform, loguniform_values, values or a range"
    return None


def _rule(written: EarlyStoppingSection, at: Cursor) -> EarlyStopping:
    if written.written("higher"):
        (at / "higher").warning("higher is ignored, as it always was; write `optimization: maximize` or `minimize`")
    if isinstance(policy := (at / "policy").node.value, str):
        (at / "policy").warning(f"the policy {shown(policy)} is ignored: reaching the value stops the whole group")
    if written.policy:
        unused = written.policy.model_fields_set - _POLICY_KEYS[written.policy.kind] - {"kind"}
        if written.policy.kind == "hyperband":
            unused |= set(written.policy.written("min_iter" if written.policy.max_iter else "s"))
        for key in sorted(unused):
            (at / "policy" / key).warning(f"this {written.policy.kind} policy does not use {key}; take it out")
    if written.value is None and written.policy is None:
        at.warning("with neither a value nor a policy this never stops anything; add one")
    return EarlyStopping(**{name: getattr(written, name) for name in EarlyStopping.model_fields})
