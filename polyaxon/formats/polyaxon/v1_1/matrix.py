"""The `matrix` section, and the Search that it stands for."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from polyaxon.formats.core.limits import MAX_AXES
from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.core.validation import validate
from polyaxon.formats.polyaxon.v1_1.axes import read_axis
from polyaxon.formats.polyaxon.v1_1.jinja import Jinja
from polyaxon.formats.polyaxon.v1_1.params import Param
from polyaxon.formats.polyaxon.v1_1.patching import kind_of
from polyaxon.search import space
from polyaxon.spec import search
from polyaxon.spec.fields import LOWER_CASE, Count, PositiveCount, Section
from polyaxon.spec.scalars import shown, typed
from polyaxon.spec.search import Axis, Metric, Optimization, Search, SearchResource

Percent = Annotated[float, Field(gt=0, le=100)]


class Policy(Section):
    kind: Literal["median", "truncation", "diff"]
    evaluationInterval: PositiveCount = 1
    percent: Annotated[float, Field(gt=0, lt=100)] | None = None
    minInterval: Count = 0
    minSamples: Count | None = None
    includeSucceeded: bool | None = None

    @model_validator(mode="after")
    def _is_supported(self) -> Self:
        if self.kind == "diff":
            raise ValueError("the policy diff is not supported; write median or truncation")
        if self.kind == "truncation" and self.percent is None:
            raise ValueError("truncation needs percent; add the share of trials to stop, such as `percent: 25`")
        return self


class MetricStopping(Section):
    kind: Literal["metric_early_stopping"]
    metric: str
    value: float | None = None
    optimization: Optimization = "maximize"
    policy: Policy | None = None


class FailureStopping(Section):
    kind: str
    percent: Percent


class Matrix(Section):
    kind: str
    concurrency: PositiveCount = 1
    earlyStopping: list[Any] = []

    def settings(self) -> dict[str, Any]:
        """Returns the fields of the Search that this kind decides."""
        raise NotImplementedError


class MappingMatrix(Matrix):
    values: Annotated[list[dict[str, Any]], Field(min_length=1)]

    def settings(self) -> dict[str, Any]:
        return {}


class WithAxes(Matrix):
    params: Annotated[dict[str, Any], Field(min_length=1, max_length=MAX_AXES)]
    seed: int | None = None
    tuner: Any = None


class Grid(WithAxes):
    numRuns: PositiveCount | None = None
    metric: Metric | None = None

    def settings(self) -> dict[str, Any]:
        return {"grid_search": search.GridSearch(n_experiments=self.numRuns, metric=self.metric)}


class Random(WithAxes):
    numRuns: PositiveCount
    metric: Metric | None = None

    def settings(self) -> dict[str, Any]:
        return {"random_search": search.RandomSearch(n_experiments=self.numRuns, metric=self.metric)}


class Hyperband(WithAxes):
    maxIterations: PositiveCount
    eta: Annotated[float, Field(ge=1.1)]
    resource: SearchResource
    metric: Metric
    resume: bool = False

    def settings(self) -> dict[str, Any]:
        own = {key: getattr(self, key) for key in ("eta", "resource", "metric", "resume")}
        return {"hyperband": search.Hyperband(max_iter=self.maxIterations, **own)}


class GaussianProcess(Section):
    kernel: Annotated[Literal["matern", "rbf"], LOWER_CASE] = "matern"
    lengthScale: Annotated[float, Field(gt=0)] = 1.0
    nu: Annotated[float, Field(gt=0)] = 1.5
    numRestartsOptimizer: Count = 0


class UtilityFunction(Section):
    acquisitionFunction: Annotated[Literal["ucb", "ei", "poi"], LOWER_CASE] = "ucb"
    gaussianProcess: GaussianProcess = GaussianProcess()
    kappa: float = 2.576
    eps: float = 0.01
    numWarmup: Count = 5
    numIterations: Count = 10

    def neutral(self) -> search.UtilityFunction:
        process = self.gaussianProcess
        return search.UtilityFunction(
            acquisition_function=self.acquisitionFunction,
            kappa=self.kappa,
            eps=self.eps,
            n_warmup=self.numWarmup,
            n_iter=self.numIterations,
            gaussian_process=search.GaussianProcess(
                kernel=process.kernel,
                length_scale=process.lengthScale,
                nu=process.nu,
                n_restarts_optimizer=process.numRestartsOptimizer,
            ),
        )


class Bayes(WithAxes):
    numInitialRuns: PositiveCount
    maxIterations: Count
    metric: Metric
    utilityFunction: UtilityFunction | None = None

    def settings(self) -> dict[str, Any]:
        utility = self.utilityFunction.neutral() if self.utilityFunction else None
        counts = {"n_initial_trials": self.numInitialRuns, "n_iterations": self.maxIterations}
        return {"bo": search.BayesianSearch(**counts, metric=self.metric, utility_function=utility)}


class Tpe(WithAxes):
    numRuns: PositiveCount
    metric: Metric | None = None
    algorithm: Literal["tpe", "rand", "anneal"] = "tpe"
    maxIterations: Count | None = None

    @model_validator(mode="after")
    def _has_a_metric(self) -> Self:
        if self.algorithm != "rand" and not self.metric:
            raise ValueError("this search needs a metric; add `metric: {name: loss, optimization: minimize}`")
        return self

    def settings(self) -> dict[str, Any]:
        if self.algorithm == "rand" or not self.metric:
            return {"random_search": search.RandomSearch(n_experiments=self.numRuns, metric=self.metric)}
        return {"tpe": search.Tpe(n_experiments=self.numRuns, metric=self.metric)}


_KINDS: dict[str, type[Matrix]] = {
    "grid": Grid,
    "random": Random,
    "mapping": MappingMatrix,
    "hyperband": Hyperband,
    "bayes": Bayes,
    "hyperopt": Tpe,
    "tpe": Tpe,
}


def searched(at: Cursor) -> dict[str, Cursor]:
    """Returns where each searched param is written, even if the matrix has mistakes."""
    places = [*(at / "params"), *(entry for point in at / "values" if point.node.entries for entry in point)]
    found = {place.key: place for place in places}
    resource = at / "resource" / "name"
    return found | ({resource.node.value: resource} if isinstance(resource.node.value, str) else {})


def read(at: Cursor, params: Mapping[str, Param], pinned: Mapping[str, Any], jinja: Jinja) -> Search | None:
    """Reads a rendered matrix. `pinned` has the searched params that were given one value. None follows an error."""
    kind = kind_of(at.node)
    if kind == "iterative":
        (at / "kind").error("an iterative matrix, with a tuner of your own, is not supported; write bayes or tpe")
        return None
    if kind not in _KINDS:
        problem = f"{shown(kind)} is not a kind of matrix" if kind else "missing"
        (at / "kind").error(f"{problem}; {did_you_mean(kind, _KINDS) or f'write {one_of(_KINDS)}'}")
        return None
    section, stopping = validate(_KINDS[kind], at), _early_stopping(at / "earlyStopping")
    axes = [_axis(entry, kind, params, pinned, jinja) for entry in at / "params" if entry.key in params]
    if not section or not all(axes):
        return None
    _check(section, at, pinned)
    seed = section.seed if isinstance(section, WithAxes) else None
    return Search(
        axes=list(filter(None, axes)),
        mapping=[_point(point, params, jinja) | dict(pinned) for point in at / "values" if kind == "mapping"],
        concurrency=section.concurrency,
        seed=0 if seed is None else search.fixed_seed(seed),
        **section.settings(),
        **stopping,
    )


def _axis(at: Cursor, kind: str, params: Mapping[str, Param], pinned: Mapping[str, Any], jinja: Jinja) -> Axis | None:
    axis = read_axis(at, params[at.key].declaration, jinja)
    if axis and at.key in pinned:
        return Axis(name=at.key, kind="values", values=[pinned[at.key]])
    if axis and kind == "grid" and (axis.probabilities or space.axis_size(axis) is None):
        (at / "kind").error(f"a grid cannot draw from {kind_of(at.node)}; list the values, or choose a random matrix")
        return None
    return axis


def _point(at: Cursor, params: Mapping[str, Param], jinja: Jinja) -> dict[str, Any]:
    point = {}
    for entry in at:
        declaration, written = entry.key in params and params[entry.key].declaration, entry.node.plain()
        try:
            point[entry.key] = (
                declaration.convert(written, jinja) if declaration and entry.is_written else typed(written)
            )
        except ValueError as error:
            entry.error(str(error))
    return point


def _check(section: Matrix, at: Cursor, pinned: Mapping[str, Any]) -> None:
    if (at / "tuner").is_written:
        (at / "tuner").warning("this is ignored, since the server runs the search itself")
    if isinstance(section, Hyperband) and (name := section.resource.name) in section.params:
        (at / "params" / name).error(f"hyperband sets {name}, which is its resource; take it out of params")
    elif isinstance(section, Hyperband) and section.resource.name in pinned:
        (at / "resource").warning("hyperband sets this for each trial, so -P has no effect; change maxIterations")
    if isinstance(section, Tpe) and section.algorithm == "anneal":
        (at / "algorithm").warning("there is no annealing, so tpe runs in its place")
    if isinstance(section, Tpe) and section.maxIterations:
        (at / "maxIterations").warning("this is ignored: numRuns is the number of trials in all")


def _early_stopping(at: Cursor) -> dict[str, Any]:
    rules, percents = [], []
    for entry in at if isinstance(at.node.value, list) else ():
        if kind_of(entry.node) == "failure_early_stopping":
            percents += [failure.percent] if (failure := validate(FailureStopping, entry)) else []
            if failure and failure.percent < 1:
                (entry / "percent").warning(f"this is under one percent; for a share, write {failure.percent * 100:g}")
        elif rule := validate(MetricStopping, entry):
            if rule.value is None and rule.policy is None:
                entry.error("with neither a value nor a policy this never stops anything; add one")
            own = rule.model_dump(include={"metric", "value", "optimization"})
            rules.append(search.EarlyStopping(**own, policy=_policy(rule.policy, entry / "policy")))
    return {"early_stopping": rules, "max_failed_percent": min(percents, default=None)}


def _policy(policy: Policy | None, at: Cursor) -> search.StoppingPolicy | None:
    if policy is None:
        return None
    for key in policy.written("minSamples", "includeSucceeded"):
        (at / key).warning("this is ignored: a trial is compared with all others that have come as far")
    keys = {"evaluation_interval": policy.evaluationInterval, "min_reports": policy.minInterval}
    return search.StoppingPolicy.model_validate({"kind": policy.kind, "percent": policy.percent, **keys})
