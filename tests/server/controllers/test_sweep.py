"""A group's control loop. The tests end its trials themselves; test_real_sweeps.py runs real ones."""

import re
from collections import Counter

import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone

from polyaxon.lifecycle.statuses import FINAL_STATUSES, Condition, Reason, Status
from polyaxon.search import algorithms
from polyaxon.server.controllers.sweep import MESSAGE_REFRESH, STARTING_REFRESH
from polyaxon.server.experiments import actions
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.submission import reruns
from polyaxon.server.scheduler.reconciler import reconcile
from tests.server.tracked import log

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

LOSS = {"name": "loss", "optimization": "minimize"}
BY_LOSS = {"grid_search": {"metric": LOSS}}


class Group:
    def __init__(self, experiment, client):
        self.row, self.client, self.route = experiment, client, f"/api/v1/experiments/{experiment.pk}/"
        self.look()

    def look(self):
        """Trials that were asked to stop or to pause do so."""
        reconcile(self.row.pk)
        if asked := [trial for trial in self.live if trial.desired_state != "run"]:
            for trial in asked:
                reconcile(trial.pk)
            reconcile(self.row.pk)
        self.row.refresh_from_db()
        return self.client.get(self.route).json()

    @property
    def live(self):
        return list(self.row.children.exclude(status__in=FINAL_STATUSES).order_by("pk"))

    @property
    def tried(self):
        return [trial.params["x"] for trial in self.row.children.order_by("pk")]

    def end(self, trial=None, status="succeeded", **metrics):
        trial = trial or self.live[0]
        log(trial, **metrics)
        set_condition(
            trial, Condition(Status(status), Reason.ERROR if status == "failed" else Reason.COMPLETED, "KeyError")
        )
        return self.look()

    def play(self, loss, concurrency):
        while self.live:
            assert len(self.live) <= concurrency
            self.end(self.live[-1], loss=loss(self.live[-1].params))
        return self.look()

    def steer(self, **changes):
        assert self.client.patch(self.route, changes, "json").status_code == 200
        return self.look()


@pytest.fixture
def sweep(submit, ada):
    def start(values=range(10), options=None, **hptuning):
        hptuning = {"matrix": {"x": {"values": list(values)}}, **hptuning}
        return Group(submit("echo {{ x }}", kind="group", hptuning=hptuning, **options or {}), ada)

    return start


@pytest.mark.parametrize("earlier", [0, 7])
def test_the_next_trial_costs_few_queries_however_many_there_were(sweep, earlier, django_assert_max_num_queries):
    group = sweep(concurrency=2)
    for _ in range(earlier):
        group.end()
    set_condition(group.live[0], Condition(Status.SUCCEEDED, Reason.COMPLETED, ""))

    with django_assert_max_num_queries(24):
        reconcile(group.row.pk)

    assert len(group.tried) == earlier + 3


def test_a_group_looks_again_soon_only_while_a_trial_starts(sweep):
    group = sweep()
    assert group.row.due_at <= timezone.now() + STARTING_REFRESH

    set_condition(group.live[0], Condition(Status.RUNNING, Reason.STARTED, ""))
    before = timezone.now()

    assert group.look()["message"] == "1 of 10 trials: 1 running"
    assert group.row.due_at >= before + MESSAGE_REFRESH


def test_trials_are_made_as_slots_open_and_are_experiments_like_any_other(sweep):
    group = sweep(range(3), {"workers": 1, "params": {"fixed": 1}, "tags": ["t"]}, concurrency=2, **BY_LOSS)
    first = group.live[0]
    assert (group.tried, group.row.params) == ([0, 1], {"fixed": 1})
    assert group.row.jobs.count() == 0
    assert (first.kind, first.spec.command) == ("experiment", "echo 0")
    assert first.jobs.count() == 2
    assert first.tags == ["t"]

    group.end(loss=0.5)
    group.end(loss=0.25)
    shown = group.end(status="failed", loss=0)

    best = group.row.children.get(params__x=1).pk
    assert (shown["status"], shown["counts"]) == ("succeeded", {"succeeded": 2, "failed": 1})
    assert shown["message"] == f"3 of 3 trials: 2 succeeded, 1 failed; best loss 0.25 (#{best})"
    assert shown["best"] == {
        "id": best,
        "metric": "loss",
        "value": 0.25,
        "params": {"fixed": 1, "x": 1},
        "searched": {"x": 1},
        "metrics": {"loss": 0.25},
    }


def test_a_group_ends_even_if_nobody_told_it_that_its_trials_have(sweep):
    group = sweep(range(20), concurrency=20)

    group.row.children.update(status="succeeded")

    assert group.row.due_at is not None
    assert group.look()["status"] == "succeeded"
    assert group.row.children.count() == 20


def test_a_live_sweep_is_steered(sweep):
    group = sweep(range(10), grid_search={"n_experiments": 5})

    assert group.steer(concurrency=3)["sweep"]["concurrency"] == 3
    assert len(group.live) == 3
    group.steer(concurrency=1, max_trials=7, priority=4)
    group.end()
    assert [trial.priority for trial in group.live] == [4, 4]
    group.end()

    assert group.play(lambda params: 0, concurrency=1)["status"] == "succeeded"
    assert group.tried == list(range(7))
    assert "takes it further" in group.client.patch(group.route, {"max_trials": 9}, "json").json()["detail"]


def test_only_a_group_is_steered(submit, ada):
    response = ada.patch(f"/api/v1/experiments/{submit().pk}/", {"concurrency": 2}, "json")

    assert response.status_code == 400
    assert "Only a group or a pipeline has concurrency" in response.json()["detail"]


def test_a_random_search_is_capped_at_the_size_of_its_space(sweep):
    group = sweep(range(4), random_search={"n_experiments": 10}, concurrency=10)

    assert sorted(group.tried) == [0, 1, 2, 3]
    assert group.play(lambda params: 0, 10)["status"] == "succeeded"


def test_what_is_not_finite_is_never_the_best_and_a_silent_trial_is_called_out(sweep):
    group = sweep(range(4), **BY_LOSS)
    first = group.live[0].pk
    assert group.end(accuracy=1)["message"].endswith(f"; #{first} reported no loss")
    group.end(loss="NaN")
    assert group.end(loss="-Infinity")["best"] is None

    shown = group.end(loss=7)

    assert (shown["best"]["value"], shown["sweep"]["unreported"]) == (7, [first, first + 1, first + 2])
    assert shown["message"].endswith(f"; #{first}, #{first + 1} and #{first + 2} reported no finite loss")


def test_a_rule_whose_metric_nobody_reports_is_called_out(sweep):
    group = sweep(early_stopping=[{"metric": "acc", "value": 1}], **BY_LOSS)

    assert group.end(loss=1)["message"].endswith("; no trial reported acc, which early_stopping needs")


def test_a_sweep_whose_trials_all_fail_stops_early_and_says_why(sweep):
    group = sweep(range(50))
    first = group.live[0].pk
    while group.live:
        shown = group.end(status="failed")

    assert (shown["status"], shown["reason"]) == ("failed", "trials_failed")
    assert len(group.tried) == 5
    assert shown["message"] == f"none of its first 5 trials worked: #{first} failed: KeyError"


def test_quick_failures_do_not_end_a_sweep_whose_slow_trial_then_works(sweep):
    group = sweep(range(50), concurrency=2)
    while len(group.live) == 2:
        group.end(group.live[1], "failed")

    assert group.end()["status"] == "running"
    assert len(group.live) == 2


@pytest.mark.parametrize(
    ("metrics", "words"),
    [({"los": 1}, "no loss, which bo needs; it reported los"), ({"loss": "NaN"}, "no finite loss, which bo needs")],
)
def test_a_search_that_needs_a_metric_gives_up_if_none_comes(sweep, metrics, words):
    group = sweep(range(50), bo={"n_initial_trials": 20, "n_iterations": 5, "metric": LOSS})
    while group.live:
        shown = group.end(**metrics)

    assert shown["status"] == "failed"
    assert shown["message"].endswith(words)


def test_a_point_that_can_never_run_fails_alone(sweep):
    group = sweep([0, 999, 1], {"environment": {"replicas": {"n_workers": "{{ x }}"}}, "framework": "pytorch"})

    assert group.play(lambda params: 0, 1)["counts"] == {"succeeded": 2, "failed": 1}
    assert "at most 256 replicas" in group.row.children.get(status="failed").message


def test_reaching_the_target_stops_the_others(sweep):
    group = sweep(concurrency=2, early_stopping=[{"metric": "loss", "value": 0.1, "optimization": "minimize"}])
    lucky = group.live[1]
    log(lucky, loss=0.2)
    assert group.look()["status"] == "running"

    log(lucky, loss=0.1)

    shown = group.look()
    assert (shown["status"], shown["reason"], shown["best"]["id"]) == ("succeeded", "target_reached", lucky.pk)
    assert list(group.row.children.values_list("status", "reason")) == [("stopped", "early_stopped")] * 2


@pytest.mark.parametrize("policy", [{"kind": "median"}, {"kind": "average"}, {"kind": "truncation", "percent": 25}])
def test_a_policy_stops_the_laggard_and_its_slot_is_filled(sweep, policy):
    rule = {"metric": "loss", "optimization": "minimize", "policy": policy | {"evaluation_interval": 2}}
    group = sweep(concurrency=4, early_stopping=[rule])
    group.row.children.update(status="running")
    trials = group.live
    for trial, loss in zip(trials, [1, 1, 9, 1], strict=True):
        log(trial, loss=loss)
    assert group.look()["counts"] == {"running": 4}

    for trial, loss in zip(trials, [1, 1, 9, 1], strict=True):
        log(trial, loss=loss)

    assert group.look()["counts"] == {"created": 1, "running": 3, "stopped": 1}
    trials[2].refresh_from_db()
    assert trials[2].reason == "early_stopped"
    assert "loss" in trials[2].message


def test_a_trial_that_finished_before_it_could_be_stopped_spares_no_other(sweep):
    policy = {"kind": "truncation", "percent": 25, "evaluation_interval": 1}
    rule = {"metric": "loss", "optimization": "minimize", "policy": policy}
    group = sweep(range(4), concurrency=4, early_stopping=[rule])
    group.row.children.update(status="running")
    trials = group.live
    for trial, loss in zip(trials, [5, 1, 9, 1], strict=True):
        log(trial, loss=loss)
    group.row.children.filter(pk=trials[0].pk).update(desired_state="retire", status="succeeded")

    assert group.look()["counts"] == {"running": 2, "succeeded": 1, "stopped": 1}


@pytest.mark.parametrize("resume", [False, True])
def test_hyperbands_promotions_keep_to_the_concurrency_and_may_resume(sweep, resume):
    hyperband = {
        "max_iter": 9,
        "eta": 3,
        "resource": {"name": "epochs", "type": "int"},
        "metric": LOSS,
        "resume": resume,
    }
    group = sweep(range(1000), hyperband=hyperband, concurrency=2, seed=1)

    shown = group.play(lambda params: params["x"] / params["epochs"], concurrency=2)

    trials = list(group.row.children.all())
    assert shown["status"] == "succeeded"
    assert Counter(t.params["epochs"] for t in trials) == {1: 9, 3: 8, 9: 5}
    assert len({trial.outputs_id for trial in trials}) == (17 if resume else 22)


def test_a_promotion_with_nothing_left_to_train_keeps_its_parents_value(sweep):
    resource = {"name": "epochs", "type": "int"}
    group = sweep(range(2), hyperband={"max_iter": 4, "eta": 1.5, "resource": resource, "metric": LOSS, "resume": True})
    while group.live:
        trial = group.live[0]
        is_done = trial.origin and trial.origin.params["epochs"] == trial.params["epochs"]
        shown = group.end(**{} if is_done else {"loss": 1 / trial.params["epochs"]})

    assert (shown["best"]["params"]["epochs"], shown["sweep"]["unreported"]) == (4, [])


def test_a_search_that_raises_says_so_and_goes_on_from_its_rows(sweep, monkeypatch):
    group = sweep(range(3))
    with monkeypatch.context() as patch:
        patch.setattr(algorithms, "propose", lambda *args, **options: 1 / 0)
        assert "grid_search could not choose a trial: ZeroDivisionError" in group.end()["message"]

    assert group.look()["reason"] == "searching"
    assert group.tried == [0, 1]


def test_a_deleted_trial_is_not_made_again(sweep):
    group = sweep(range(2))
    actions.delete(trial := group.live[0])
    reconcile(trial.pk)
    group.look()

    assert group.tried == [1]
    assert group.end()["counts"] == {"succeeded": 1, "deleted": 1}


def test_a_group_whose_every_trial_was_stopped_has_not_succeeded(sweep):
    group = sweep(range(1))
    actions.stop(group.live[0])

    assert group.look()["status"] == "stopped"


def test_a_group_is_suspended_with_its_trials(sweep):
    group = sweep(concurrency=2)
    actions.suspend(group.row)
    assert group.look()["status"] == "suspended"
    assert [trial.status for trial in group.live] == ["suspended"] * 2

    assert (
        "Its group is suspended"
        in group.client.post(f"/api/v1/experiments/{group.live[0].pk}/unsuspend/").json()["detail"]
    )
    actions.unsuspend(group.row)

    assert group.look()["status"] == "running"
    assert [trial.desired_state for trial in group.live] == ["run"] * 2


@pytest.mark.parametrize("action", [actions.suspend, actions.stop])
def test_no_transaction_locks_two_trials_which_could_deadlock_with_admission(sweep, action):
    group, transactions = sweep(concurrency=3), []
    action(group.row)
    depth = len(connection.atomic_blocks)

    def note(execute, sql, *arguments):
        if sql.startswith("UPDATE") and '"desired_state" =' in sql:
            transactions.append(connection.atomic_blocks[depth])
        return execute(sql, *arguments)

    with connection.execute_wrapper(note):
        reconcile(group.row.pk)

    assert len(transactions) == len(set(transactions)) == 3


def test_a_stopped_group_is_resumed_where_it_was(sweep, ada):
    group = sweep(range(4), concurrency=2, **BY_LOSS)
    group.end(loss=0)
    cut_short = {trial.outputs_id for trial in group.live}
    actions.stop(group.row)
    assert group.look()["status"] == "stopped"
    assert group.live == []

    resumed = Group(reruns.resume(group.row, group.row.user, concurrency=3), ada)

    assert resumed.tried == [1, 2, 3]
    assert {trial.outputs_id for trial in resumed.live[:2]} == cut_short
    shown = resumed.play(lambda params: params["x"], 3)
    assert (shown["counts"], shown["best"]["params"]) == ({"succeeded": 4}, {"x": 0})
    assert len(ada.get("/api/v1/experiments/", {"group": resumed.row.pk}).json()["results"]) == 4
    assert actions.delete(group.row)
    assert resumed.look()["best"] == shown["best"]
    assert resumed.tried == [0, 1, 2, 3]
    assert Group(reruns.resume(resumed.row, resumed.row.user), ada).row.message.startswith("nothing was left to try")


class TestResumeWithNothingLeft:
    def resume(self, group, **overrides):
        return group.client.post(f"{group.route}resume/", overrides, "json")

    def buttons(self, group):
        (browser := Client()).force_login(group.row.user)
        page = browser.get(f"/experiments/{group.row.pk}/").text
        return re.findall("<button data-[^>]*>(Resume)</button>", page)

    def test_a_finished_grid_is_refused(self, sweep):
        group = sweep(range(2))
        group.play(lambda params: 0, 1)

        assert (answer := self.resume(group)).status_code == 409
        assert f"it has made all 2 of its trials. `polyaxon restart {group.row.pk}`" in answer.json()["detail"]
        assert Experiment.objects.filter(kind="group").count() == 1
        assert self.buttons(group) == []

    def test_a_used_budget_needs_a_larger_one(self, sweep):
        group = sweep(random_search={"n_experiments": 2})
        group.play(lambda params: 0, 1)

        assert f"`polyaxon resume {group.row.pk} --max-trials 3`" in self.resume(group).json()["detail"]
        assert self.buttons(group) == []
        resumed = Experiment.objects.get(pk=self.resume(group, max_trials=3).json()["id"])
        assert len(Group(resumed, group.client).live) == 1

    def test_a_trial_that_was_cut_short_is_something_left(self, sweep):
        actions.stop((group := sweep(range(1))).row)
        group.look()

        assert self.buttons(group) == ["Resume"]
        assert self.resume(group).status_code == 201


def test_an_ended_group_does_not_name_a_deleted_trial_as_its_best(sweep, ada):
    group = sweep(range(3), grid_search={"metric": LOSS, "n_experiments": 2})
    group.play(lambda params: params["x"], 1)
    resumed = Group(reruns.resume(group.row, group.row.user, max_trials=3), ada)
    resumed.play(lambda params: params["x"], 1)
    best, second = group.row.children.order_by("pk")

    assert actions.delete(best)

    assert Experiment.objects.filter(kind="group", due_at__lte=timezone.now()).count() == 2
    assert group.look()["message"] == f"2 of 2 trials: 1 succeeded, 1 deleted; best loss 1 (#{second.pk})"
    assert resumed.look()["message"] == f"3 of 3 trials: 2 succeeded, 1 deleted; best loss 1 (#{second.pk})"


def test_deleting_a_group_deletes_its_trials(sweep):
    group = sweep(concurrency=2)
    group.end()

    actions.delete(group.row)
    for pk in [group.row.pk, *(trial.pk for trial in group.live), group.row.pk]:
        reconcile(pk)

    assert not Experiment.objects.exists()
