"""A sweep's search: its axes, its algorithm and when it stops early."""

from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from polyaxon.spec.fields import LOWER_CASE, Count, Frozen, PositiveCount, Section

ALGORITHMS = ("grid_search", "random_search", "hyperband", "bo", "tpe", "asha")
WITH_A_RESOURCE = ("hyperband", "asha")
NO_LIMIT = 10**9
"""As a number of trials."""
OPTION = "_name"
"""The key under which a point holds the chosen option of an axis with branches."""

Optimization = Annotated[Literal["maximize", "minimize"], LOWER_CASE]


class Axis(Frozen):
    name: str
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
    pass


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
    n_initial_trials: PositiveCount
    n_iterations: Count
    metric: Metric
    utility_function: UtilityFunction | None = None


class StoppingPolicy(Section):
    kind: Annotated[Literal["median", "average", "truncation"], LOWER_CASE]
    evaluation_interval: PositiveCount
    percent: Annotated[float, Field(gt=0, lt=100)] | None = None
    min_reports: Count = 0
    """No trial is judged on fewer reports."""

    @model_validator(mode="after")
    def _truncation_has_a_percent(self) -> Self:
        if self.kind == "truncation" and self.percent is None:
            raise ValueError("truncation needs percent; add the share of trials to stop, such as `percent: 25`")
        return self


class EarlyStopping(Section):
    metric: str
    value: float | None = None
    optimization: Optimization = "maximize"
    policy: StoppingPolicy | None = None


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

    @property
    def algorithm(self) -> str:
        return next((name for name in ALGORITHMS if getattr(self, name)), "grid_search")

    @property
    def halving(self) -> Halving | None:
        return self.hyperband or self.asha


class Search(SearchSettings):
    axes: list[Axis]
    """The axes in order. It is a list, since a grid depends on the order and a database does not keep a map's."""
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
        return [axis.name for axis in self.axes] + ([self.halving.resource.name] if self.halving else [])

    @property
    def objective(self) -> Metric | None:
        """The metric by which trials are ranked, if there is one."""
        search = self.halving or self.bo or self.tpe or self.random_search or self.grid_search
        if search and search.metric:
            return search.metric
        return next((Metric(name=rule.metric, optimization=rule.optimization) for rule in self.early_stopping), None)

    @property
    def learns(self) -> bool:
        """Whether the search needs the objective's values to go on."""
        return self.algorithm not in ("grid_search", "random_search")

    @property
    def resumes(self) -> bool:
        """Whether a promoted trial goes on in its parent's outputs."""
        return bool(self.halving and self.halving.resume)
