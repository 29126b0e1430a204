"""Reads how a sweep searches: `method`, `metric`, `early_terminate` and `run_cap`."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from polyaxon.formats.core.report import Cursor
from polyaxon.formats.wandb.keys import read_section
from polyaxon.spec.fields import LOWER_CASE, PositiveCount, Section
from polyaxon.spec.search import NO_LIMIT, Axis, EarlyStopping, Metric, Optimization, Search, StoppingPolicy

Method = Annotated[Literal["grid", "random", "bayes"], LOWER_CASE]
RANDOM_TRIALS = 5
"""How many trials `bayes` draws at random before it fits a model."""
_EXPECTED_IMPROVEMENT = {"acquisition_function": "ei", "eps": 0}
_NOT_IMPUTED = dict.fromkeys(("impute", "impute_while_running"), "the search fills in missing results in its own way")


class MetricSection(Section):
    name: Annotated[str, Field(min_length=1)]
    goal: Optimization = "minimize"
    target: float | None = None


class EarlyTerminate(Section):
    type: Annotated[Literal["hyperband"], LOWER_CASE]
    min_iter: PositiveCount | None = None
    max_iter: PositiveCount | None = None
    s: PositiveCount | None = None
    eta: Annotated[float, Field(gt=1)] = 3
    strict: bool = False


def read_search(at: Cursor, method: str, run_cap: int | None, axes: list[Axis]) -> Search | None:
    """Returns the search, or None if anything in the file is wrong."""
    section = read_section(MetricSection, at / "metric", _NOT_IMPUTED)
    policy = _policy(at / "early_terminate")
    if not (at / "metric").is_written and (method == "bayes" or (at / "early_terminate").is_written):
        user = "bayes" if method == "bayes" else "early_terminate"
        (at / "metric").error(f"{user} needs a metric; add one such as `metric: {{name: loss, goal: minimize}}`")
    if at.report.errors:
        return None
    metric = Metric(name=section.name, optimization=section.goal) if section else None
    rules = [EarlyStopping(metric=metric.name, optimization=metric.optimization, policy=policy)] if metric else []
    return Search(
        **_algorithm(method, metric),
        axes=axes,
        max_trials=run_cap,
        goal=section.target if section else None,
        early_stopping=rules if policy else [],
    )


def _algorithm(method: str, metric: Metric | None) -> dict[str, Any]:
    if method == "bayes":
        counts = {"n_initial_trials": RANDOM_TRIALS, "n_iterations": NO_LIMIT - RANDOM_TRIALS}
        return {"bo": {**counts, "metric": metric, "utility_function": _EXPECTED_IMPROVEMENT}}
    return {f"{method}_search": {"n_experiments": NO_LIMIT, "metric": metric}}


def _policy(at: Cursor) -> StoppingPolicy | None:
    if not (section := read_section(EarlyTerminate, at)):
        return None
    counts_down = bool(section.max_iter and (section.s or not section.min_iter))
    used, unused = (("max_iter", "s"), ("min_iter",)) if counts_down else (("min_iter",), ("max_iter", "s"))
    for key in section.written(*unused):
        (at / key).warning(f"this has no effect, since the bands come from {' and '.join(used)}")
    try:
        return StoppingPolicy(kind="hyperband", **section.model_dump(include={*used, "eta", "strict"}))
    except ValidationError as error:
        at.error(str(error.errors()[0]["ctx"]["error"]))
        return None
