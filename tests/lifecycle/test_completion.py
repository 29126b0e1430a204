import pytest

from polyaxon.lifecycle.statuses import Reason
from polyaxon.spawners.plan import Duty
from polyaxon.spec.workload import Completion
from tests.lifecycle.simulation import DATA_PARALLEL, Simulation

TWO_ROLES = dict.fromkeys(["ps-0", "worker-0", "worker-1", "worker-2"], Duty.SERVICE)
OFF = {"min_failed": None, "min_succeeded": None}


def gang_with(**worker):
    roles = {"worker": {"completion": Completion(**worker)}, "ps": {"completion": Completion(**OFF)}}
    return Simulation(TWO_ROLES, roles, forgives_stragglers=True).start()


def test_enough_successes_of_a_role_end_it_and_abandon_the_rest():
    gang = gang_with(min_succeeded=2)
    gang.exit("worker-2")
    assert gang.reconcile().shown == ("running", "started")
    assert gang.signalled == set()
    gang.exit("worker-0")

    assert gang.tear_down().state.condition.message == "worker-2 and worker-0 succeeded"
    assert gang.jobs["worker-1"] == gang.jobs["ps-0"] == ("stopped", "no_longer_needed")


def test_a_role_bears_fewer_failures_than_its_threshold():
    gang = gang_with(min_failed=2)
    gang.exit("ps-0", 1)
    gang.exit("worker-1", 3)
    assert gang.reconcile().shown == ("running", "started")
    gang.exit("worker-0", 4)

    assert gang.tear_down().shown == ("failed", "error")
    assert gang.state.condition.message == "2 replicas of worker failed; first, worker-1 exited with code 3"


def test_if_no_threshold_is_met_it_succeeds_once_all_have_ended_and_names_those_that_failed():
    gang = gang_with(**OFF)
    for name in TWO_ROLES:
        assert gang.reconcile().shown == ("running", "started")
        gang.exit(name, int(name == "worker-1"))

    assert gang.reconcile().shown == ("succeeded", "completed")
    assert gang.state.condition.message == "every replica has ended, though worker-1 failed"


def test_the_last_to_end_can_still_fail_it():
    gang = gang_with(min_failed=1)
    for name in TWO_ROLES:
        gang.exit(name, int(name == "worker-2"))

    assert gang.reconcile().state.condition.culprit == "worker-2"


def test_a_lost_node_is_no_failure_to_bear():
    gang = gang_with(**OFF)
    gang.disrupt("worker-0", Reason.NODE_LOST)

    assert gang.tear_down().shown == ("queued", "restarting")


@pytest.mark.parametrize(
    ("order", "status"), [(["master-0", "worker-0"], "succeeded"), (["worker-0", "master-0"], "failed")]
)
def test_a_straggler_is_forgiven_only_if_it_failed_after_the_success(order, status):
    gang = Simulation(DATA_PARALLEL, forgives_stragglers=True).start()
    gang.exit("worker-1")
    for name in order:
        gang.exit(name, int(name == "worker-0"))

    assert gang.tear_down().shown[0] == status


def test_a_straggler_does_not_overtake_a_success_that_is_being_saved():
    gang = Simulation({"master-0": Duty.LEADER, "worker-0": Duty.WORKER}, forgives_stragglers=True).start()
    gang.exit("master-0")
    success = gang.pods["master-0"]
    gang.run("master-0")
    gang.save_outputs("master-0")
    gang.exit("worker-0", 1)
    assert gang.reconcile().shown == ("running", "saving_outputs")
    gang.pods["master-0"] = success

    assert gang.reconcile().state.condition.message == "master-0 succeeded, though worker-0 failed"


def test_with_no_threshold_and_no_failure_it_says_who_succeeded():
    gang = Simulation({"trial-0": Duty.SERVICE}).start()
    gang.exit("trial-0")

    assert gang.reconcile().state.condition.message == "trial-0 succeeded"
