"""Whatever happens in whatever order, and wherever a worker dies, an experiment never sticks, leaks or lies."""

from itertools import pairwise

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from polyaxon.lifecycle.statuses import DISRUPTIONS, DesiredState, Reason, Status
from polyaxon.spawners.plan import Duty
from tests.lifecycle.simulation import DATA_PARALLEL, LOST_CONNECTION, WITH_SERVER, Simulation

some_pod_lives = precondition(lambda self: self.gang.live_pods())
picks = st.integers(0, 2)


class Lifecycle(RuleBasedStateMachine):
    @initialize(
        duties=st.sampled_from([DATA_PARALLEL, WITH_SERVER, {"master-0": Duty.LEADER}]),
        max_restarts=st.integers(0, 2),
        max_disruptions=st.integers(0, 2),
        timeout=st.sampled_from([None, 500]),
        stall_timeout=st.sampled_from([None, 200]),
        ttl=st.sampled_from([0, 100]),
        started=st.booleans(),
    )
    def submit(self, duties, started, **rules):
        self.gang = Simulation(duties, **rules)
        if started:
            self.gang.start()

    @rule(steps=st.sampled_from([1, 2, 3, 100, 100]))
    def reconcile(self, steps):
        self.gang.reconcile(steps)

    @rule(seconds=st.sampled_from([1, 20, 1000]))
    def time_passes(self, seconds):
        self.gang.wait(seconds)

    @rule(
        desired_state=st.sampled_from(
            [DesiredState.RUN, DesiredState.RUN, DesiredState.SUSPEND, DesiredState.STOP, DesiredState.DELETE]
        )
    )
    def the_user_asks(self, desired_state):
        if self.gang.desired_state in (DesiredState.RUN, DesiredState.SUSPEND):
            self.gang.desired_state = desired_state

    @some_pod_lives
    @rule()
    def the_pods_start(self):
        for name in self.gang.live_pods():
            self.gang.run(name)

    @some_pod_lives
    @rule(pick=picks, ending=st.sampled_from([(0, ""), (0, ""), (1, "ValueError"), (1, LOST_CONNECTION), (139, "")]))
    def a_pod_exits(self, pick, ending):
        self.gang.exit(self._pod(pick), *ending)

    @some_pod_lives
    @rule(pick=picks, reason=st.sampled_from(sorted(DISRUPTIONS)))
    def a_pod_is_disrupted(self, pick, reason):
        self.gang.disrupt(self._pod(pick), reason)

    @some_pod_lives
    @rule(pick=picks)
    def a_pod_vanishes(self, pick):
        del self.gang.pods[self._pod(pick)]

    @some_pod_lives
    @rule(pick=picks, reason=st.sampled_from([Reason.IMAGE_PULL, Reason.UNSCHEDULABLE, Reason.GATED]))
    def a_pod_is_held_up(self, pick, reason):
        self.gang.hold_up(self._pod(pick), reason)

    @rule(has_room=st.booleans(), preempts=st.booleans())
    def admission_changes_its_mind(self, has_room, preempts):
        self.gang.has_room = has_room
        if preempts:
            self.gang.preempt()

    @rule()
    def signalled_pods_end(self):
        self.gang.obey_signals()

    @invariant()
    def no_replica_runs_twice_and_the_budgets_hold(self):
        progress, rules = self.gang.state.progress, self.gang.rules
        assert set(self.gang.creations.values()) <= {1}
        assert progress.restarts <= rules.max_restarts
        assert progress.disruptions <= rules.max_disruptions

    @invariant()
    def what_is_final_stays_final(self):
        for before, after in pairwise(self.gang.history):
            assert not before.condition.status.is_final or after.condition == before.condition
            if before.attempt == after.attempt:
                assert all(
                    b.status is a.status for b, a in zip(before.jobs, after.jobs, strict=True) if b.status.is_final
                )
            else:
                assert all(job.status.is_final for job in before.jobs)
        del self.gang.history[:-1]

    @invariant()
    def an_experiment_at_rest_holds_nothing(self):
        status = self.gang.state.condition.status
        if status.is_final or status in (Status.SUSPENDED, Status.QUEUED):
            assert not self.gang.live_pods()
            assert not self.gang.pods or (status.is_final and self.gang.rules.ttl)
        assert self.gang.state.progress.on_backend or not self.gang.pods
        assert self.gang.admission or not self.gang.live_pods()

    @invariant()
    def the_outcome_is_true(self):
        condition, jobs = self.gang.state.condition, self.gang.state.jobs
        assert condition.message
        if condition.status is Status.SUCCEEDED:
            assert all(job.status is Status.SUCCEEDED for job in jobs if job.duty is Duty.LEADER)
            assert not any(job.status is Status.FAILED for job in jobs if job.duty is Duty.WORKER)
        if condition.status is Status.STOPPED:
            assert self.gang.desired_state in (DesiredState.STOP, DesiredState.DELETE)
        if condition.status is Status.FAILED and condition.culprit:
            assert self.gang.jobs[condition.culprit] == (Status.FAILED, condition.reason)

    def teardown(self):
        """Left alone with pods that finish, every experiment ends and leaves nothing."""
        if not (gang := getattr(self, "gang", None)):
            return
        gang.desired_state = DesiredState.RUN if gang.desired_state is DesiredState.SUSPEND else gang.desired_state
        gang.has_room = True
        for _ in range(4):
            gang.tear_down().wait(10)
            for name in gang.live_pods():
                gang.exit(name)
        gang.reconcile().wait(gang.rules.ttl)
        assert gang.state.condition.status.is_final
        assert all(job.status.is_final for job in gang.state.jobs)
        assert not gang.pods

    def _pod(self, pick):
        return self.gang.live_pods()[pick % len(self.gang.live_pods())]


TestLifecycle = Lifecycle.TestCase
TestLifecycle.settings = settings(max_examples=300, stateful_step_count=30)
