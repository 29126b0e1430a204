import json
import math

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given
from hypothesis import strategies as st
from rest_framework.test import APIClient

from polyaxon.server.experiments.gangs import job_token
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.submission import reruns
from polyaxon.server.metrics import points, reading
from polyaxon.server.metrics.models import Chunk, Series
from polyaxon.server.scheduler.reconciler import reconcile
from tests.server.reconciling import to_the_end
from tests.server.tracked import lines, log, report

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]


def history(client, experiment, name="loss", *keys, **query):
    found = client.get(f"/api/v1/experiments/{experiment.pk}/metrics/", query).json()[name]
    return [tuple(point[key] for key in keys) if keys else point["value"] for point in found]


def send(client, experiment, body, query=""):
    return client.post(
        f"/api/v1/experiments/{experiment.pk}/tracking/?{query}", body, content_type="application/x-ndjson"
    )


def test_what_is_sent_again_in_whole_or_in_part_is_stored_once(submit, ada):
    experiment, spool = submit(), [lines({"metrics": {"loss": number}}) for number in range(4)]

    for first, last in [(0, 2), (0, 2), (1, 3), (0, 1), (3, 4)]:
        offset = len(b"".join(spool[:first]))
        assert send(ada, experiment, b"".join(spool[first:last]), f"stream=a&offset={offset}").status_code == 204
    send(ada, experiment, spool[0], "stream=b")

    assert history(ada, experiment) == [0, 1, 2, 3, 0]


def test_values_that_are_not_finite_are_kept_as_valid_json_and_count_in_no_summary(submit, ada):
    experiment = submit()
    for value in (2, "Infinity", float("-inf"), 3, float("nan")):
        log(experiment, loss=value)

    text = ada.get(f"/api/v1/experiments/{experiment.pk}/metrics/").content
    values = [point["value"] for point in json.loads(text, parse_constant=pytest.fail)["loss"]]
    assert values == [2, "Infinity", "-Infinity", 3, "NaN"]
    assert ada.get("/api/v1/experiments/").json()["results"][0]["metrics"] == {"loss": "NaN"}
    assert list(experiment.summaries.values_list("last", "min", "max")) == [(None, 2, 3)]


def test_replicas_and_attempts_stay_apart_and_the_first_replica_of_the_last_attempt_is_shown(submit, ada):
    experiment = submit(workers=2)
    for job, value in [("worker-1", 1), ("master-0", 2), ("worker-0", 3)]:
        log(experiment, job, loss=value)
    assert experiment.metrics == {"loss": 2}
    Experiment.objects.update(attempt=2)
    experiment.refresh_from_db()
    log(experiment, loss=4)

    assert experiment.metrics == {"loss": 4}
    assert history(ada, experiment, "loss", "attempt", "job", "step", "value") == [
        *[(1, "master-0", 0, 2), (1, "worker-0", 0, 3), (1, "worker-1", 0, 1)],
        (2, "master-0", 1, 4),
    ]
    assert history(ada, experiment, job="master-0") == [2, 4]
    assert history(ada, experiment, attempt=2) == [4]


def test_a_resumed_run_continues_the_charts_and_a_restarted_one_does_not(submit, ada):
    origin = to_the_end(submit())
    log(origin, step=7, loss=1)
    resumed, restarted = reruns.resume(origin, origin.user), reruns.restart(origin, origin.user)
    log(resumed, loss=2)
    log(restarted, loss=3)

    seen = [history(ada, run, "loss", "step", "value") for run in (origin, resumed, restarted)]
    assert seen == [[(7, 1)], [(7, 1), (8, 2)], [(0, 3)]]


def test_many_points_take_few_rows_and_queries_and_a_chart_keeps_their_spikes(submit, ada):
    experiment, values = submit(), [{777: 50.0, 31_313: -50.0}.get(step, math.sin(step)) for step in range(40_000)]
    for start in range(0, len(values), 1000):
        with CaptureQueriesContext(connection) as queries:
            report(experiment, *({"metrics": {"loss": value}} for value in values[start : start + 1000]))
    for _ in range(300):
        log(experiment, trickle=1)

    assert len(queries) <= 12
    assert Chunk.objects.count() == 41
    assert history(ada, experiment) == values
    for most in (5, 100, 5000):
        chart = history(ada, experiment, "loss", "step", "value", points=most)
        assert most * 0.9 - 1 <= len(chart) <= most
        assert {(0, 0), (777, 50), (31_313, -50), (39_999, values[-1])} <= set(chart)
        assert sorted(chart) == chart


def test_points_that_arrive_during_a_read_are_not_doubled(submit):
    experiment = submit()
    report(experiment, *({"metrics": {"loss": step}} for step in range(300)))
    log(experiment, loss=300)
    before = list(Series.objects.all())
    report(experiment, *({"metrics": {"loss": step}} for step in range(301, 600)))

    assert [value for _, value, _ in reading.histories(before)[0].points] == list(range(301))


@given(st.lists(st.floats(), min_size=1, max_size=200), st.integers(5, 50))
def test_fewer_points_keep_the_ends_the_extremes_and_a_sign_of_what_is_not_finite(values, most):
    kept = points.downsample([(step, value, 0.0) for step, value in enumerate(values)], most)

    steps, finite = [step for step, _, _ in kept], list(filter(math.isfinite, values))
    assert len(kept) <= most
    assert steps == sorted(set(steps))
    assert (steps[0], steps[-1]) == (0, len(values) - 1)
    assert set(sorted(finite)[:1] + sorted(finite)[-1:]) <= {value for _, value, _ in kept}
    assert all(math.isfinite(value) for _, value, _ in kept) == (len(finite) == len(values))


def test_a_chart_of_a_long_series_reads_its_sketches_alone_in_four_queries(submit, ada):
    experiment = submit()
    report(experiment, *({"metrics": {"loss": step}} for step in range(5000)))

    with CaptureQueriesContext(connection) as queries:
        assert history(ada, experiment, points=50)[-1] == 4999

    sql = "".join(query["sql"] for query in queries)
    assert len(queries) == 4
    assert '."sketch"' in sql
    assert '."points"' not in sql
    assert '"operation"' not in sql


@pytest.mark.parametrize(
    ("time", "shown"), [(0, "1970-01-01T00:00:00Z"), (1_700_000_000.12, "2023-11-14T22:13:20.120000Z")]
)
def test_a_points_time_is_given_in_utc(submit, ada, time, shown):
    report(experiment := submit(), {"metrics": {"loss": 1}, "time": time})

    assert history(ada, experiment, "loss", "time") == [(shown,)]


def test_there_is_no_history_for_an_outsider_or_for_an_id_out_of_range(submit, ada, outsider):
    asked = [(ada, pk := submit().pk), (outsider, pk), (ada, 10**30)]

    assert [client.get(f"/api/v1/experiments/{pk}/metrics/").status_code for client, pk in asked] == [200, 404, 404]


def test_one_replicas_history_is_read_without_the_others(submit, ada):
    experiment = submit()
    log(experiment, loss=1)

    with CaptureQueriesContext(connection) as queries:
        assert history(ada, experiment, job="master-0") == [1]

    assert [query for query in queries if "\"job\" = 'master-0'" in query["sql"]]


def test_lists_read_no_history(submit, ada):
    log(submit(), loss=1)

    with CaptureQueriesContext(connection) as queries:
        assert ada.get("/api/v1/experiments/").json()["results"][0]["metrics"] == {"loss": 1}

    assert not [query for query in queries if "metrics_chunk" in query["sql"] or "metrics_series" in query["sql"]]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b"{", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'{"metrics": {"a": "high"}}', "the value or the time of a is not a number"),
        (b'{"metrics": {"a": 1}, "step": 1.5}', "the step of a is not a whole number"),
        (b'{"metrics": {"a": 1}, "time": 1e300}', "not in seconds since 1970"),
        (b'{"metrics": {"a\\u0000": 1}}', "cannot name a metric"),
        (b'{"tags": [1]}', "cannot name a tag"),
        (b'{"status": "running"}', "a run ends as"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_called_out_and_costs_no_other(submit, ada, line, words):
    experiment = submit()

    assert send(ada, experiment, line + b"\n" + lines({"metrics": {"loss": 1}})).status_code == 204

    experiment.refresh_from_db()
    assert experiment.metrics == {"loss": 1}
    assert words in experiment.history.last().message


def test_a_bad_item_costs_no_other_of_its_line(submit):
    experiment = submit()
    metrics, params, tags = {"p1": 1, "p2": "x", "p3": 3}, {"": 2, "good": 1}, ["x" * 200, "fine"]
    report(experiment, {"metrics": metrics}, {"params": params}, {"tags": tags})

    assert (experiment.metrics, experiment.params, experiment.tags) == ({"p1": 1, "p3": 3}, {"good": 1}, ["fine"])
    assert experiment.history.filter(message__contains="was not stored").count() == 3


def test_params_and_tags_add_to_the_files_and_a_managed_runs_status_stays_ours(submit):
    experiment = submit(params={"lr": 1}, tags=["a"])
    report(experiment, {"params": {"old": 1}}, {"tags": ["b", "a"]}, {"status": "failed"})
    report(experiment, {"params": {"limit": float("inf"), "note": "a\0\ud800"}, "reset": True})

    assert experiment.params == {"lr": 1, "limit": "Infinity", "note": "a\ufffd?"}
    assert (experiment.tags, experiment.status) == (["a", "b"], "created")


def test_a_jobs_token_writes_to_its_own_experiment_only_and_ends_with_it(submit):
    own, other, body = submit(), submit(), lines({"metrics": {"loss": 1}})
    Experiment.objects.update(progress={"on_backend": True})
    job = APIClient(headers={"Authorization": f"Bearer {job_token(own)}"})

    assert [send(job, *to).status_code for to in [(own, body), (other, body), (own, body, "job=ps-0")]] == [
        204,
        404,
        400,
    ]
    Experiment.objects.update(status="succeeded")
    assert send(job, own, body).status_code == 401
    assert Series.objects.get().count == 1


def test_an_external_run_is_opened_once_ends_as_it_says_and_cannot_be_run_again(ada):
    route, key = "/api/v1/projects/ada/external-runs/", {"Idempotency-Key": "k"}
    first, second = (ada.post(route, {"name": "on my laptop"}, "json", headers=key).json() for _ in range(2))
    run = Experiment.objects.get()
    assert first["id"] == run.pk
    assert second["id"] == run.pk
    assert (first["status"], first["backend"]) == ("running", "external")

    send(
        ada, run, lines({"metrics": {"loss": 1}}, {"status": "failed", "message": "KeyError"}, {"status": "succeeded"})
    )

    shown = ada.get(f"/api/v1/experiments/{run.pk}/").json()
    assert (shown["status"], shown["message"], shown["metrics"]) == ("failed", "KeyError", {"loss": 1})
    assert ada.get(f"/api/v1/experiments/{run.pk}/logs/").json()["results"] == []
    assert "started outside the platform" in ada.post(f"/api/v1/experiments/{run.pk}/restart/").json()["detail"]


def test_an_open_external_run_can_be_deleted_with_its_metrics(ada):
    pk = ada.post("/api/v1/projects/ada/external-runs/", {}, "json").json()["id"]
    log(Experiment.objects.get(), loss=1)

    ada.delete(f"/api/v1/experiments/{pk}/")
    reconcile(pk)

    assert Experiment.objects.count() == 0
    assert Series.objects.count() == 0
