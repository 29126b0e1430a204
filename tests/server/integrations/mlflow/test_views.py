import base64
import json
import re

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext
from rest_framework.test import APIClient

from polyaxon.server.accounts.models import User
from polyaxon.server.artifacts.outputs import store_of
from polyaxon.server.experiments.gangs import job_token
from polyaxon.server.experiments.models import Experiment, Job
from polyaxon.server.metrics import recording
from polyaxon.server.metrics.models import Series
from polyaxon.server.projects.models import Membership, Project, Role
from tests.server.integrations.mlflow.calling import (
    ARTIFACTS,
    INVALID,
    NOT_FOUND,
    ROOT,
    content_of,
    create_run,
    data,
    error,
    fresh,
    get,
    job_of,
    pairs,
    point,
    post,
    put,
    values,
)

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]


def test_any_name_gives_a_project_of_its_own_which_is_found_again(ada):
    names = ["mnist", "a/b", "a b", "实验", "x" * 300]

    ids = [post(ada, "experiments/create", name=name).json()["experiment_id"] for name in names]

    found = [get(ada, "experiments/get-by-name", experiment_name=name).json()["experiment"] for name in names]
    assert [one["experiment_id"] for one in found] == ids
    assert len(set(ids)) == 5
    assert [one["name"] for one in found] == names
    assert [Project.objects.get(pk=pk).name[:5] for pk in ids[:2]] == ["mnist", "a-b-c"]
    for project in Project.objects.all():
        project.full_clean()
    assert error(post(ada, "experiments/create", name="a/b")) == (400, "RESOURCE_ALREADY_EXISTS")


def test_two_users_can_each_have_an_experiment_of_the_same_name(ada, outsider):
    adas = post(ada, "experiments/create", name="logs").json()["experiment_id"]

    assert error(get(outsider, "experiments/get-by-name", experiment_name="logs")) == NOT_FOUND
    assert error(get(outsider, "experiments/get", experiment_id=adas)) == NOT_FOUND
    assert error(post(outsider, "runs/create", experiment_id=adas)) == NOT_FOUND
    post(outsider, "experiments/create", name="logs")
    found = get(outsider, "experiments/get-by-name", experiment_name="logs").json()["experiment"]
    assert (found["name"], Project.objects.get(pk=found["experiment_id"]).name) == ("logs", "mallory.logs")


def test_a_managed_run_keeps_its_status_and_the_name_that_it_has(job, managed):
    post(job, "runs/set-tag", managed, key="mlflow.runName", value="first")
    info = post(job, "runs/update", managed, status="FAILED", run_name="second").json()["run_info"]

    assert (info["status"], info["run_name"]) == ("FAILED", "second")
    assert fresh(managed).status == "running"
    assert fresh(managed).name == "first"


def test_the_first_run_that_each_job_creates_is_the_managed_one_and_the_rest_are_children(job, managed):
    nested = create_run(job, parent=managed)
    first, second, workers = create_run(job), create_run(job), create_run(job_of(managed, "worker-0"))
    grandchild = create_run(job, parent=second, run_name="fold")

    assert first == managed
    assert workers == managed
    assert nested.parent == managed
    assert second.parent == managed
    assert (grandchild.parent, grandchild.name) == (second, "fold")
    assert data(job, grandchild, "tags")["mlflow.parentRunId"] == second.uuid.hex
    Job.objects.create(experiment=managed, attempt=1, role="master", index=0, restart=1)
    assert create_run(job) == managed


def test_each_script_of_a_replica_gets_the_managed_run_once(job, managed):
    worker = job_of(managed, "worker-0")
    calls = [(job, "train.py"), (worker, "test.py"), (job, "test.py"), (job, "train.py"), (worker, "test.py")]

    runs = [create_run(client, script=script) for client, script in calls]

    assert runs[:3] == [managed] * 3
    assert [child.parent for child in runs[3:]] == [managed] * 2


def test_a_job_signs_in_with_the_login_of_its_address_and_a_user_cannot(managed):
    def status(login):
        client = APIClient(headers={"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"})
        return get(client, "runs/get", managed).status_code

    assert status(f"worker-0:{job_token(managed)}") == 200
    wrong = [f"worker-7:{job_token(managed)}", f"worker-0:{job_token(managed)}0", "ada:password", "é", ""]
    assert [status(login) for login in wrong] == [401] * 5


def test_a_run_that_follows_the_end_of_the_managed_one_is_a_child(job, managed):
    post(job, "runs/update", managed, status="FINISHED")

    child = create_run(job)
    post(job, "runs/update", child, status="FAILED")

    assert child.parent == managed
    assert fresh(child).status == "failed"


@pytest.mark.parametrize("who", ["outsider", "job"])
def test_the_run_of_another_project_is_not_found(request, ada, who):
    elsewhere = post(ada, "experiments/create", name="elsewhere").json()["experiment_id"]
    client, run = request.getfixturevalue(who), create_run(ada, experiment_id=elsewhere)
    put(ada, run, "model")

    responses = [
        get(client, "runs/get", run),
        get(client, "metrics/get-history", run, metric_key="loss"),
        get(client, "artifacts/list", run),
        post(client, "runs/update", run, status="FAILED"),
        post(client, "runs/log-batch", run, metrics=[point(1)]),
        post(client, "runs/log-metric", run, **point(1)),
        post(client, "runs/log-inputs", run),
        *(post(client, f"runs/{call}", run, key="a", value="b") for call in ("log-parameter", "set-tag", "delete-tag")),
        *(post(client, f"runs/{call}", run) for call in ("delete", "restore")),
        get(client, "metrics/get-history-bulk-interval", run_ids=run.uuid.hex, metric_key="loss"),
        client.delete(f"{ARTIFACTS}/{run.uuid.hex}/model"),
        client.get(ARTIFACTS, {"path": run.uuid.hex}),
        client.get(f"{ARTIFACTS}/{run.uuid.hex}/model"),
        put(client, run, "model"),
    ]

    assert set(map(error, responses)) == {NOT_FOUND}
    assert create_run(client, parent=run).parent is None


def test_rights_that_are_taken_away_count_from_the_next_batch(ada, outsider):
    run, mallory = create_run(ada), User.objects.filter(username="mallory")

    def status():
        return post(outsider, "runs/log-batch", run, metrics=[point(1)]).status_code

    mallory.update(is_superuser=True)
    assert status() == 200
    mallory.update(is_superuser=False)
    assert status() == 404
    Membership.objects.create(project=run.project, user=mallory.get(), role=Role.MEMBER)
    assert status() == 200
    Membership.objects.filter(user=mallory.get()).update(role=Role.VIEWER)
    assert status() == 403


def test_a_token_is_needed_and_a_jobs_ends_with_it(job, managed):
    refused = [get(client, "runs/get", managed) for client in (APIClient(), job_of(managed, "ps-0"))]
    Experiment.objects.update(status="succeeded")

    assert set(map(error, [*refused, get(job, "runs/get", managed)])) == {(401, "UNAUTHENTICATED")}


def test_points_come_back_as_they_were_logged_and_in_pages(job, managed):
    logged = [point(value, step) for step, value in enumerate([0.5, "NaN", "Infinity", "-Infinity"])]

    post(job, "runs/log-batch", managed, metrics=logged[:3])
    post(job, "runs/log-metric", managed, **logged[3] | {"step": "3", "timestamp": str(logged[3]["timestamp"])})

    first = get(job, "metrics/get-history", managed, metric_key="loss", max_results=3).json()
    rest = get(job, "metrics/get-history", managed, metric_key="loss", page_token=first["next_page_token"]).json()
    assert first["metrics"] == logged[:3]
    assert rest == {"metrics": logged[3:]}
    assert get(job, "runs/get", managed).json()["run"]["data"]["metrics"] == logged[3:]


def test_a_repeated_request_counts_once_and_replicas_stay_apart(ada, job, managed):
    worker = job_of(managed, "worker-0")

    for client, value in [(job, 1), (job, 2), (job, 1), (worker, 1), (worker, 3), (worker, 1)]:
        assert post(client, "runs/log-batch", managed, metrics=[point(value)]).json() == {}

    assert [values(client, managed) for client in (job, worker, ada)] == [[1, 2], [1, 3], [1, 2]]


def test_a_batch_costs_the_same_queries_whatever_its_size(job, managed):
    def queries(size):
        metrics = [point(size, step, f"m{step % 3}") for step in range(size, 2 * size)]
        with CaptureQueriesContext(connection) as captured:
            post(job, "runs/log-batch", managed, metrics=metrics)
        return len(captured)

    queries(3)
    assert queries(999) == queries(6000) <= 13
    assert sum(Series.objects.values_list("count", flat=True)) == 7002


def test_a_users_batch_costs_one_query_for_the_rights_and_one_for_the_lock(ada):
    run = create_run(ada)
    post(ada, "runs/log-batch", run, metrics=[point(1)])

    with CaptureQueriesContext(connection) as queries:
        assert post(ada, "runs/log-batch", run, metrics=[point(2)]).status_code == 200

    reads = [query["sql"] for query in queries if re.search('FROM "?experiments_experiment', query["sql"])]
    assert len(queries) == 12
    assert len(reads) == 2
    assert '"operation"' not in "".join(reads)


def test_params_get_a_type_read_back_as_text_and_replace_the_files_only_if_they_differ(job, managed):
    typed = {"0.1": 0.1, "1e-05": 1e-5, "-3": -3, "True": True}
    typed |= {text: text for text in ("1.10", "-0", "007", "12e45", "nan", "")}
    logged = {f"p{text}": text for text in typed} | {"layers": "[8, 4]", "commit": "123"}

    post(job, "runs/log-batch", managed, params=pairs(logged))
    post(job, "runs/log-parameter", managed, key="lr", value="auto")

    expected = managed.params | {f"p{text}": value for text, value in typed.items()} | {"lr": "auto"}
    assert fresh(managed).param_conflicts == {"lr": {"given": 0.1, "logged": "auto"}}
    assert json.dumps(fresh(managed).params, sort_keys=True) == json.dumps(expected, sort_keys=True)
    assert data(job, managed, "params") == logged | {"lr": "auto"}


def test_the_users_own_tags_show_among_ours(job, managed):
    Experiment.objects.update(tags=["mine"])
    tags = {"stage": "dev", "baseline": "", "gone": "x", "mlflow.user": "ada", "mlflow.note.content": "A try"}

    post(job, "runs/log-batch", managed, tags=pairs(tags | {"long": "a\n" * 100}))
    post(job, "runs/set-tag", managed, key="stage", value="prod")
    post(job, "runs/delete-tag", managed, key="gone")

    assert fresh(managed).tags == ["mine", "baseline", ("long=" + "a " * 100)[:128], "stage=prod"]
    assert fresh(managed).description == "A try"
    assert [data(job, managed, "tags").get(key) for key in ("stage", "gone", "long")] == ["prod", None, "a\n" * 100]


def test_a_dataset_is_kept_once(job, managed):
    used = {"dataset": {"name": "iris", "digest": "1a"}, "tags": pairs({"mlflow.data.context": "train"})}

    for _ in range(2):
        post(job, "runs/log-inputs", managed, datasets=[used])

    assert get(job, "runs/get", managed).json()["run"]["inputs"]["dataset_inputs"] == [used]


def test_a_request_with_anything_wrong_is_refused_whole(job, managed):
    wrong = [{"key": ["loss"]}, {"key": "a\0"}, {"value": "high"}, {"value": None}, {"step": 0.5}, {"timestamp": "now"}]
    batches = [
        *({"metrics": [point(1), point(2) | change]} for change in wrong),
        {"metrics": [1]},
        {"metrics": [point(1)], "params": [{"value": "1"}]},
        {"metrics": [point(1)], "tags": pairs({"no?": "x"})},
        {"metrics": [point(1)], "params": pairs({f"p{n}": "x" * 6000 for n in range(200)})},
    ]

    responses = [
        *(post(job, "runs/log-batch", managed, **batch) for batch in batches),
        *(job.post(f"{ROOT}/runs/log-batch", body, content_type="application/json") for body in ("{", "[]", "{}")),
        post(job, "runs/update", managed, status="DONE"),
        get(job, "metrics/get-history", managed, metric_key="loss", page_token="-1"),
    ]

    assert set(map(error, responses)) == {INVALID}
    assert Series.objects.count() == 0


def test_artifacts_are_the_runs_outputs(ada, job, managed):
    for path in ("model/best.pt", "model/old/first.pt", "notes.txt"):
        assert put(job, managed, path, path.encode()).json() == {}
    assert put(job_of(managed, "worker-0"), managed, "model/best.pt", b"the first replica's wins").json() == {}

    def listed(path):
        return ada.get(ARTIFACTS, {"path": f"{managed.uuid.hex}/{path}"}).json()["files"]

    assert listed("model") == [{"path": "best.pt", "is_dir": False, "file_size": 13}, {"path": "old", "is_dir": True}]
    assert [file["path"] for file in listed("")] == ["model", "notes.txt"]
    assert listed("notes.txt") == []
    assert get(ada, "artifacts/list", managed, path="model").json()["files"][0]["path"] == "model/best.pt"
    assert content_of(ada.get(f"{ARTIFACTS}/{managed.uuid.hex}/model/best.pt")) == b"model/best.pt"
    assert len(ada.get(f"/api/v1/experiments/{managed.pk}/outputs/").json()["results"]) == 3
    assert error(put(job, managed, "model")) == (409, "INVALID_STATE")
    assert error(put(ada, managed, "notes.txt")) == (403, "PERMISSION_DENIED")


def test_no_artifact_path_leaves_the_outputs(job, managed):
    put(job, managed, "kept")
    folder, url = store_of(managed.outputs).path, f"{ARTIFACTS}/{managed.uuid.hex}"
    (folder.parent / "beside").write_text("another's")
    (folder / "link").symlink_to("../beside")

    assert {error(put(job, managed, path)) for path in ("../beside", "a//b", "a%00", "x" * 300)} == {INVALID}
    assert {error(job.get(f"{url}/{path}")) for path in ("../beside", "link", "missing")} == {NOT_FOUND}
    assert error(get(job, "artifacts/list", managed, path="..")) == INVALID
    assert [file["path"] for file in get(job, "artifacts/list", managed).json()["files"]] == ["kept"]
    assert (folder.parent / "beside").read_text() == "another's"


def test_what_is_not_served_says_so_in_mlflows_shape(ada):
    routes = [
        f"{ROOT}/gateway/routes",
        "/v1/traces",
        f"{ROOT}/",
        "/api/3.0/mlflow/traces",
        "/api/2.0/mlflow-artifacts/mpu/create/a",
    ]

    assert {error(APIClient(enforce_csrf_checks=True).post(route)) for route in routes} == {(404, "ENDPOINT_NOT_FOUND")}
    assert error(ada.get(f"{ROOT}/runs/create")) == (405, "BAD_REQUEST")
    assert error(ada.get(f"{ROOT}/runs/get", headers={"Host": "elsewhere"})) == (400, "BAD_REQUEST")
    assert [route for route in ada.get("/api/v1/schema/?format=json").json()["paths"] if "mlflow" in route] == []


@pytest.mark.parametrize(
    ("fault", "expected"), [(OperationalError, (503, "TEMPORARILY_UNAVAILABLE")), (KeyError, (500, "INTERNAL_ERROR"))]
)
def test_a_fault_of_ours_asks_for_an_early_retry_which_then_counts(job, managed, monkeypatch, fault, expected):
    def fail(*_):
        raise fault

    with monkeypatch.context() as patch:
        patch.setattr(recording, "record", fail)
        response = post(job, "runs/log-metric", managed, **point(1))
    post(job, "runs/log-metric", managed, **point(1))

    assert error(response) == expected
    assert values(job, managed) == [1]
    assert 1 <= int(response["Retry-After"]) <= 5


@pytest.mark.parametrize("in_a_child", [False, True])
def test_the_jobs_token_is_masked_in_params_and_tags(job, managed, in_a_child):
    run, token = create_run(job, parent=managed) if in_a_child else managed, job_token(managed)
    logged, shown = pairs({"uri": f"http://a:{token}@b"}), f"http://a:{'*' * len(token)}@b"

    assert post(job, "runs/log-batch", run, params=logged, tags=logged).status_code == 200

    run.refresh_from_db()
    assert [data(job, run, "params")["uri"], data(job, run, "tags")["uri"], run.params["uri"]] == [shown] * 3
    assert run.tags == [f"uri={shown}"]
