from functools import reduce

import pytest

from polyaxon.lifecycle.triggers import StepStatus, Tally, is_ready, outcome_of_items, why_skipped
from polyaxon.spec.operation import Trigger


def tally(ends, total=2, awaited=0):
    named = zip("abc", map(StepStatus, ends.split()), strict=False)
    return reduce(lambda found, end: found.after(*end), named, Tally(total=total, awaited=awaited))


@pytest.mark.parametrize(
    ("ends", "running"),
    [
        ("succeeded succeeded", "all_succeeded all_done one_succeeded one_done"),
        ("succeeded failed", "all_done one_succeeded one_failed one_done"),
        ("failed failed", "all_failed all_done one_failed one_done"),
        ("succeeded skipped", "all_done one_succeeded one_done"),
        ("failed skipped", "all_done one_failed one_done"),
        ("stopped skipped", "all_done one_done"),
        ("skipped skipped", "all_done"),
    ],
)
def test_once_all_needs_have_ended_each_trigger_runs_or_skips(ends, running):
    assert all(is_ready(trigger, tally(ends)) for trigger in Trigger)
    assert [trigger for trigger in Trigger if not why_skipped(trigger, tally(ends))] == running.split()


@pytest.mark.parametrize(
    ("end", "ready"), [("succeeded", "one_succeeded one_done"), ("failed", "one_failed one_done"), ("skipped", "")]
)
def test_before_that_only_a_trigger_of_one_starts_and_nothing_is_skipped(end, ready):
    assert [trigger for trigger in Trigger if is_ready(trigger, tally(end))] == ready.split()


def test_a_step_waits_for_those_that_it_refers_to():
    first = tally("succeeded", total=3, awaited=1)

    assert not is_ready(Trigger.ONE_DONE, first)
    assert is_ready(Trigger.ONE_DONE, first.after("b", StepStatus.FAILED, is_referred_to=True))


def test_a_skip_names_the_first_step_that_caused_it():
    assert why_skipped(Trigger.ALL_SUCCEEDED, tally("succeeded skipped failed", 3)) == "b was skipped"
    assert why_skipped(Trigger.ALL_FAILED, tally("failed succeeded")) == "its trigger is all_failed, and b succeeded"


@pytest.mark.parametrize(
    ("ends", "status"),
    [
        ("succeeded stopped failed", "failed"),
        ("succeeded stopped", "stopped"),
        ("skipped succeeded", "succeeded"),
        ("skipped", "skipped"),
        ("", "succeeded"),
    ],
)
def test_a_step_that_fans_out_ends_as_its_worst_item(ends, status):
    assert outcome_of_items(tally(ends, len(ends.split())))[0] == status
