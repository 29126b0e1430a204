"""The reconciler's loop around the decision function, with a backend and a clock that a test moves by hand."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from polyaxon.lifecycle import diagnosis
from polyaxon.lifecycle.decide import decide
from polyaxon.lifecycle.state import Action, Admission, JobReport, JobState, Observation, State
from polyaxon.lifecycle.statuses import Condition, DesiredState, Reason, Status
from polyaxon.spawners.plan import Duty
from polyaxon.spec.workload import Termination

DATA_PARALLEL = {"master-0": Duty.LEADER, "worker-0": Duty.WORKER, "worker-1": Duty.WORKER}
WITH_SERVER = {"master-0": Duty.LEADER, "worker-0": Duty.WORKER, "ps-0": Duty.SERVICE}
LOST_CONNECTION = "RuntimeError: Connection closed by peer [10.0.0.7]:4242"


class Simulation:
    def __init__(self, duties=DATA_PARALLEL, roles=None, **rules):
        """`roles` gives a role's `restart` and `completion`."""
        jobs = tuple(JobState(name, duty, **(roles or {}).get(name[:-2], {})) for name, duty in duties.items())
        self.state = State(Condition(Status.CREATED, Reason.SUBMITTED, "submitted"), 1, jobs)
        self.rules, self.desired_state = Termination(**rules), DesiredState.RUN
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.last_output = self.again_at = self.admission = None
        self.has_room = True
        self.pods, self.signalled = {}, set()
        self.creations, self.attempt_of_pods = Counter(), None
        self.history = [self.state]

    def reconcile(self, steps=100):
        """With few `steps` the worker dies early: after a write, and before the action that follows it."""
        for left in reversed(range(steps)):
            before = self.state
            if before.is_queued and self.has_room and not self.admission:
                self.admission = Admission(placement_timeout=30)
            observed = Observation(
                self.now, self.desired_state, self.rules, dict(self.pods), self.last_output, self.admission
            )
            step = decide(before, observed)
            self._store(step.state)
            self.again_at = step.again_at
            if not left:
                assert steps < 100, "the decision function never settles"
            elif step.action is Action.START:
                self._create(step.jobs)
            elif step.action is Action.REMOVE:
                self.pods, self.signalled = {}, set()
                self._store(self.state.with_progress(on_backend=False))
            elif step.action is Action.KEEP:
                self.pods = {name: pod for name, pod in self.pods.items() if name in step.jobs}
                break
            elif step.action is Action.TERMINATE:
                self.signalled |= set(step.jobs)
                break
            elif self.state == before and observed.admission == self.admission:
                break
        return self

    def start(self):
        self.reconcile()
        for name in self.live_pods():
            self.run(name)
        return self.reconcile()

    def run(self, name):
        self.pods[name] = JobReport(Status.RUNNING, Reason.STARTED, "running", node="node-1", started_at=self.now)

    def hold_up(self, name, reason, message="held up"):
        self.pods[name] = replace(self.pods[name], reason=reason, message=message)

    def exit(self, name, code=0, last_line=""):
        self.now += timedelta(milliseconds=1)
        ended = JobReport(exit_code=code, started_at=self.pods[name].started_at or self.now, finished_at=self.now)
        self.pods[name] = diagnosis.explain_exit(name, ended, [(self.now, last_line)])

    def save_outputs(self, name, code=0):
        self.pods[name] = replace(self.pods[name], reason=Reason.SAVING_OUTPUTS, exit_code=code)

    def disrupt(self, name, reason):
        changes = {"status": Status.FAILED, "reason": reason, "message": f"{name} was {reason}"}
        self.pods[name] = replace(self.pods[name], finished_at=self.now, **changes)

    def preempt(self):
        self.admission = self.admission and replace(self.admission, preempted_by=9)

    def obey_signals(self):
        for name in self.signalled & set(self.live_pods()):
            self.pods[name] = replace(self.pods[name], status=Status.STOPPED, exit_code=143, finished_at=self.now)
        return self

    def tear_down(self):
        return self.reconcile().obey_signals().reconcile()

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)
        return self.reconcile()

    def live_pods(self):
        return sorted(name for name, pod in self.pods.items() if not pod.status.is_final)

    @property
    def shown(self):
        return self.state.condition.status, self.state.condition.reason

    @property
    def jobs(self):
        return {job.name: (job.status, job.report.reason) for job in self.state.jobs}

    def _create(self, names):
        assert not self.pods or self.attempt_of_pods == self.state.attempt, "two attempts at once"
        self.attempt_of_pods = self.state.attempt
        for name in names:
            self.creations[self.state.attempt, name] += 1
            self.pods[name] = JobReport(Status.STARTING, Reason.LAUNCHING, "starting")
        self._store(self.state.launched(names))

    def _store(self, state):
        if not state.is_queued or state.attempt != self.state.attempt:
            self.admission = None
        for name, _ in state.progress.replica_restarts.items() - self.state.progress.replica_restarts.items():
            del self.pods[name]
        self.state = state
        self.history.append(state)
