"""Finds an axis that does not reach the script: different values go in, and one comes out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics.logged_params import agrees
from polyaxon.server.sweeps.state import SweepState
from polyaxon.spec import nested
from polyaxon.spec.search import Search


class Evidence(NamedTuple):
    run: int
    given: Any
    logged: Any


def unused_axis(standings: SweepState) -> Condition | None:
    """Returns the verdict on a sweep whose trials all train with the same value of a searched param."""
    conflicts = defaultdict(list)
    for row in standings.rows:
        for name, conflict in (row.param_conflicts or {}).items():
            if _is_searched(name, standings.sweep):
                conflicts[name].append(Evidence(row.run, conflict["given"], conflict["logged"]))
    for name, evidence in conflicts.items():
        telling = next((one for one in evidence if not _is_derived(name, one, standings.sweep)), None)
        if telling and (other := _alike(telling, chain(evidence, _confirmations(standings.group, name)))):
            first, second = sorted([telling, other], key=lambda one: one.run)
            message = _message(name, first, second, standings.group)
            return Condition(Status.FAILED, Reason.CONFIG_ERROR, message)
    return None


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
    if group.spec.nni:
        remedy = "take it from nni.get_next_parameter()"
    elif group.spec.caliban:
        remedy = f"have the script use its --{name} flag"
    else:
        remedy = f"pass it in run.cmd, as in --{name}={{{{ {name} }}}}, and have the script use that"
    given = f"#{first.run} was given {first.given!s:.60} and #{other.run} {other.given!s:.60}"
    return (
        f"{name} does not reach the script: {given}, but both logged {first.logged!s:.60}; {remedy};"
        f" if the script's {name} is something else, rename the param"
    )
