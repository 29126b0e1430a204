"""Finds what ends a sweep or a trial early: a target that is reached, a trial that lags, or an unused axis."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from polyaxon.formats.reader import advice_for
from polyaxon.lifecycle.statuses import Condition, DesiredState, Reason, Status
from polyaxon.lifecycle.sweep_state import SweepState, TrialRow
from polyaxon.search import seeds
from polyaxon.search.stopping import to_prune
from polyaxon.search.trials import Outcome
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics.logged_params import agrees
from polyaxon.server.metrics.models import Summary
from polyaxon.server.metrics.reading import curves
from polyaxon.spec import nested
from polyaxon.spec.messages import listing
from polyaxon.spec.scalars import rounded
from polyaxon.spec.search import EarlyStopping, Metric, Search


class Evidence(NamedTuple):
    run: int
    given: Any
    logged: Any


def target_reached(state: SweepState) -> Condition | None:
    for rule in state.search.early_stopping:
        if rule.value is None:
            continue
        if state.search.seed_axes:
            if message := _mean_that_reaches(state, state.search.metric_of(rule), rule.value):
                return Condition(Status.SUCCEEDED, Reason.TARGET_REACHED, message)
            continue
        report = state.search.metric_of(rule).report
        reaching = {f"{report}__{'gte' if rule.optimization == 'maximize' else 'lte'}": rule.value}
        summaries = Summary.objects.filter(experiment__parent=state.id, name=rule.metric, **reaching)
        if found := summaries.exclude(experiment__status=Status.FAILED).first():
            reached = f"#{found.experiment_id} reached {rule.metric} {rounded(getattr(found, report))}"
            message = f"{reached}, and the target is {rounded(rule.value)}"
            return Condition(Status.SUCCEEDED, Reason.TARGET_REACHED, message)
    return None


def prunable(state: SweepState) -> dict[int, str]:
    """Returns why a policy stops each trial that lags, by its id. Only trials with the same resource are compared."""
    running, reasons = [row for row in state.rows if row.status == Status.RUNNING], dict[int, str]()
    for rule in (rule for rule in state.search.early_stopping if rule.policy):
        for level in {(row.bracket, row.rung) for row in running}:
            peers = [r for r in state.rows if (r.bracket, r.rung) == level and r.status != Status.FAILED]
            found = curves([row.run for row in peers], rule.metric)
            stopped = {r.run for r in peers if r.desired_state == DesiredState.RETIRE and r.status != Status.SUCCEEDED}
            succeeded = {row.run for row in peers if row.status == Status.SUCCEEDED}
            if state.search.seed_axes:
                reasons = _lagging_settings(state, rule, peers, found, stopped) | reasons
            else:
                reasons = to_prune(rule, found, {row.run for row in running}, stopped, succeeded) | reasons
    return reasons


def unused_axis(state: SweepState, group: Experiment) -> Condition | None:
    """Returns the verdict on a sweep whose trials all train with the same value of a searched param."""
    conflicts = defaultdict(list)
    for row in state.rows:
        for name, conflict in (row.param_conflicts or {}).items():
            if _is_searched(name, state.search):
                conflicts[name].append(Evidence(row.run, conflict["given"], conflict["logged"]))
    for name, evidence in conflicts.items():
        telling = next((one for one in evidence if not _is_derived(name, one, state.search)), None)
        if telling and (other := _alike(telling, chain(evidence, _confirmations(group, name)))):
            first, second = sorted([telling, other], key=lambda one: one.run)
            message = _message(name, first, second, group)
            return Condition(Status.FAILED, Reason.CONFIG_ERROR, message)
    return None


def _mean_that_reaches(state: SweepState, metric: Metric, target: float) -> str | None:
    summaries = Summary.objects.filter(experiment__proposed_as__group=state.id, name=metric.name)
    scores = {run: score for run, score in summaries.values_list("experiment", metric.report) if score is not None}
    return state.reaching(scores, metric, target)


def _lagging_settings(
    state: SweepState, rule: EarlyStopping, peers: list[TrialRow], found: dict[int, list[float]], stopped: set[int]
) -> dict[int, str]:
    """Judges settings by their mean curves, once all their seeds report, and stops a setting's trials together."""
    size, by_setting = state.seed_count, defaultdict(list)
    for row in peers:
        if row.outcome is not Outcome.FAILED and row.number // size < len(state.rows) // size:
            by_setting[row.number // size].append(row)
    means = seeds.mean_curves({key: [found.get(row.run, []) for row in rows] for key, rows in by_setting.items()})
    running = {key for key, rows in by_setting.items() if any(row.status == Status.RUNNING for row in rows)}
    retired = {key for key, rows in by_setting.items() if any(row.run in stopped for row in rows)}
    succeeded = {key for key, rows in by_setting.items() if all(row.status == Status.SUCCEEDED for row in rows)}
    # Trials are stopped one at a time, so the rest of a setting must follow the first.
    reasons = dict.fromkeys(retired, "stopped early with the other seeds of its setting")
    over = f", by the means over {listing(state.search.seed_axes)}"
    reasons |= {key: why + over for key, why in to_prune(rule, means, running, retired, succeeded).items()}
    return {row.run: why for key, why in reasons.items() for row in by_setting[key]}


def _alike(first: Evidence, evidence: Iterable[Evidence]) -> Evidence | None:
    """Returns a trial that was given another value than the first, if all of them logged what the first did."""
    other = None
    for one in evidence:
        if not agrees(first.logged, one.logged):
            return None
        other = other or (None if agrees(first.given, one.given) else one)
    return other


def _is_searched(name: str, sweep: Search) -> bool:
    return any(name == axis or name.startswith(f"{axis}.") for axis in sweep.searched)


def _is_derived(name: str, found: Evidence, sweep: Search) -> bool:
    """Says whether the script may have made its value of the given one: a name for a map, or `int()` of a draw."""
    if isinstance(found.given, dict):
        return True
    is_listed = any(axis.name == name and axis.values for axis in sweep.axes)
    is_drawn = isinstance(found.given, float) and found.given >= 1 and not is_listed
    return is_drawn and type(found.logged) is int and found.given - 1 < found.logged < found.given + 1


def _confirmations(group: Experiment, name: str) -> Iterator[Evidence]:
    """Yields the trials that logged their own value, even if they logged another later, as a schedule does."""
    trials = Experiment.objects.filter(proposed_as__group=group).exclude(confirmed_params=[])
    rows = trials.values_list("pk", "confirmed_params", "params", "param_conflicts")
    for pk, confirmed, params, conflicts in rows.iterator(chunk_size=100):
        if name in confirmed and (keys := nested.keys_of(params, name)):
            value = conflicts[name]["given"] if name in conflicts else nested.value_at(params, keys)
            yield Evidence(pk, value, value)


def _message(name: str, first: Evidence, other: Evidence, group: Experiment) -> str:
    remedy = advice_for(group.spec).pass_param.format(name=name)
    given = f"#{first.run} was given {first.given!s:.60} and #{other.run} {other.given!s:.60}"
    return (
        f"{name} does not reach the script: {given}, but both logged {first.logged!s:.60}; {remedy};"
        f" if the script's {name} is something else, rename the param"
    )
