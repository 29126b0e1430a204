import json

import pytest

from polyaxon.server.experiments.models import Experiment, Job
from polyaxon.server.projects.models import Project
from tests.support.placements import EVERY_FRAMEWORK, expected_settings, placed_file
from tests.support.platform import polyaxonfile

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

ROUTE = "/api/v1/projects/ada/experiments/"


def test_a_submission_stores_a_project_an_experiment_and_its_jobs(ada):
    replicas = {"n_workers": 2, "n_ps": 1, "default_worker": {"resources": {"cpu": {"requests": 0.1}}}}
    environment = {"resources": {"cpu": {"requests": 0.1, "limits": 1}}, "replicas": replicas}
    content = polyaxonfile(
        "train {{ lr }}", environment=environment, framework="tensorflow", params={"lr": 1}, tags=["a"]
    )
    body = {"content": content, "overrides": ["name: second"], "params": {"lr": 0.5}, "tags": ["b", "a"]}

    shown = ada.post(ROUTE, body, "json").json()

    assert {
        key: shown[key] for key in ("project", "kind", "name", "status", "attempt", "params", "tags", "origin")
    } == {
        "project": "ada",
        "kind": "experiment",
        "name": "second",
        "status": "created",
        "attempt": 1,
        "params": {"lr": 0.5},
        "tags": ["a", "b"],
        "origin": None,
    }
    assert shown["total_resources"] == {"cpu": {"requests": 0.3, "limits": 1}}
    assert [job["name"] for job in shown["jobs"]] == ["master-0", "worker-0", "worker-1", "ps-0"]
    assert ada.get(shown["url"]).json() == shown
    stored = Experiment.objects.get()
    assert (stored.sources[0].text, stored.spec.command) == (content, "train 0.5")


@pytest.mark.parametrize(("framework", "server_role"), EVERY_FRAMEWORK)
def test_each_job_row_gets_its_own_replicas_settings(ada, framework, server_role):
    ada.post(ROUTE, {"content": placed_file(framework, server_role)}, "json")

    expected = expected_settings(server_role)
    assert {job.name: {key: getattr(job, key) for key in expected[job.name]} for job in Job.objects.all()} == expected


def test_a_bad_file_gets_its_line_and_key_and_stores_nothing(ada):
    response = ada.post(ROUTE, {"content": "version: 1\nkind: experiment\nrun:\n  comand: x\n"}, "json")

    assert response.status_code == 400
    assert ("content", 4, "run.comand") in [(p["file"], p["line"], p["path"]) for p in response.json()["problems"]]
    assert not Project.objects.exists()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, "content: This field is required."),
        ([], "Expected a dictionary"),
        ({"content": polyaxonfile("true"), "param": {}}, "param: This key is not known"),
        ({"content": polyaxonfile("true"), "name": "a b"}, "name: Use up to 128 letters"),
        ({"content": polyaxonfile("true"), "tags": ["a\0"]}, "tags.0: Null characters"),
        ({"content": polyaxonfile("true"), "env": {"A=B": ""}}, "A=B"),
        ({"content": polyaxonfile("true"), "params": {"a": "\ud800"}}, "not valid JSON"),
        ({"content": polyaxonfile("true"), "params": {"a": float("nan")}}, "not valid JSON"),
        ({"content": polyaxonfile("true"), "code": "0" * 64}, "upload it first"),
        ({"content": "version: 1\nkind: experiment"}, "cmd"),
        ({"content": "version: 1\nkind: notebook"}, "set POLYAXON_APP_DOMAIN"),
        ({"content": "version: 1\nkind: build\nimage: a"}, "the local backend uses no images"),
        ({"content": polyaxonfile("true", workers=300)}, "at most 256 replicas"),
        ({"content": polyaxonfile("true", environment={"data_refs": ["x"]})}, "environment.data_refs"),
        ({"content": polyaxonfile("true", environment={"service_account": "x"})}, "only an administrator"),
        ({"content": polyaxonfile("true", environment={"resources": {"cpu": {"requests": 2, "limits": 1}}})}, "limit"),
    ],
)
def test_what_cannot_run_is_refused_by_name_and_stores_nothing(ada, body, words):
    response = ada.post(ROUTE, json.dumps(body), content_type="application/json")

    assert response.status_code == 400
    assert Project.objects.count() == 0
    assert words in response.json()["detail"]


def test_a_repeated_idempotency_key_gives_the_first_experiment(ada):
    first, again = (
        ada.post(ROUTE, {"content": polyaxonfile("true")}, "json", headers={"Idempotency-Key": "k"}) for _ in range(2)
    )

    assert first.status_code == 201
    assert again.status_code == 200
    assert again.json()["id"] == Experiment.objects.get().pk


def test_an_idempotency_key_cannot_be_used_for_another_file(ada):
    first, other = (
        ada.post(ROUTE, {"content": polyaxonfile(cmd)}, "json", headers={"Idempotency-Key": "k"}) for cmd in "ab"
    )

    assert first.status_code == 201
    assert other.status_code == 409


def test_a_forged_cursor_or_a_misspelt_key_is_no_server_error(ada):
    assert ada.get("/api/v1/experiments/", {"cursor": "cD1hYmM="}).status_code == 404
    assert "descripton" in ada.post("/api/v1/projects/", {"name": "a", "descripton": ""}, "json").json()["detail"]


def test_only_the_embedded_server_makes_any_missing_project(ada, settings):
    def post(project):
        return ada.post(f"/api/v1/projects/{project}/experiments/", {"content": polyaxonfile("true")}, "json")

    assert post("mnist").status_code == 404
    settings.EMBEDDED = True
    assert post("mnist").status_code == 201
    assert post("no spaces").status_code == 400


def test_lists_are_paged_newest_first_without_jobs_in_a_fixed_number_of_queries(ada, submit, django_assert_num_queries):
    ids = [submit().pk for _ in range(5)]

    with django_assert_num_queries(4):
        first = ada.get(ROUTE, {"limit": 3}).json()
    second = ada.get(first["next"]).json()

    assert [found["id"] for found in first["results"] + second["results"]] == ids[::-1]
    assert second["next"] is None
    assert "jobs" not in first["results"][0]


def test_outputs_that_are_being_written_cannot_be_resumed(ada, submit):
    response = ada.post(f"/api/v1/experiments/{submit().pk}/resume/")

    assert response.status_code == 409
    assert Experiment.objects.count() == 1
    assert "is created; stop it first" in response.json()["detail"]
