"""Turns an Experiment's objective, algorithm and early stopping into a Search."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.kubernetes.katib.sections import ExperimentSpec, Objective
from polyaxon.search import space
from polyaxon.spec.axes import choice
from polyaxon.spec.scalars import number, shown
from polyaxon.spec.search import NO_LIMIT, Axis, EarlyStopping, Metric, Search, StoppingPolicy, fixed_seed

Keys = dict[str, Any]

ARCHITECTURE_SEARCH = "architecture search is not supported; run the search as one job, or list choices as parameters"
REFUSED = {
    **dict.fromkeys(("darts", "enas"), ARCHITECTURE_SEARCH),
    "pbt": "population based training is not supported; hyperband also gives the best trials more time",
}
_ACQUISITIONS = {"LCB": {"kappa": 1.96}, "EI": {"eps": 0.01}, "PI": {"eps": 0.01}}
_OUR_ACQUISITIONS = {"LCB": "ucb", "EI": "ei", "PI": "poi"}


class Settings:
    """The name and text pairs of `algorithmSettings`. Those that nothing takes are warned of."""

    def __init__(self, section: Cursor) -> None:
        self.at = section / "algorithmSettings"
        self._left = {str((one / "name").node.value): one / "value" for one in self.at}

    def text(self, name: str, *supported: str) -> str | None:
        """Takes a setting. One whose value is not among the supported is left to be warned of."""
        if name not in self._left or (supported and self._left[name].node.value not in supported):
            return None
        return str(self._left.pop(name).node.value)

    def number(self, name: str, default: Any, least: float = 1, most: float = 10**6, *, whole: bool = True) -> Any:
        if not (at := self._left.pop(name, None)):
            return default
        try:
            value = number(at.node.value)
            if not least <= value <= most or (whole and value != int(value)):
                raise ValueError(f"{name} is {value}; write a {'whole ' * whole}number from {least:,} to {most:,}")
        except ValueError as error:
            at.error(str(error))
            return default
        return int(value) if whole else value

    def has(self, name: str) -> bool:
        return name in self._left

    def finish(self, what: str) -> None:
        for name, at in self._left.items():
            at.warning(f"{name}={at.node.value!s:.40} is ignored, since {what} has no such setting here; remove it")


@dataclass(frozen=True)
class Request:
    spec: ExperimentSpec
    settings: Settings
    metric: Metric

    @property
    def trials(self) -> int:
        return self.spec.maxTrialCount or NO_LIMIT

    @property
    def usual(self) -> Keys:
        return {"n_experiments": self.trials, "metric": self.metric}


def check_name(at: Cursor) -> None:
    """Refuses an algorithm that is not supported. It comes first, as the rest of such a file has other rules."""
    name = (written := at / "algorithm" / "algorithmName").node.value
    if isinstance(name, str) and name in REFUSED:
        written.error(f"{name}: {REFUSED[name]}")
    elif isinstance(name, str) and name not in ALGORITHMS:
        advice = did_you_mean(name, ALGORITHMS) or f"write {one_of(ALGORITHMS)}"
        written.error(f"the algorithm {shown(name)} is not supported; {advice}")
    elif (at / "nasConfig").is_written:
        (at / "nasConfig").error(ARCHITECTURE_SEARCH)


def read_search(spec: ExperimentSpec, axes: list[Axis], pinned: Mapping[str, Any], at: Cursor) -> Search:
    """Raises InvalidSpec."""
    name, settings = spec.algorithm.algorithmName, Settings(at / "algorithm")
    metric = _metric(spec.objective, at / "objective")
    seed = settings.number("random_state", settings.number("seed", None, 0, 2**63), 0, 2**63)
    keys, rules = ALGORITHMS[name](Request(spec, settings, metric)), _early_stopping(spec, metric, at / "earlyStopping")
    settings.finish(name)
    resource = keys["hyperband"]["resource"]["name"] if "hyperband" in keys else None
    if resource in pinned:
        settings.at.error(f"hyperband sets {resource} itself, so -P cannot pin it; change r_l instead")
    if name == "grid" and (size := space.space_size(axes)) and size < (spec.maxTrialCount or 0):
        (at / "maxTrialCount").error(f"the grid has only {size:,} points; write that or fewer, or remove this")
    at.report.raise_errors()
    searched = [choice(axis.name, [pinned[axis.name]]) if axis.name in pinned else axis for axis in axes]
    return Search(
        **keys,
        axes=[axis for axis in searched if axis.name != resource],
        concurrency=spec.parallelTrialCount,
        seed=0 if seed is None else fixed_seed(seed),
        goal=spec.objective.goal,
        max_trials=spec.maxTrialCount,
        # Under Katib, 0 also lets a search run until its first failure.
        max_failed_trials=None if spec.maxFailedTrialCount is None else spec.maxFailedTrialCount or 1,
        early_stopping=rules,
    )


def _metric(objective: Objective, at: Cursor) -> Metric:
    score: Any = "best"
    names = [objective.objectiveMetricName, *objective.additionalMetricNames]
    for strategy, place in zip(objective.metricStrategies, at / "metricStrategies", strict=False):
        if strategy.name == objective.objectiveMetricName:
            score = "last" if strategy.value == "latest" else strategy.value
        elif strategy.name not in objective.additionalMetricNames:
            advice = did_you_mean(strategy.name, names) or f"write {one_of(names)}"
            (place / "name").warning(f"this is ignored, since {shown(strategy.name)} is not collected; {advice}")
        elif strategy.value != "latest":
            place.warning(f"only the objective has a score; lists show the last {strategy.name}, and its page the rest")
    return Metric(name=objective.objectiveMetricName, optimization=objective.type, score=score)


def _early_stopping(spec: ExperimentSpec, metric: Metric, at: Cursor) -> list[EarlyStopping]:
    if not spec.earlyStopping:
        return []
    if (name := spec.earlyStopping.algorithmName) != "medianstop":
        (at / "algorithmName").error(f"the rule {shown(name)} is not supported; write medianstop")
    settings = Settings(at)
    counts = {"min_trials": settings.number("min_trials_required", 3), "min_reports": settings.number("start_step", 4)}
    settings.finish("medianstop")
    policy = StoppingPolicy(kind="early_mean", **counts)
    return [EarlyStopping(metric=metric.name, optimization=metric.optimization, policy=policy)]


def _tpe(request: Request, multivariate: bool) -> Keys:
    initial = request.settings.number("n_startup_trials", 10, least=0) or 1
    return {"tpe": {**request.usual, "n_initial_trials": initial, "multivariate": multivariate}}


def _bayesian(request: Request) -> Keys:
    settings = request.settings
    settings.text("base_estimator", "GP")
    settings.text("acq_optimizer", "auto")
    initial = min(settings.number("n_initial_points", 10, least=0) or 1, request.trials)
    keys = {"n_initial_trials": initial, "n_iterations": request.trials - initial, "metric": request.metric}
    if function := settings.text("acq_func", *_ACQUISITIONS):
        keys["utility_function"] = {"acquisition_function": _OUR_ACQUISITIONS[function], **_ACQUISITIONS[function]}
    return {"bo": keys}


def _cmaes(request: Request) -> Keys:
    request.settings.text("restart_strategy", "none", "None")
    sigma = request.settings.number("sigma", None, 1e-12, whole=False)
    bounded = [one.feasibleSpace for one in request.spec.parameters if one.feasibleSpace.min]
    # Katib's is in the parameters' own units, and ours is a share of each span.
    span = min(filter(None, (number(one.max) - number(one.min) for one in bounded)), default=1)
    return {"cmaes": {**request.usual, "sigma": sigma and max(min(sigma / span, 1), 1e-12)}}


def _hyperband(request: Request) -> Keys:
    settings = request.settings
    types = {one.name: one.parameterType for one in request.spec.parameters}
    if not (settings.has("resource_name") and settings.has("r_l")):
        settings.at.error(
            "hyperband needs resource_name, a parameter such as epochs, and r_l, the most of it; add them"
        )
    elif (resource := settings.text("resource_name")) not in types:
        settings.at.error(f"resource_name is {shown(resource)}, which is no parameter; write {one_of(types)}")
    else:
        most, eta = settings.number("r_l", 1), settings.number("eta", 3, 1.1, whole=False)
        kind = "float" if types[resource] == "double" else "int"
        keys = {"max_iter": most, "eta": eta, "resource": {"name": resource, "type": kind}, "metric": request.metric}
        return {"hyperband": keys}
    return {}


ALGORITHMS: dict[str, Callable[[Request], Keys]] = {
    "random": lambda request: {"random_search": request.usual},
    "grid": lambda request: {"grid_search": {"metric": request.metric}},
    "tpe": lambda request: _tpe(request, multivariate=False),
    "multivariate-tpe": lambda request: _tpe(request, multivariate=True),
    "bayesianoptimization": _bayesian,
    "cmaes": _cmaes,
    "sobol": lambda request: {"sobol": request.usual},
    "hyperband": _hyperband,
}
