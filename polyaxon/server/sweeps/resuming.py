"""Resumes an experiment, and refuses a group that would make no trial."""

from copy import copy

from polyaxon.search import algorithms
from polyaxon.server.accounts.models import User
from polyaxon.server.core.errors import Conflict
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.submission import reruns
from polyaxon.server.experiments.submission.reruns import NONE, Variables
from polyaxon.server.projects.access import require
from polyaxon.server.projects.models import Role
from polyaxon.server.sweeps import endings
from polyaxon.server.sweeps.state import SweepState
from polyaxon.server.sweeps.unused_axes import unused_axis
from polyaxon.spec.kinds import Kind
from polyaxon.spec.search import NO_LIMIT


def resume(
    origin: Experiment, user: User, *, env: Variables = NONE, submitter_env: Variables = NONE, **steering: int
) -> Experiment:
    """A group may be given another concurrency or max_trials."""
    if origin.kind == Kind.GROUP and origin.is_final:
        require(user, origin.project, Role.MEMBER, "Starting a run")
        if why := why_nothing_is_left(origin, **steering):
            can_grow = _least_larger_budget(origin)
            way_on = f"resume {origin.pk} --max-trials {can_grow}` or more makes further trials"
            if not can_grow:
                way_on = f"restart {origin.pk}` runs it again from nothing"
            raise Conflict(f"The group {origin.pk} has nothing left to try: {why}. `polyaxon {way_on}.")
    return reruns.resume(origin, user, env=env, submitter_env=submitter_env, **steering)


def why_nothing_is_left(group: Experiment, **steering: int) -> str | None:
    """Says why resuming an ended group would make no trial. None if it would make one."""
    steered = copy(group)
    steered.steering = group.steering | steering
    standings = SweepState.of(steered)
    sweep, rows = standings.sweep, standings.rows
    if unused := unused_axis(standings):  # it would run the same code
        return unused.message
    if any(row.is_run_again_after(group) for row in rows):
        return None
    if hopeless := endings.hopeless(standings, is_over=False):
        return hopeless.message
    if len(rows) >= (standings.budget or NO_LIMIT):
        return f"it has made all {len(rows)} of its trials" if len(rows) > 1 else "it has made its one trial"
    if sweep.hyperband or sweep.asha:  # which may end below their budget, for want of trials to promote
        trials = [row.for_the_search for row in rows]
        if not algorithms.propose(sweep, trials, seed=0, max_trials=steered.steering.get("max_trials")):
            return "no trial is left to promote"
    return None


def _least_larger_budget(group: Experiment) -> int | None:
    """The least max_trials with which an ended group makes another trial. None if no budget helps."""
    larger = group.proposals.count() + 1
    return None if why_nothing_is_left(group, max_trials=larger) else larger
