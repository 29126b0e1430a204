"""Resumes an experiment, and refuses a group that would make no trial."""

from dataclasses import replace

from polyaxon.lifecycle.sweep import trials_failure
from polyaxon.search import seeds
from polyaxon.server.accounts.models import User
from polyaxon.server.core.errors import Conflict
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.submission import reruns
from polyaxon.server.experiments.submission.reruns import NONE, Variables
from polyaxon.server.projects.access import require
from polyaxon.server.projects.models import Role
from polyaxon.server.sweeps.findings import unused_axis
from polyaxon.server.sweeps.state import load_state
from polyaxon.spec.search import NO_LIMIT


def resume(
    origin: Experiment, user: User, *, env: Variables = NONE, submitter_env: Variables = NONE, **overrides: int
) -> Experiment:
    """Runs it again with the same outputs. A sweep may be given another concurrency or max_trials."""
    if origin.traits.has_trials and origin.is_final:
        require(user, origin.project, Role.MEMBER, "Starting a run")
        if why := why_nothing_is_left(origin, **overrides):
            can_grow = _least_larger_budget(origin)
            way_on = f"resume {origin.pk} --max-trials {can_grow}` or more makes further trials"
            if not can_grow:
                way_on = f"restart {origin.pk}` runs it again from nothing"
            raise Conflict(f"The group {origin.pk} has nothing left to try: {why}. `polyaxon {way_on}.")
    return reruns.resume(origin, user, env=env, submitter_env=submitter_env, **overrides)


def why_nothing_is_left(group: Experiment, **overrides: int) -> str | None:
    """Says why resuming an ended group would make no trial. None if it would make one."""
    state = load_state(group)
    state = replace(state, overrides={**state.overrides, **overrides})
    if unused := unused_axis(state, group):  # it would run the same code
        return unused.message
    if any(row.is_run_again_after(group.status) for row in state.rows):
        return None
    if failure := trials_failure(state, is_over=False):
        return failure.message
    if (made := len(state.rows)) >= (state.budget or NO_LIMIT):
        return f"it has made all {made} of its trials" if made > 1 else "it has made its one trial"
    if state.search.halving and not state.propose(seed=0):  # it may end below its budget
        return "no trial is left to promote"
    return None


def _least_larger_budget(group: Experiment) -> int | None:
    """Returns the least max_trials with which an ended sweep makes another trial, or None if no budget helps."""
    assert group.operation.search
    size = seeds.count(group.operation.search)
    larger = (group.proposals.count() // size + 1) * size
    return None if why_nothing_is_left(group, max_trials=larger) else larger
