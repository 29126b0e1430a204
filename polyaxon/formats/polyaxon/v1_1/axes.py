"""Reads the axes of a matrix. Their numbers mean what they do in version 1, whose reader checks them."""

from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import Field

from polyaxon.formats.core.limits import MAX_VALUES
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.validation import validate
from polyaxon.formats.polyaxon.v1.hptuning import HptuningSection, make_sweep
from polyaxon.formats.polyaxon.v1_1.declarations import Declaration
from polyaxon.formats.polyaxon.v1_1.jinja import Jinja
from polyaxon.formats.polyaxon.v1_1.relay import relayed, tree
from polyaxon.spec.fields import Section
from polyaxon.spec.search import Axis

_IN_VERSION_1 = {"choice": "values", "pchoice": "pvalues"}


class AxisSection(Section):
    kind: Literal[
        "choice", "pchoice", "range", "linspace", "logspace", "geomspace", "daterange", "datetimerange",
        "uniform", "quniform", "loguniform", "qloguniform", "normal", "qnormal", "lognormal", "qlognormal",
    ]  # fmt: skip
    value: Any


class DateRange(Section):
    start: date
    stop: date
    step: Annotated[int, Field(ge=1, le=10**6)]
    """Days."""


class DateTimeRange(Section):
    start: datetime
    stop: datetime
    step: Annotated[float, Field(ge=0.001, le=10**10)]
    """Seconds."""


def read_axis(at: Cursor, declaration: Declaration | None, jinja: Jinja) -> Axis | None:
    if not (section := validate(AxisSection, at)) or not at.is_valid:
        return None
    if section.kind.startswith("date"):
        return _dates(at, section.kind, jinja)
    key = _IN_VERSION_1.get(section.kind, section.kind)
    matrix = {at.key: {key: (at / "value").node}}
    hptuning = {"matrix": matrix, "random_search": {"n_experiments": 1}}
    with relayed(tree(hptuning, at / "value"), at / "value", [(r"^\.matrix\..*?(?=(\[\d+\])*$)", "")]) as scratch:
        valid = validate(HptuningSection, scratch)
        axes = valid and make_sweep(valid.model_copy(update={"seed_axis": []}), scratch, {}, {}).axes
        if axes and not scratch.report.errors:
            return _converted(axes[0], declaration, at / "value", jinja) if declaration else axes[0]
    return None


def _converted(axis: Axis, declaration: Declaration, at: Cursor, jinja: Jinja) -> Axis | None:
    """Converts listed values to the input's type. It reads them as written, so a str input keeps `1.10`."""
    values = []
    for entry in at if axis.values else ():
        written = (entry / 0 if axis.probabilities else entry).node.plain()
        try:
            values.append(None if written is None else declaration.convert(written, jinja))
        except ValueError as error:
            entry.error(str(error))
    return axis.model_copy(update={"values": values}) if len(values) == len(axis.values) else None


def _dates(axis: Cursor, kind: str, jinja: Jinja) -> Axis | None:
    at = axis / "value"
    if isinstance(parts := at.node.value, list) and len(parts) == len(DateRange.model_fields):
        at = at.with_node(tree(dict(zip(DateRange.model_fields, parts, strict=True)), at))
    span = validate(DateRange, at) if kind == "daterange" else validate(DateTimeRange, at)
    if not span:
        return None
    step = timedelta(days=span.step) if kind == "daterange" else timedelta(seconds=span.step)
    try:
        count = -((span.start - span.stop) // step)
    except TypeError:
        at.error("only one of start and stop has a time zone; give both one, or neither")
        return None
    if not 0 < count <= MAX_VALUES:
        at.error(f"this has {max(count, 0):,} values; put the earlier date first, with up to {MAX_VALUES:,} steps")
        return None
    jinja.spend(count * 10)
    return Axis(name=axis.key, kind="values", values=[(span.start + step * n).isoformat() for n in range(count)])
