"""The rate limit on making experiments."""

import time
from types import SimpleNamespace

import pytest

from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.submission import rate_limit
from polyaxon.server.scheduler.reconciler import reconcile
from tests.support.platform import polyaxonfile

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

SUBMIT, EXTERNAL = "/api/v1/projects/ada/experiments/", "/api/v1/projects/ada/external-runs/"
FILE = {"content": polyaxonfile("true")}
SENTENCE = "A user may make 3 experiments a minute (POLYAXON_SUBMISSIONS_A_MINUTE). Expected available in 20 seconds."


@pytest.fixture(autouse=True)
def clock(settings, monkeypatch):
    settings.SUBMISSIONS_A_MINUTE, settings.APP_DOMAIN = 3, "apps.test"
    clock = SimpleNamespace(now=round(time.time()), time=lambda: float(clock.now))
    monkeypatch.setattr(rate_limit, "time", clock)
    return clock


def statuses(client, count, path=SUBMIT, body=FILE, **options):
    return [client.post(path, body, "json", **options).status_code for _ in range(count)]


@pytest.mark.parametrize("way", ["submit", "notebook", "restart", "resume", "external", "mlflow", "nested"])
def test_every_way_of_making_an_experiment_counts_and_is_refused_with_the_time_to_wait(ada, submit, way):
    first = submit()
    path, body = {
        "submit": (SUBMIT, FILE),
        "notebook": (SUBMIT, {"content": "{version: 1, kind: notebook}"}),
        "restart": (f"/api/v1/experiments/{first.pk}/restart/", {}),
        "resume": (f"/api/v1/experiments/{first.pk}/resume/", {}),
        "external": (EXTERNAL, {}),
        "mlflow": ("/api/2.0/mlflow/runs/create", {}),
        "nested": ("/api/2.0/mlflow/runs/create", {"tags": [{"key": "mlflow.parentRunId", "value": first.uuid.hex}]}),
    }[way]
    for _ in range(3):
        Experiment.objects.update(status="succeeded")
        answer = ada.post(path, body, "json")

    in_mlflows_shape = {"error_code": "REQUEST_LIMIT_EXCEEDED", "message": SENTENCE}
    assert (answer.status_code, answer["Retry-After"]) == (429, "20")
    assert Experiment.objects.count() == 3
    assert answer.json() == (in_mlflows_shape if "mlflow" in path else {"detail": SENTENCE})


def test_the_room_comes_back_evenly_and_never_beyond_a_minutes_worth(ada, clock):
    assert statuses(ada, 4) == [201, 201, 201, 429]
    clock.now += 19
    assert statuses(ada, 1) == [429]
    clock.now += 1
    assert statuses(ada, 2) == [201, 429]
    clock.now += 3600
    assert statuses(ada, 4) == [201, 201, 201, 429]


def test_each_user_has_their_own_and_zero_lifts_it(ada, outsider, settings):
    assert statuses(ada, 4)[-1] == 429
    assert statuses(outsider, 1, "/api/v1/projects/mallory/experiments/") == [201]
    settings.SUBMISSIONS_A_MINUTE = 0
    assert statuses(ada, 1) == [201]


def test_repeats_and_refused_files_cost_nothing(ada):
    assert statuses(ada, 4, body={"content": "{"}) == [400] * 4
    assert statuses(ada, 4, headers={"Idempotency-Key": "a"}) == [201, 200, 200, 200]
    assert statuses(ada, 4, EXTERNAL, {}, headers={"Idempotency-Key": "b"}) == [201] * 4
    assert statuses(ada, 2) == [201, 429]
    assert statuses(ada, 1, headers={"Idempotency-Key": "a"}) == [200]
    assert statuses(ada, 1, EXTERNAL, {}, headers={"Idempotency-Key": "b"}) == [201]


def test_a_groups_trials_do_not_count(ada, submit):
    group = submit("echo {{ x }}", kind="group", hptuning={"matrix": {"x": {"range": [0, 5, 1]}}, "concurrency": 5})

    reconcile(group.pk)

    assert group.children.count() == 5
    assert statuses(ada, 3) == [201, 201, 429]


def test_it_takes_one_query(ada, django_assert_num_queries):
    user = User.objects.get()
    with django_assert_num_queries(1):
        rate_limit.count_submission(user)
