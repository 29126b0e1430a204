"""Time in which a machine is asleep, off or silent is no running time."""

from dataclasses import replace
from datetime import timedelta

import pytest

from polyaxon.lifecycle import pauses, restarts
from polyaxon.lifecycle.statuses import DesiredState, Reason, Status
from tests.lifecycle.simulation import Simulation

NIGHT = 8 * 3600


def sleep(gang, seconds):
    asleep = gang.now.timestamp()
    for name, pod in gang.pods.items():
        gang.pods[name] = replace(pod, pauses=[(asleep, asleep + seconds)])
    return gang.wait(seconds)


def ran_for(gang):
    seconds, since = restarts.running_time(gang.state, gang.now)
    return pytest.approx(seconds + (gang.now.timestamp() - since if since else 0), abs=0.01)


def test_pauses_that_overlap_count_once_and_only_within_the_span():
    assert pauses.awake(10, 100, [(90, 120), (0, 20), (40, 60), (50, 70), (200, 300)]) == [(20, 40), (70, 90)]


@pytest.mark.parametrize(
    ("limit", "reason"), [("timeout", Reason.DEADLINE_EXCEEDED), ("stall_timeout", Reason.STALLED)]
)
def test_a_limit_stands_still_in_each_sleep_and_then_goes_on(limit, reason):
    gang = Simulation(**{limit: 600}).start().wait(100)

    sleep(sleep(gang, NIGHT).wait(200), NIGHT)  # the second report has forgotten the first sleep

    assert gang.again_at == gang.now + timedelta(seconds=300)
    assert ran_for(gang) == 300
    assert gang.wait(299).shown == (Status.RUNNING, Reason.STARTED)
    assert gang.wait(1).tear_down().shown == (Status.FAILED, reason)
    assert ran_for(gang) == 600


def test_workers_keep_their_time_to_drain_over_a_sleep():
    gang = Simulation(drain_timeout=60).start()
    gang.exit("master-0")

    assert sleep(gang.reconcile(), NIGHT).wait(59).shown == (Status.RUNNING, Reason.DRAINING)
    assert gang.wait(2).tear_down().shown[0] is Status.SUCCEEDED


def test_neither_a_night_switched_off_nor_a_suspension_spends_the_timeout():
    gang = Simulation(timeout=600).start().wait(100)
    for name in gang.live_pods():
        gang.disrupt(name, Reason.NODE_LOST)
    gang.wait(NIGHT).wait(1).start().wait(200)
    gang.desired_state = DesiredState.SUSPEND
    assert gang.tear_down().wait(NIGHT).shown[0] == Status.SUSPENDED
    assert ran_for(gang) == 300

    gang.desired_state = DesiredState.RUN
    gang.start()

    assert (gang.state.attempt, gang.again_at) == (3, gang.now + timedelta(seconds=300))


def test_a_gang_that_is_first_seen_after_its_end_has_its_own_running_time():
    gang = Simulation().reconcile()
    for name in gang.live_pods():
        gang.run(name)
    gang.now += timedelta(seconds=50)
    for name in gang.live_pods():
        gang.exit(name)

    assert gang.wait(NIGHT).shown[0] == Status.SUCCEEDED
    assert ran_for(gang) == 50
