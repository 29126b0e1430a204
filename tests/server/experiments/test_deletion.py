"""A deletion says what will go, and leaves the runs that go on from it whole."""

import pytest
from django.test import Client

from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.artifacts import outputs
from polyaxon.server.experiments import actions, deletion, external
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment, storage
from polyaxon.server.experiments.submission import reruns
from polyaxon.server.metrics.models import Chunk, Series
from tests.server.controllers.test_sweep import BY_LOSS, Group, sweep  # noqa: F401 - a fixture
from tests.server.tracked import log, report

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

PREVIEW = "/api/v1/experiments/deletion-preview/"


def train(run, points):
    report(run, *({"metrics": {"loss": 1 / (1 + point)}} for point in range(points)))
    set_condition(run, Condition(Status.SUCCEEDED, Reason.COMPLETED, ""))
    return run


def preview(client, *runs):
    return client.get(PREVIEW, {"ids": ",".join(str(run.pk) for run in runs)}).json()


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_resumed_run_keeps_its_curves_when_its_origins_are_deleted(submit, ada, order):
    first = submit()
    log(first, loss=9, only_at_first=1)
    first.attempt = 2
    first.save()
    origins = [train(first, 300), train(reruns.resume(first, first.user), 3)]
    survivor = reruns.resume(origins[1], first.user)
    log(survivor, loss=0.5)

    def shown():
        routes = ("metrics/", "metrics/?name=loss", "metrics/?attempt=2", "curves/", "curves/?name=loss")
        answers = [ada.get(f"/api/v1/experiments/{survivor.pk}/{route}") for route in routes]
        return [answer.json() for answer in answers]

    before = shown()
    for index in order:
        assert actions.delete(origins[index])
        assert shown() == before
    assert len(before[2]["loss"]) == 300

    log(survivor, loss=0.25)
    points = shown()[0]["loss"]
    assert [point["step"] for point in points] == list(range(306))
    assert (points[-1]["experiment"], points[-1]["attempt"]) == (survivor.pk, 1)
    assert survivor.metrics == {"loss": 0.25}
    assert actions.delete(train(survivor, 0))
    assert Series.objects.count() == 0
    assert Chunk.objects.count() == 0


def test_an_origin_does_not_get_the_curves_of_a_deleted_resume(submit):
    origin = train(submit(), 2)

    assert actions.delete(train(reruns.resume(origin, origin.user), 3))

    assert list(Series.objects.values_list("experiment", "count")) == [(origin.pk, 2)]


def test_a_resumed_group_goes_on_though_its_origin_is_deleted_before_its_first_trial(sweep, ada):  # noqa: F811
    group = sweep(range(2), **BY_LOSS)
    group.end(status="failed", loss=5)
    assert group.end(status="failed", loss=6)["status"] == "failed"
    heir = reruns.resume(group.row, group.row.user)

    assert preview(ada, group.row)["notes"] == ["A group that goes on from theirs keeps 2 other trials."]
    assert actions.delete(group.row)

    heir.refresh_from_db()
    resumed = Group(heir, ada)
    shown = resumed.play(lambda params: params["x"], 1)
    assert (shown["status"], shown["counts"]) == ("succeeded", {"succeeded": 2})
    curve = ada.get(f"/api/v1/experiments/{shown['best']['id']}/metrics/").json()["loss"]
    assert [point["value"] for point in curve] == [5, 0]


def test_all_that_would_go_is_counted_once_and_that_is_what_goes(sweep, submit, ada, outsider):  # noqa: F811
    group, spared = sweep(range(3), concurrency=3), submit()
    trials = group.live
    nested = external.begin(spared.user, "ada", parent=trials[0])
    deeper = external.begin(spared.user, "ada", parent=nested)
    spared.dependencies.create(upstream=trials[1], purpose="outputs", reference="experiments.3")

    assert preview(ada, group.row, trials[0]) == {
        "experiments": [group.row.pk, trials[0].pk],
        "trials": [trials[1].pk, trials[2].pk],
        "nested_runs": [nested.pk, deeper.pk],
        "steps": [],
        "firings": [],
        "kept_trials": 0,
        "summary": "2 experiments, 2 trials and 2 nested runs",
        "notes": ["This stops 6 unfinished runs.", "This takes the results that 1 other run will need."],
    }
    assert outsider.get(PREVIEW, {"ids": group.row.pk}).status_code == 404
    assert "up to 1,000 ids" in ada.get(PREVIEW, {"ids": "7,x"}).content.decode()
    type(spared.user).objects.update(is_staff=True)
    (admin := Client()).force_login(spared.user)
    page = admin.get(f"/admin/experiments/experiment/{group.row.pk}/delete/").content.decode()
    assert "Trials: 3" in page
    assert "Nested runs: 2" in page

    Experiment.objects.exclude(pk=spared.pk).update(status="stopped")
    assert actions.delete(group.row)
    assert list(Experiment.objects.all()) == [spared]


def test_making_room_on_a_full_disk_spares_the_trials_that_a_resumed_group_keeps(sweep, ada):  # noqa: F811
    group = sweep(range(3), **BY_LOSS)
    kept = group.live[0]
    group.end(loss=1)
    actions.stop(group.row)
    group.look()
    Group(reruns.resume(group.row, group.row.user), ada)
    for trial in group.row.children.all():
        storage().begin_logs(trial.pk, 1)
        outputs.store_of(trial.outputs).path.mkdir(parents=True)

    deletion.remove_own_files(group.row)

    trials = group.row.children.order_by("pk")
    assert trials[0] == kept
    assert [storage().logs(trial.pk).exists() for trial in trials] == [True, False]
    assert [outputs.store_of(trial.outputs).path.exists() for trial in trials] == [True, True]
