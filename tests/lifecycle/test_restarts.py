import pytest

from polyaxon.lifecycle.statuses import DesiredState, Reason
from polyaxon.spec.workload import Restart
from tests.lifecycle.simulation import WITH_SERVER, Simulation


def gang_with(restart, **rules):
    return Simulation(roles={role: {"restart": restart} for role in ("master", "worker")}, **rules).start()


@pytest.mark.parametrize(
    ("restart", "codes"),
    [
        (Restart.NEVER, []),
        (Restart.ON_FAILURE, [1, 127, 128, 137]),
        (Restart.ON_SIGNAL, [128, 137]),
        (Restart.ALWAYS, [0, 1, 127, 128, 137]),
    ],
)
@pytest.mark.parametrize("code", [0, 1, 127, 128, 137])
def test_each_policy_restarts_after_its_own_exit_codes(restart, codes, code):
    gang = gang_with(restart)
    gang.exit("worker-0", code)
    gang.reconcile().wait(1)

    assert gang.creations == {(1, "master-0"): 1, (1, "worker-0"): 1 + (code in codes), (1, "worker-1"): 1}
    assert gang.shown[0] == ("stopping" if code and code not in codes else "running")


def test_each_restart_waits_twice_as_long_and_says_why():
    gang = gang_with(Restart.ON_FAILURE)
    for count, delay in enumerate([1, 2, 4], start=1):
        gang.exit("worker-0", 3)
        assert gang.reconcile().state.condition.message == (
            f"starting worker-0 again in {delay} s (its restart {count}): worker-0 exited with code 3"
        )
        assert gang.wait(delay - 0.5).creations[1, "worker-0"] == count
        assert gang.wait(0.5).creations[1, "worker-0"] == count + 1
        assert gang.start().shown == ("running", "started")


def test_the_budget_is_shared_by_the_replicas():
    gang = gang_with(Restart.ON_FAILURE, max_replica_restarts=2)
    for name in ("worker-0", "worker-1"):
        gang.exit(name, 3)
        gang.reconcile().wait(1).start()
    gang.exit("worker-0", 4)

    assert gang.tear_down().shown == ("failed", "error")
    assert gang.state.condition.message == "backoffLimit is reached: after 1 restart, worker-0 exited with code 4"


@pytest.mark.parametrize("name", ["master-0", "worker-0"])
def test_a_replica_that_always_restarts_fails_the_gang_once_the_budget_is_spent(name):
    gang = gang_with(Restart.ALWAYS, max_replica_restarts=0)
    gang.exit(name)

    assert gang.tear_down().shown == ("failed", "error")
    assert gang.state.condition.message == f"backoffLimit is reached: {name} succeeded"


def test_a_spent_budget_does_not_undo_the_success_of_another_replica():
    gang = Simulation(roles={"worker": {"restart": Restart.ALWAYS}}, max_replica_restarts=0).start()
    for name in gang.live_pods():
        gang.exit(name)

    assert gang.reconcile().shown == ("succeeded", "completed")


def test_a_worker_that_dies_between_storing_and_starting_starts_the_replica_once():
    gang = gang_with(Restart.ON_FAILURE)
    gang.exit("worker-0", 3)
    gang.now = gang.reconcile().again_at
    assert gang.reconcile(steps=1).creations[1, "worker-0"] == 1

    assert gang.reconcile().creations[1, "worker-0"] == 2
    assert gang.state.progress.replica_restarts == {"worker-0": 1}


def test_nothing_is_restarted_once_the_success_is_decided():
    gang = gang_with(Restart.ON_FAILURE)
    gang.exit("worker-0", 3)
    gang.reconcile().exit("master-0")
    gang.wait(5).exit("worker-1")

    assert gang.reconcile().shown == ("succeeded", "completed")
    assert gang.creations[1, "worker-0"] == 1


def test_a_stop_does_not_wait_for_a_back_off():
    gang = gang_with(Restart.ON_FAILURE)
    gang.exit("worker-0", 3)
    gang.reconcile().desired_state = DesiredState.STOP

    assert gang.tear_down().shown == ("stopped", "stop_requested")


def test_an_eviction_restarts_the_gang_with_a_fresh_count():
    gang = gang_with(Restart.ON_FAILURE)
    gang.exit("worker-0", 3)
    gang.reconcile().wait(1).start().disrupt("worker-1", Reason.EVICTED)
    gang.tear_down().wait(1).start()

    assert (gang.state.attempt, gang.state.progress.replica_restarts) == (2, {})
    gang.exit("worker-0", 3)
    assert gang.reconcile().shown == ("running", "restarting")


def test_the_deadline_counts_the_start_and_begins_anew_after_a_suspension():
    gang = Simulation(deadline=60).reconcile().wait(50)
    gang.desired_state = DesiredState.SUSPEND
    gang.tear_down().desired_state = DesiredState.RUN

    assert gang.wait(100).wait(59).shown == ("starting", "launching")
    assert gang.wait(1).tear_down().shown == ("failed", "deadline_exceeded")


def test_the_deadline_says_what_held_the_gang_up():
    gang = Simulation(deadline=60).reconcile()
    gang.hold_up("worker-0", Reason.IMAGE_PULL, "no image")

    assert gang.wait(60).tear_down().state.condition.message.endswith("(activeDeadlineSeconds): no image")


@pytest.mark.parametrize(("keeps_stopped", "kept"), [(True, set(WITH_SERVER)), (False, {"master-0", "worker-0"})])
def test_the_ttl_may_keep_only_the_pods_that_ended_by_themselves(keeps_stopped, kept):
    gang = Simulation(WITH_SERVER, ttl=60, keeps_stopped=keeps_stopped).start()
    gang.exit("master-0")
    gang.exit("worker-0")

    assert set(gang.tear_down().pods) == kept
    assert gang.wait(60).pods == {}
    assert gang.shown == ("succeeded", "completed")
