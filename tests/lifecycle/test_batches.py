from collections import Counter
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from polyaxon.lifecycle.state import JobReport, JobState, Progress
from polyaxon.lifecycle.statuses import DesiredState, Reason, Status
from polyaxon.spawners.registry import make_plan
from tests.lifecycle.simulation import LOST_CONNECTION, Simulation
from tests.support.batches import indexed, job, job_spec, jobset, on_disruption, on_exit, reading, replicated

PROGRESS = TypeAdapter(Progress)


class Batches(Simulation):
    """The run of a manifest. Its progress goes through JSON at every write, as through a restart of the server."""

    def __init__(self, document):
        super().__init__()
        plan = make_plan(reading(document).spec)
        jobs = (JobState(one.name, plan.duty(one), batch=plan.spec.role(one.role).batch) for one in plan.replicas)
        self.state, self.rules = replace(self.state, jobs=tuple(jobs)), plan.spec.termination
        self.started = []

    def start(self):
        self.reconcile()
        for name in self.live_pods():
            if self.pods[name].status is Status.STARTING:
                self.run(name)
        return self.reconcile()

    def end(self, name, code=0, last_line=""):
        self.exit(name, code, last_line)
        return self.start()

    def go_on(self, seconds=20):
        return self.tear_down().wait(seconds).start()

    @property
    def running(self):
        return {name: self.state.progress.turns.get(name) for name in self.live_pods()}

    @property
    def message(self):
        return self.state.condition.message

    def _create(self, names):
        self.started += [self.state.progress.turns[name] for name in names]
        super()._create(names)

    def _store(self, state):
        super()._store(replace(state, progress=PROGRESS.validate_json(PROGRESS.dump_json(state.progress))))


def test_a_replica_runs_one_completion_after_another_in_one_attempt():
    run = Batches(indexed(5, 2)).start()

    assert run.end("worker-1").running == {"worker-0": 0, "worker-1": 2}
    assert run.message == "running worker-0 and worker-1; 1 of 5 completions have succeeded"
    for name in ("worker-0", "worker-1", "worker-1", "worker-0"):
        assert run.state.condition.status is Status.RUNNING
        run.end(name)

    assert (run.shown[0], run.message, run.state.attempt) == (Status.SUCCEEDED, "5 of 5 completions succeeded", 1)
    assert run.started == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("policy", "tries"), [("Never", 7), ("OnFailure", 6)])
def test_the_default_limit_allows_as_many_tries_as_in_kubernetes(policy, tries):
    run = Batches(job(pod={"restartPolicy": policy})).start()

    while run.live_pods():
        run.end("worker-0", 1).wait(300).start()

    assert run.started == [0] * tries
    assert run.shown == (Status.FAILED, Reason.ERROR)
    assert run.message.startswith(f"backoffLimit is reached at failure {tries}: worker-0 exited with code 1")


@pytest.mark.parametrize(("policy", "status"), [("Never", Status.FAILED), ("OnFailure", Status.SUCCEEDED)])
def test_only_restarts_in_place_are_forgotten_with_their_completion(policy, status):
    run = Batches(job(pod={"restartPolicy": policy}, completions=3, backoffLimit=2)).start()

    while run.live_pods():
        if run.end("worker-0", 1).wait(5).start().live_pods():
            run.end("worker-0")

    assert run.shown[0] is status


@pytest.mark.parametrize(
    ("code", "keys", "tries"),
    [
        (4, {}, 3),
        (None, {}, 1),
        (4, {"podFailurePolicy": on_exit("FailJob", 4)}, 1),
        (4, {"podFailurePolicy": on_exit("FailJob", 4, containerName="main")}, 3),
    ],
)
def test_a_pod_that_could_not_start_is_tried_again_if_an_init_container_failed(code, keys, tries):
    run = Batches(job(backoffLimit=2, **keys)).reconcile()

    while run.live_pods():
        run.pods["worker-0"] = JobReport(Status.FAILED, Reason.CONFIG_ERROR, "no data", code, finished_at=run.now)
        run.reconcile().wait(20).reconcile()

    assert (len(run.started), run.shown) == (tries, (Status.FAILED, Reason.CONFIG_ERROR))


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(("reason", "lives"), [(Reason.STARTED, True), (Reason.IMAGE_PULL, False)])
def test_the_time_in_an_init_container_does_not_count_against_the_start_timeout(is_first, reason, lives):
    run = Batches(job(completions=2)).reconcile()
    if not is_first:
        run.start().exit("worker-0")
        run.reconcile()

    run.hold_up("worker-0", reason)

    assert run.reconcile().wait(7200).tear_down().shown[0].is_final != lives


def test_a_failed_index_lets_the_others_finish_and_then_fails_the_job():
    run = Batches(indexed(3, 1, backoffLimitPerIndex=1)).start()

    run.end("worker-0", 1).wait(5).start().end("worker-0", 1, "bad shard").end("worker-0").end("worker-0")

    assert run.started == [0, 0, 1, 2]
    assert run.shown[0] is Status.FAILED
    assert run.message.startswith("index 0 of worker failed (for good); last, worker-0 exited with code 1")


def test_too_many_failed_indexes_end_it_at_once():
    run = Batches(indexed(9, 1, backoffLimitPerIndex=5, maxFailedIndexes=1, podFailurePolicy=on_exit("FailIndex", 3)))

    run.start().end("worker-0", 3).end("worker-0", 3)

    assert (run.started, run.shown[0]) == ([0, 1], Status.FAILED)
    assert "indexes 0-1 of worker failed (over maxFailedIndexes)" in run.message


def test_a_rule_fails_the_job_within_its_limit_or_ignores_a_failure_beyond_it():
    fatal = Batches(job(podFailurePolicy=on_exit("FailJob", 42))).start().end("worker-0", 42)
    ignored = Batches(job(backoffLimit=0, podFailurePolicy=on_exit("Ignore", 1, operator="NotIn"))).start()

    assert fatal.message.startswith("a rule of podFailurePolicy fails worker: worker-0 exited with code 42")
    assert ignored.end("worker-0", 9).wait(5).start().running == {"worker-0": 0}
    assert ignored.end("worker-0", 1).shown[0] is Status.FAILED


def test_a_success_rule_stops_the_rest():
    run = Batches(indexed(5, 2, successPolicy={"rules": [{"succeededIndexes": "0"}]})).start()

    run.end("worker-1").end("worker-0").tear_down()

    assert (run.shown[0], run.started) == (Status.SUCCEEDED, [0, 1, 2])
    assert run.jobs["worker-1"] == (Status.STOPPED, Reason.NO_LONGER_NEEDED)


@pytest.mark.parametrize("document", ["job", "jobset"])
@pytest.mark.parametrize(("seconds_later", "status"), [(-1, Status.FAILED), (1, Status.SUCCEEDED)])
def test_a_failure_that_is_reported_late_counts_if_it_came_before_the_success(document, seconds_later, status):
    alone = indexed(2, 2, backoffLimit=0, successPolicy={"rules": [{"succeededCount": 1}]})
    both = jobset(replicated("a"), replicated("b"), successPolicy={"operator": "Any"})
    run = Batches(alone if document == "job" else both).start()
    first, second = run.live_pods()

    run.end(first).exit(second, 1)
    ended = run.pods[second]
    run.pods[second] = replace(ended, finished_at=ended.finished_at + timedelta(seconds=seconds_later))

    assert run.tear_down().shown[0] is status


def test_a_work_queue_replaces_no_pod_after_one_has_succeeded():
    run = Batches(job(parallelism=3)).start()

    run.end("worker-0", 1).wait(5).start().end("worker-1").end("worker-0", 1).wait(60).start()
    assert run.running == {"worker-2": 2}
    run.end("worker-2")

    assert (run.shown[0], run.message) == (Status.SUCCEEDED, "2 of 3 completions succeeded, though 1 failed")


def test_what_has_finished_is_not_run_again_after_a_suspension():
    run = Batches(indexed(3, 2)).start().end("worker-0")
    run.save_outputs("worker-1")
    run.desired_state = DesiredState.SUSPEND
    run.reconcile().exit("worker-1")
    assert run.tear_down().shown[0] is Status.SUSPENDED

    run.desired_state = DesiredState.RUN

    assert run.start().running == {"worker-0": 2}
    assert run.end("worker-0").shown[0] is Status.SUCCEEDED


def test_a_disruption_spends_no_limit_and_is_not_blamed_on_the_peers_that_it_took_down():
    run = Batches(indexed(3, 3, backoffLimit=0)).start().end("worker-0")

    run.end("worker-1", 1, LOST_CONNECTION).disrupt("worker-2", Reason.EVICTED)

    assert run.go_on().running == {"worker-1": 1, "worker-2": 2}
    assert run.state.attempt == 2


@pytest.mark.parametrize(("action", "attempts"), [("FailJob", 1), ("Count", 2)])
def test_a_rule_makes_disruptions_count(action, attempts):
    run = Batches(job(backoffLimit=1, podFailurePolicy=on_disruption(action))).start()

    while run.live_pods():
        run.disrupt("worker-0", Reason.PREEMPTED)
        run.go_on()

    assert (run.shown, run.state.attempt) == ((Status.FAILED, Reason.PREEMPTED), attempts)


def test_the_failure_within_the_limit_is_blamed_if_the_next_only_lost_its_peer():
    run = Batches(indexed(2, 2, backoffLimit=1)).start()

    run.exit("worker-1", 1, "ValueError: bad")
    run.end("worker-0", 1, LOST_CONNECTION)

    assert (run.shown[0], run.state.condition.culprit) == (Status.FAILED, "worker-1")


def test_a_role_waits_for_another_as_long_as_that_takes_and_says_so():
    jobs = replicated("data"), replicated("head", after={"data": "Complete"}), replicated("w", after={"head": "Ready"})
    run = Batches(jobset(*jobs)).start().wait(10 * 3600)

    assert run.shown == (Status.RUNNING, Reason.WAITING_FOR_ROLE)
    assert run.message == "running data-0; head waits for data to complete; w waits for head to be ready"
    run.exit("data-0")
    run.reconcile().run("head-0")
    run.pods["head-0"] = replace(run.pods["head-0"], is_ready=False)
    assert run.reconcile().live_pods() == ["head-0"]
    run.run("head-0")
    assert run.start().live_pods() == ["head-0", "w-0"]


def test_a_later_role_has_its_own_start_timeout():
    run = Batches(jobset(replicated("a"), replicated("b", after={"a": "Complete"}))).start().wait(3600)
    run.exit("a-0")
    run.reconcile().hold_up("b-0", Reason.IMAGE_PULL)

    assert run.wait(14 * 60).shown == (Status.RUNNING, Reason.IMAGE_PULL)
    assert run.wait(61).tear_down().shown == (Status.FAILED, Reason.IMAGE_PULL)


def test_a_jobs_own_deadline_counts_from_its_own_start():
    limited = replicated("b", job_spec(activeDeadlineSeconds=60), after={"a": "Complete"})
    run = Batches(jobset(replicated("a"), limited)).start().wait(3600).end("a-0")

    assert run.wait(59).shown[0] is Status.RUNNING
    assert run.wait(2).tear_down().shown == (Status.FAILED, Reason.DEADLINE_EXCEEDED)


def test_only_the_targets_success_counts():
    run = Batches(jobset(replicated("leader"), replicated("w"), successPolicy={"targetReplicatedJobs": ["w"]})).start()

    assert run.end("leader-0").shown[0] is Status.RUNNING
    assert run.end("w-0").message == "w succeeded"


def test_a_restart_of_the_set_runs_even_the_finished_jobs_again_up_to_its_limit():
    run = Batches(jobset(replicated("a"), replicated("b"), failurePolicy={"maxRestarts": 1})).start()

    assert run.end("a-0").end("b-0", 1).go_on().live_pods() == ["a-0", "b-0"]
    assert run.end("b-0", 1).go_on().shown[0] is Status.FAILED


def test_the_first_rule_that_matches_decides():
    rules = [{"action": "FailJobSet", "targetReplicatedJobs": ["a"]}, {"action": "RestartJobSetAndIgnoreMaxRestarts"}]
    run = Batches(jobset(replicated("a"), replicated("b"), failurePolicy={"rules": rules})).start()

    assert run.end("b-0", 1).go_on().end("b-0", 1).go_on().state.attempt == 3
    assert run.end("a-0", 1).go_on().shown[0] is Status.FAILED


def test_one_job_starts_afresh_while_the_others_run_on():
    pairs = replicated("w", job_spec(completions=2, parallelism=2, backoffLimit=0), replicas=2)
    run = Batches(jobset(pairs, failurePolicy={"maxRestarts": 1, "rules": [{"action": "RestartJob"}]})).start()

    run.end("w-2", 1)
    assert run.signalled == {"w-3"}
    assert run.message.startswith("starting job 1 of w again (restart 1 of 1)")
    run.obey_signals().signalled.clear()

    assert run.wait(5).wait(5).start().running == {"w-0": 0, "w-1": 1, "w-2": 0, "w-3": 1}
    assert run.creations == {(1, "w-0"): 1, (1, "w-1"): 1, (1, "w-2"): 2, (1, "w-3"): 2}
    assert run.end("w-0", 1).tear_down().shown[0] is Status.FAILED


@settings(max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["end", "fail", "evict", "suspend"]), st.integers(0, 2), st.integers(1, 4))))
def test_each_completion_succeeds_once_whatever_happens_and_wherever_the_worker_dies(events):
    run, done = Batches(indexed(6, 3, backoffLimit=1000, podFailurePolicy=on_disruption("Ignore"))).start(), Counter()

    for event, choice, steps in [*events[:12], *[("end", 0, 1)] * 6]:
        if not (live := run.live_pods()):
            break
        name = live[choice % len(live)]
        done.update([run.running[name]] * (event == "end"))
        if event == "suspend":
            run.desired_state = DesiredState.SUSPEND
        elif event == "evict":
            run.disrupt(name, Reason.EVICTED)
        else:
            run.exit(name, int(event == "fail"))
        run.reconcile(steps).tear_down().desired_state = DesiredState.RUN
        run.wait(300).start()

    assert run.shown[0] is Status.SUCCEEDED
    assert done == dict.fromkeys(range(6), 1)
