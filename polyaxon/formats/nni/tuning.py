"""Turns the tuner and the assessor into a search algorithm and early stopping."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field

from polyaxon.formats.core.report import one_of
from polyaxon.formats.nni.keys import KeyReader, folded, required, value
from polyaxon.spawners.nni import FINAL_METRIC, INTERMEDIATE_METRIC
from polyaxon.spec.fields import LOWER_CASE, Count, PositiveCount
from polyaxon.spec.scalars import shown
from polyaxon.spec.search import Axis, EarlyStopping, Optimization, Search, StoppingPolicy

Settings = dict[str, Any]

_OWN_CLASS = dict.fromkeys(
    ("className", "classFileName", "codeDirectory", "codeDir"), "the server runs no class of yours, so name a built-in"
)
_ON_THE_SERVER = dict.fromkeys(("gpuNum", "gpuIndices"), "the search runs in the server, on no GPU")
_FINAL_ONLY = {"includeIntermediateResults": "the search learns from final results"}
_TPE_DETAILS = ("constant_liar_type", "n_ei_candidates", "linear_forgetting", "prior_weight", "gamma")
_OPTUNA = "Optuna's estimator has its own settings"


def read_sweep(top: KeyReader, axes: list[Axis], trials: int, **limits: Any) -> Search | None:
    rules = _assessor(top.section("assessor"))
    tuner = top.section("tuner")
    if not top.find("advisor").is_written:
        required(tuner.at)
    if not (name := _builtin(tuner, "Tuner", TUNERS)):
        return None
    args = tuner.section("classArgs")
    usual = {"TPE": "minimize", "GP": "maximize"}.get(name, rules[0].optimization if rules else "maximize")
    metric = {"name": FINAL_METRIC, "optimization": args.get(Optimization, "optimize_mode", default=usual)}
    if rules and rules[0].optimization != metric["optimization"]:
        top.find("assessor").warning(
            f"the assessor's mode is {rules[0].optimization} and the tuner's {metric['optimization']}, so the best"
            " trials may be stopped; unless they watch different measures, give both the same optimize_mode"
        )
    seed = args.get(int, "seed")
    search = TUNERS[name](args, trials, metric)
    tuner.ignore(_FINAL_ONLY)
    args.finish()
    tuner.finish()
    # To us 0 means no seed.
    return Search(**search, **limits, axes=axes, early_stopping=rules, seed=0 if seed is None else seed % 2**31 + 1)


def _without_args(algorithm: str, args: KeyReader, trials: int, metric: Settings) -> Settings:
    return {algorithm: {"n_experiments": trials, "metric": metric}}


def _tpe(args: KeyReader, trials: int, metric: Settings) -> Settings:
    details = args.section("tpe_args")
    initial = details.get(Count, "n_startup_jobs", default=20) or 1
    details.ignore(dict.fromkeys(_TPE_DETAILS, _OPTUNA))
    details.finish()
    args.ignore(dict.fromkeys(("parallel_optimize", "constant_liar_type"), _OPTUNA))
    return {"tpe": {"n_experiments": trials, "n_initial_trials": initial, "metric": metric}}


_Acquisition = Annotated[Literal["ei", "ucb", "poi"], LOWER_CASE]
_Finite = Annotated[float, Field(allow_inf_nan=False)]
_Positive = Annotated[_Finite, Field(gt=0)]


def _gp(args: KeyReader, trials: int, metric: Settings) -> Settings:
    utility = {
        "acquisition_function": args.get(_Acquisition, "utility", default="ei"),
        "kappa": args.get(_Finite, "kappa", default=5),
        "eps": args.get(_Finite, "xi", default=0),
        "gaussian_process": {"nu": args.get(_Positive, "nu", default=2.5)},
        "n_warmup": args.get(Count, "selection_num_warm_up"),
        "n_iter": args.get(Count, "selection_num_starting_points"),
    }
    args.ignore({"alpha": "the noise is fitted to the trials"})
    initial = min(args.get(PositiveCount, "cold_start_num", default=10), trials)
    counts = {"n_initial_trials": initial, "n_iterations": trials - initial}
    return {"bo": {**counts, "metric": metric, "utility_function": utility}}


TUNERS: dict[str, Callable[[KeyReader, int, Settings], Settings]] = {
    "Random": partial(_without_args, "random_search"),
    "GridSearch": partial(_without_args, "grid_search"),
    "TPE": _tpe,
    "GP": _gp,
}


def _assessor(assessor: KeyReader) -> list[EarlyStopping]:
    if not _builtin(assessor, "Assessor", ["Medianstop"]):
        return []
    args = assessor.section("classArgs")
    optimization = args.get(Optimization, "optimize_mode", default="maximize")
    policy = StoppingPolicy(kind="median", evaluation_interval=1, min_reports=args.get(Count, "start_step", default=0))
    args.finish()
    assessor.finish()
    return [EarlyStopping(metric=INTERMEDIATE_METRIC, optimization=optimization, policy=policy)]


def _builtin(section: KeyReader, what: str, supported: Collection[str]) -> str | None:
    """Returns the supported built-in tuner or assessor that the section names, or None."""
    section.refuse(_OWN_CLASS)
    section.ignore(_ON_THE_SERVER)
    at = section.find("name", f"builtin{what}Name")
    if not section.at.is_written or not section.at.is_valid or (written := value(str, required(at))) is None:
        return None
    found = next((name for name in supported if folded(written) in (folded(name), folded(name + what))), None)
    if not found:
        at.error(f"the {what.lower()} {shown(written)} is not supported; write {one_of(supported)}")
    return found
