"""A sweep's search: its axes, its algorithm and when it stops early."""

from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from polyaxon.spec.fields import LOWER_CASE, Count, Frozen, PositiveCount, Section

ALGORITHMS = ("grid_search", "random_search", "hyperband", "bo", "tpe", "asha", "cmaes", "sobol")
WITH_A_RESOURCE = ("hyperband", "asha")
NO_LIMIT = 10**9
"""As a number of trials: the `n_experiments` or `n_iterations` of a search with no end of its own."""
OPTION = "_name"
"""The key under which a point holds the chosen option of an axis with branches."""

Optimization = Annotated[Literal["maximize", "minimize"], LOWER_CASE]
Score = Annotated[Literal["last", "best", "min", "max"], LOWER_CASE]


class Axis(Frozen):
    """One searched param. The functions of `polyaxon.spec.axes` make each sort, and check its numbers."""

    name: str
    """A point holds the axis's value under this whole name, dots and all, and `instantiate` is given it so.

    There the reader puts the value where it belongs in the workload's params: under the name itself, or in the nested
    map that its dots spell out. The server finds it in either place, so a file must not have both.
    """
    kind: str
    """The key that it was written with: values, pvalues, range, uniform and so on."""
    values: list[Any] = []
    probabilities: list[float] = []
    """The probability of each value, for pvalues. They add up to 1."""
    numbers: dict[str, int | float] = {}
    """The arguments of a range or a distribution: start, stop, step, low, high and the like."""
    rounds_to_nearest: bool = False
    """Whether a value is rounded to the nearest multiple of q, rather than down."""
    clip: tuple[float, float] | None = None
    """Bounds that no value passes, however it was rounded."""
    branches: "dict[str, list[Axis]]" = {}
    """For each of the values, the axes that exist only where it is chosen."""

    @property
    def options(self) -> "list[tuple[str, list[Axis]]]":
        """The branches in the order of the values, which a database keeps."""
        return [(value, self.branches[value]) for value in self.values] if self.branches else []


class Metric(Section):
    name: str
    optimization: Optimization = "maximize"
    score: Score = "last"
    """Which of a trial's reports counts: the last, the best, the lowest (min) or the highest (max)."""

    @property
    def report(self) -> Literal["last", "min", "max"]:
        """The report that counts, as last, min or max."""
        return self.score if self.score != "best" else "max" if self.optimization == "maximize" else "min"

    @property
    def column(self) -> str:
        """The field of a list that holds the score: metric, min or max."""
        return "metric" if self.report == "last" else self.report

    @property
    def label(self) -> str:
        """The score's name in a table, such as `loss` or `min.loss`."""
        return self.name if self.report == "last" else f"{self.report}.{self.name}"

    @property
    def sign(self) -> int:
        """The factor that turns the metric into a loss, of which lower is better."""
        return -1 if self.optimization == "maximize" else 1


class GridSearch(Section):
    n_experiments: PositiveCount | None = None
    metric: Metric | None = None


class RandomSearch(Section):
    n_experiments: PositiveCount | None = None
    metric: Metric | None = None


class SearchResource(Section):
    name: str
    type: Annotated[Literal["float", "int"], LOWER_CASE] = "float"

    def amount(self, exact: Fraction | int) -> int | float:
        return int(exact) if self.type == "int" else float(exact)


class Halving(Section):
    """A search that gives the best of its trials more of a resource."""

    max_iter: PositiveCount
    eta: Annotated[float, Field(ge=1.1)]
    resource: SearchResource
    metric: Metric
    resume: bool = False


class Hyperband(Halving):
    """Brackets of successive halving. The resource is no axis: the search sets it, and `max_iter` is its most."""


class Asha(Halving):
    n_experiments: PositiveCount
    """Trials in all, promotions too."""
    min_iter: PositiveCount = 1

    @model_validator(mode="after")
    def _starts_below_its_end(self) -> Self:
        if self.min_iter > self.max_iter:
            raise ValueError(f"min_iter ({self.min_iter}) is above max_iter ({self.max_iter}); lower it")
        return self


class Tpe(Section):
    n_experiments: PositiveCount
    metric: Metric
    n_initial_trials: PositiveCount = 10
    multivariate: bool = True
    """Whether the axes are modelled together, rather than each alone."""


class CmaEs(Section):
    n_experiments: PositiveCount
    metric: Metric
    sigma: Annotated[float, Field(gt=0, le=1)] | None = None
    """The first generation's deviation, as a share of each axis's span. Default: a sixth."""
    popsize: Annotated[int, Field(ge=2, le=1000)] | None = None
    """The trials in a generation. Default: 4 + 3 ln(axes), or twice the concurrency if that is more."""


class Sobol(Section):
    n_experiments: PositiveCount
    metric: Metric | None = None


class GaussianProcess(Section):
    kernel: Annotated[Literal["matern", "rbf"], LOWER_CASE] = "matern"
    length_scale: Annotated[float, Field(gt=0)] = 1.0
    nu: Annotated[float, Field(gt=0)] = 1.5
    n_restarts_optimizer: Count = 0


class UtilityFunction(Section):
    acquisition_function: Annotated[Literal["ucb", "ei", "poi"], LOWER_CASE] = "ucb"
    kappa: float | None = None
    eps: float | None = None
    gaussian_process: GaussianProcess = GaussianProcess()
    n_warmup: Count = 5
    n_iter: Count = 10

    @model_validator(mode="after")
    def _has_its_parameter(self) -> Self:
        needed, usual = ("kappa", 2.576) if self.acquisition_function == "ucb" else ("eps", 0.01)
        if getattr(self, needed) is None:
            raise ValueError(f"{self.acquisition_function} needs {needed}; add `{needed}: {usual}`, for example")
        return self


class BayesianSearch(Section):
    """A Gaussian process over axes of any sort."""

    n_initial_trials: PositiveCount
    n_iterations: Count
    metric: Metric
    utility_function: UtilityFunction | None = None


class StoppingPolicy(Section):
    """How trials that lag are stopped. Each kind reads only its own keys.

    - median, average: `evaluation_interval` and `min_reports`. truncation: those and `percent`.
    - early_mean (Katib's medianstop): `min_reports` (its start_step) and `min_trials`. A trial stops if its best is
      worse than the mean of the succeeded trials' averages over their first `min_reports` reports.
    - hyperband (W&B's early_terminate): `min_iter`, or else `max_iter` and `s`; `eta` and `strict`.
    """

    kind: Annotated[Literal["median", "average", "truncation", "early_mean", "hyperband"], LOWER_CASE]
    evaluation_interval: PositiveCount = 1
    percent: Annotated[float, Field(gt=0, lt=100)] | None = None
    min_reports: Count = 0
    """No trial is judged on fewer reports."""
    min_trials: PositiveCount = 3
    """For early_mean, how many trials must have succeeded before any is judged."""
    min_iter: PositiveCount | None = None
    """For hyperband, the first band. Each next one is eta times as many reports."""
    max_iter: PositiveCount | None = None
    """For hyperband, in place of min_iter: the bands are this divided by eta, from 1 to s times."""
    s: PositiveCount | None = None
    eta: Annotated[float, Field(gt=1)] = 3
    strict: bool = False
    """For hyperband, whether a trial is judged by its value at the band, rather than by its best."""

    @model_validator(mode="after")
    def _truncation_has_a_percent(self) -> Self:
        if self.kind == "truncation" and self.percent is None:
            raise ValueError("truncation needs percent; add the share of trials to stop, such as `percent: 25`")
        return self

    @model_validator(mode="after")
    def _hyperband_has_a_band(self) -> Self:
        if self.kind != "hyperband":
            return self
        if not (self.min_iter or self.max_iter):
            raise ValueError("hyperband needs min_iter, or max_iter with s; add `min_iter: 3`, for example")
        if self.max_iter and not self.s:
            raise ValueError("max_iter needs s, the number of bands; add `s: 2`, for example")
        if self.max_iter and self.max_iter < self.eta:
            raise ValueError(f"max_iter ({self.max_iter}) is below eta ({self.eta:g}), which leaves no band; raise it")
        return self


class EarlyStopping(Section):
    """A policy that stops lagging trials, or a value that stops all trials at once. `goal` lets them finish."""

    metric: str
    value: float | None = None
    optimization: Optimization = "maximize"
    policy: StoppingPolicy | None = None
    score: Score | None = None
    """Which report is held against the value. Default: as for the search's metric if this is it, or else the last."""


class SearchSettings(Section):
    concurrency: PositiveCount = 1
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """0 is unseeded."""
    grid_search: GridSearch | None = None
    random_search: RandomSearch | None = None
    hyperband: Hyperband | None = None
    bo: BayesianSearch | None = None
    tpe: Tpe | None = None
    asha: Asha | None = None
    cmaes: CmaEs | None = None
    sobol: Sobol | None = None
    goal: float | None = None
    """Once a trial succeeds with this score or a better one, no more are made, and those that run may finish."""
    max_failed_trials: PositiveCount | None = None
    """The sweep fails once so many trials have failed, or have ended without the objective."""
    max_failed_percent: Annotated[float, Field(gt=0, le=100)] | None = None
    """The sweep fails once this share of the trials that it is to make has failed."""

    @property
    def algorithm(self) -> str:
        return next((name for name in ALGORITHMS if getattr(self, name)), "grid_search")

    @property
    def halving(self) -> Halving | None:
        return self.hyperband or self.asha


class Search(SearchSettings):
    axes: list[Axis]
    """The axes in order. It is a list, since a grid depends on the order and a database does not keep a map's."""
    mapping: list[dict[str, Any]] = []
    """In place of axes, the point of each trial in turn. The algorithm is then the grid."""
    max_trials: PositiveCount | None = None
    """The most trials, whatever the algorithm would make. Hyperband's promotions count."""
    early_stopping: list[EarlyStopping] = []
    max_duration: float | None = None
    """Seconds of searching, after which no trial is made."""
    needs_every_trial: bool = False
    """The trials are independent jobs: none is called the best, and the sweep fails if one of them does."""
    varied: list[str] | None = None
    """The params that differ between trials, if the only axis just numbers the trials."""
    seed_axes: list[str] = []
    """The axes that are not searched: each setting of the others runs with all their values, and ranks by its mean."""

    @property
    def searched(self) -> list[str]:
        """The params that differ from trial to trial."""
        if self.varied is not None:
            return self.varied
        if self.mapping:
            return list(dict.fromkeys(name for point in self.mapping for name in point))
        return [axis.name for axis in self.axes] + ([self.halving.resource.name] if self.halving else [])

    @property
    def objective(self) -> Metric | None:
        """The metric by which trials are ranked, if there is one."""
        named: Metric | None = getattr(getattr(self, self.algorithm), "metric", None)
        if named:
            return named
        rules = self.early_stopping
        return next((Metric(name=r.metric, optimization=r.optimization, score=r.score or "last") for r in rules), None)

    def metric_of(self, rule: EarlyStopping) -> Metric:
        """Returns the metric by which a rule of early stopping judges."""
        usual = self.objective.score if self.objective and self.objective.name == rule.metric else "last"
        return Metric(name=rule.metric, optimization=rule.optimization, score=rule.score or usual)

    @property
    def learns(self) -> bool:
        """Whether the search needs the objective's values to go on."""
        return self.algorithm not in ("grid_search", "random_search", "sobol")

    @property
    def resumes(self) -> bool:
        """Whether a promoted trial goes on in its parent's outputs."""
        return bool(self.halving and self.halving.resume)


def fixed_seed(written: int) -> int:
    """Returns the `seed` for a format in which any whole number, even 0, makes a search repeatable."""
    return written % 2**32 or 2**32 - 1
