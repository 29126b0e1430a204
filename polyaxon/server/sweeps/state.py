"""Loads a sweep's state from its rows, and shows it in the API's shape."""

from collections import defaultdict
from dataclasses import replace
from functools import reduce
from typing import Any

from django.db.models import BigIntegerField, F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from polyaxon.formats.reader import advice_for
from polyaxon.lifecycle.sweep_state import SweepState, TrialRow
from polyaxon.search import seeds
from polyaxon.search.seeds import Setting
from polyaxon.search.trials import Outcome
from polyaxon.server.core.prepared import prepared
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics.models import Summary
from polyaxon.server.sweeps.models import Trial
from polyaxon.server.sweeps.trial_params import searched_params
from polyaxon.spec import nested
from polyaxon.spec.messages import listing
from polyaxon.spec.search import Metric

OF_THE_EXPERIMENT = ("status", "reason", "message", "desired_state", "param_conflicts")


def load_state(group: Experiment) -> SweepState:
    search = group.operation.search
    assert search
    rows: list[TrialRow] = []
    objective = search.objective or Metric(name="")
    for row in map(TrialRow._make, _trials(group.pk, objective.name, report=objective.report)):
        if search.resumes and row.parent is not None and row.step is None and row.outcome is Outcome.COMPLETED:
            # Two rungs can round to the same resource, which leaves it nothing to train.
            row = row._replace(value=rows[row.parent].value, step=rows[row.parent].step)
        rows.append(row)
    state = SweepState(group.pk, search, rows, group.overridden, group.duration or 0)
    return replace(state, unlogged_metrics=_unlogged(state), unreported_advice=_advice(state, group))


def as_json(state: SweepState) -> dict[str, Any]:
    objective, best = state.search.objective, state.best
    sweep = {
        "algorithm": state.search.algorithm,
        "metric": objective and objective.name,
        "optimization": objective and objective.optimization,
        "score": objective and objective.report,
        "goal": state.search.goal,
        "concurrency": state.concurrency,
        "max_trials": state.budget,
        "seed_axes": state.search.seed_axes,
        "seeds": state.seed_count,
        "unreported": [row.run for row in state.unreported],
    }
    shown = None
    if best and (found := Experiment.objects.filter(pk=best.run).values("id", "params", "metrics").first()):
        [searched] = searched_params(state.search, [best], with_seeds=False)
        shown = {**found, "metric": sweep["metric"], "value": best.value, "searched": searched}
        if state.best_setting:
            shown |= _over_seeds(state, state.best_setting, found["params"])
    return {"sweep": sweep, "counts": state.counts, "best": shown}


def _over_seeds(state: SweepState, best: Setting, params: dict[str, Any]) -> dict[str, Any]:
    """Returns what differs when the best is a setting: its params have no seed, and its figures are means."""
    runs, values = [state.rows[number].run for number in best.finished], defaultdict(list)
    for name, last in Summary.objects.filter(experiment__in=runs).values_list("name", "last"):
        if last is not None:
            values[name].append(last)
    return {
        "value": best.mean,
        "std": best.std,
        "trials": runs,
        "params": reduce(nested.without, state.search.seed_axes, params),
        "metrics": {name: seeds.mean(own) for name, own in sorted(values.items()) if len(own) == len(runs)},
    }


def _unlogged(state: SweepState) -> list[str]:
    objective = state.search.objective
    names = {rule.metric for rule in state.search.early_stopping} - {objective and objective.name}
    if not (names and state.having(Outcome.COMPLETED)):
        return []
    logged = Summary.objects.filter(experiment__proposed_as__group=state.id)
    return [name for name in sorted(names) if not logged.filter(name=name).exists()]


def _advice(state: SweepState, group: Experiment) -> str:
    is_needed = state.search.learns or state.search.max_failed_trials
    if not is_needed or not state.unreported or state.unreported[0].step is not None:
        return ""
    logged = sorted(Summary.objects.filter(experiment=state.unreported[0].run).values_list("name", flat=True))
    if own := advice_for(group.spec).report_metric:
        return f"; {own}".replace("{logged}", listing(logged) if logged else "nothing")
    return f"; it reported {listing(logged)}" if logged else "; log it with polyaxon.tracking"


@prepared  # built anew each time, it would add a sixth to the work that a trial costs
def _trials(group: int, metric: str, *, report: str) -> QuerySet[Trial, tuple[Any, ...]]:
    summary = Summary.objects.filter(experiment=OuterRef("experiment"), name=metric)
    found = Trial.objects.filter(group=group).annotate(
        run=Coalesce("experiment", 0, output_field=BigIntegerField()),
        value=Subquery(summary.values(report)),
        step=Subquery(summary.values("step")),
        **{name: F(f"experiment__{name}") for name in OF_THE_EXPERIMENT},
    )
    return found.values_list(*TrialRow._fields)
