"""How a run's life through MLflow's protocol shows in the platform's own terms."""

import json
from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow import reading
from polyaxon.server.integrations.mlflow.models import Record
from polyaxon.server.metrics.models import Series
from polyaxon.server.scheduler.silence import mark_silent
from tests.server.integrations.mlflow.calling import (
    ARTIFACTS,
    INVALID,
    create_run,
    data,
    end,
    error,
    files,
    fresh,
    info,
    log,
    new_experiment,
    point,
    post,
    put,
    start,
    values,
)

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

NEW_YEAR = datetime(2020, 1, 1, tzinfo=UTC)
AT = round(NEW_YEAR.timestamp() * 1000)


@pytest.mark.parametrize(("said", "status"), [("FINISHED", "succeeded"), ("FAILED", "failed"), ("KILLED", "stopped")])
def test_an_external_run_has_the_status_and_the_times_that_its_client_gives(ada, said, status):
    run = create_run(ada, run_name="first", start_time=AT)
    mark_silent()
    assert (run.project.name, run.name, run.backend, fresh(run).reason) == ("ada", "first", "external", "started")

    end(ada, run, said, end_time=AT + 90_500)

    run = fresh(run)
    assert (run.status, run.started_at, run.duration) == (status, NEW_YEAR, 90.5)
    assert (run.finished_at - NEW_YEAR).total_seconds() == 90.5


def test_a_stopped_run_can_be_reopened_and_end_otherwise(ada):
    run = create_run(ada, start_time=AT)
    end(ada, run, "KILLED", end_time=AT + 1000)
    Experiment.objects.update(desired_state="stop")

    end(ada, run, "RUNNING")
    assert (fresh(run).status, fresh(run).finished_at, fresh(run).desired_state) == ("running", None, "run")
    end(ada, run, end_time=AT + 3000)

    assert list(run.history.values_list("status", flat=True)) == ["running", "stopped", "running", "succeeded"]
    assert fresh(run).duration == 3


@pytest.mark.parametrize("time", [-1, 2**62, "soon", 1.5, True])
def test_a_time_that_is_none_is_refused(ada, time):
    assert error(post(ada, "runs/create", start_time=time)) == INVALID
    assert error(post(ada, "runs/update", create_run(ada), end_time=time)) == INVALID


def test_a_deleted_run_is_archived_whole_and_unarchiving_restores_it(ada):
    run = create_run(ada)
    child = create_run(ada, parent=run)
    log(ada, run, [point(1)])
    put(ada, run, "model")

    post(ada, "runs/delete", run)

    assert (fresh(run).archived, fresh(child).archived) == (True, False)
    assert (values(ada, run), files(ada, run)) == ([1], ["model"])
    ada.patch(f"/api/v1/experiments/{run.pk}/", {"archived": False}, "json")
    assert info(ada, run)["lifecycle_stage"] == "active"
    log(ada, run, [point(2)])


def test_an_archived_run_is_not_deleted_and_restoring_leaves_it_archived(ada):
    run = create_run(ada)
    ada.patch(f"/api/v1/experiments/{run.pk}/", {"archived": True}, "json")

    log(ada, run, [point(1)])
    post(ada, "runs/restore", run)

    assert (info(ada, run)["lifecycle_stage"], fresh(run).archived) == ("active", True)


def test_a_job_reads_its_projects_runs_but_changes_none(ada, job):
    run = create_run(ada)
    log(ada, run, [point(1)])
    put(ada, run, "model")

    writes = [post(job, f"runs/{call}", run, key="a") for call in ("log-batch", "set-tag", "update", "delete")]
    writes += [put(job, run, "model"), job.delete(f"{ARTIFACTS}/{run.uuid.hex}/model")]

    assert set(map(error, writes)) == {(403, "PERMISSION_DENIED")}
    assert (values(job, run), files(job, run)) == ([1], ["model"])
    under_it = start(job, tags={"mlflow.parentRunId": run.uuid.hex})
    assert (data(job, under_it, "tags")["mlflow.parentRunId"], run.children.count()) == (run.uuid.hex, 0)


def test_a_name_given_here_is_mlflows_too(ada):
    run = create_run(ada, run_name="first")

    ada.patch(f"/api/v1/experiments/{run.pk}/", {"name": "better"}, "json")

    assert (info(ada, run)["run_name"], data(ada, run, "tags")["mlflow.runName"]) == ("better", "better")


def test_params_are_stored_once_and_read_back_as_logged(ada):
    run, params = create_run(ada), {"a": "0.1", "b": "text", "c": "1e+16", "d": "-0.0", "e.f": "True"}

    log(ada, run, params=params)

    assert data(ada, run, "params") == params
    assert Record.objects.get().params.keys() <= {"c", "d"}  # which PostgreSQL spells otherwise


def test_points_that_log_model_sends_again_are_stored_once(ada):
    run, points = create_run(ada), [point(1), point("NaN", 1), point(3, 2)]
    log(ada, run, points[:2])
    model = post(ada, "logged-models", experiment_id="0", name="model").json()["model"]["info"]["model_id"]

    log(ada, run, [one | {"model_id": model} for one in points])

    assert (values(ada, run), Series.objects.get().count) == ([1, "NaN", 3], 3)


def test_mlflow_2_lists_its_models_in_a_tag(ada):
    run = create_run(ada)
    model = {"run_id": run.uuid.hex, "utc_time_created": "2020", "flavors": {"sklearn": {}}, "model_uuid": "1"}

    for path in ("a", "b"):
        assert post(ada, "runs/log-model", run, model_json=json.dumps(model | {"artifact_path": path})).json() == {}

    assert json.loads(data(ada, run, "tags")["mlflow.log-model.history"]) == [
        model | {"artifact_path": p} for p in "ab"
    ]
    assert {error(post(ada, "runs/log-model", run, model_json=text)) for text in ("{", "[]", "{}")} == {INVALID}


def test_many_runs_cost_the_same_queries_as_one(ada):
    pks = [create_run(ada).pk for _ in range(4)]

    def queries(some):
        with CaptureQueriesContext(connection) as captured:
            assert len(reading.whole_runs(some)) == len(some)
        return len(captured)

    assert queries(pks[:1]) == queries(pks) == 5


def test_the_clients_links_lead_to_the_run_and_to_the_experiments_list(ada, job, managed, client, member):
    iris = new_experiment(job, "iris, v2")
    link = f"/mlflow/experiments/{iris}/runs/{start(job, experiment_id=iris)}/"
    assert client.get(link).url == f"/login/?next={link}"
    client.force_login(member)
    assert client.get(link).status_code == 404
    client.force_login(managed.user)

    assert client.get(link).url == f"/experiments/{managed.pk}/"
    assert client.get(f"/mlflow/experiments/{managed.project_id}/").url == "/projects/ada/"
    start(ada)
    rows = client.get(f"/mlflow/experiments/{iris}/", follow=True).context["rows"]
    assert [row[0] for row in rows] == [managed]
