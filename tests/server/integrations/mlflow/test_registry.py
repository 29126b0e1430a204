"""What MLflow's own server has no answer to: projects, roles, jobs, and sources that are not the caller's."""

import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from rest_framework.test import APIClient

from polyaxon.server.accounts.models import User
from polyaxon.server.accounts.tokens import issue_token
from polyaxon.server.experiments import external
from polyaxon.server.experiments.gangs import job_token
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.creation import create_project
from polyaxon.server.registry.models import LoggedMetric, LoggedModel, ModelVersion, RegisteredModel
from polyaxon.server.registry.registering import location_of
from tests.server.registry.helpers import body_of, joined, logged_model, register, stored_texts, write

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

ROOT, ARTIFACTS = "/api/2.0/mlflow", "/api/2.0/mlflow-artifacts/artifacts"
PROMPT = {"key": "mlflow.prompt.is_prompt", "value": "true"}


@pytest.fixture
def managed(submit):
    experiment = submit()
    Experiment.objects.filter(pk=experiment.pk).update(progress={"on_backend": True}, status="running")
    return experiment


@pytest.fixture
def job(managed):
    return APIClient(headers={"Authorization": f"Bearer {job_token(managed)}"})


def ask(client, method, route, **fields):
    if method == "GET":
        return client.get(f"{ROOT}/{route}", fields).json()
    return client.generic(method, f"{ROOT}/{route}", json.dumps(fields), "application/json").json()


def register_model(client, source, name="net", **fields):
    """Does what `mlflow.register_model` does."""
    made = ask(client, "POST", "registered-models/create", name=name)
    assert made.get("error_code") in (None, "RESOURCE_ALREADY_EXISTS"), made
    answer = ask(client, "POST", "model-versions/create", name=name, source=source, **fields)
    return answer.get("model_version", answer)


def run_in(project, username="ada", **texts):
    user = User.objects.get(username=username)
    if not user.memberships.filter(project__name=project).exists():
        create_project(user, project)
    return write(external.begin(user, project), **texts or {"w": project})


def uri_of(run):
    return f"runs:/{run.uuid.hex}/w"


def address_of(owner, path):
    return f"{ARTIFACTS}{location_of(owner).partition(':')[2]}/{path}"


def places():
    return list(ModelVersion.objects.order_by("pk").values_list("model__project__name", "model__name", "number"))


def test_a_model_joins_the_project_of_its_first_version_and_takes_later_ones_that_its_readers_could_read(ada):
    first, second = register_model(ada, uri_of(run_in("churn"))), register_model(ada, uri_of(run_in("retry")))

    assert [(one["name"], one["version"]) for one in (first, second)] == [("net", "1"), ("net", "2")]
    assert places() == [("churn", "net", 1), ("churn", "net", 2)]


@pytest.mark.parametrize("kind", ["outputs", "logged model", "version", "address"])
def test_a_version_gets_no_new_reader_unless_the_other_project_is_named(ada, kind):
    register_model(ada, uri_of(shared := run_in("team")))
    bob, run = joined(shared.project, "bob", "viewer"), run_in("private")
    source = {
        "outputs": lambda: uri_of(run),
        "logged model": lambda: f"models:/{logged_model(run, w='logged').pk}",
        "version": lambda: f"models:/draft/{register(ada, run, 'draft')['version']}",
        "address": lambda: "s3://bucket/key",
    }[kind]()

    version = register_model(ada, source, run_id=run.uuid.hex)

    assert (version["name"], places()[-1]) == ("private.net", ("private", "net", 1))
    assert len(ask(bob, "GET", "model-versions/search")["model_versions"]) == 1
    assert register_model(ada, source, "team.net", run_id=run.uuid.hex)["version"] == "2"
    assert places()[-1] == ("team", "net", 2)


@pytest.mark.parametrize("has_namesake", [True, False])
def test_what_one_only_views_goes_to_no_project_but_one_that_is_named(ada, has_namesake):
    bob = joined((theirs := run_in("theirs")).project, "bob", "viewer")
    register(bob, run_in("mine", "bob"), "net" if has_namesake else "other")

    refused = register_model(bob, uri_of(theirs))

    assert (refused["error_code"], "PROJECT.net" in refused["message"], len(places())) == ("PERMISSION_DENIED", True, 1)
    assert register_model(bob, uri_of(theirs), "mine.net")["name"] == "net"
    assert places()[1] == ("mine", "net", 1 + has_namesake)


def test_a_model_without_a_version_is_its_creators_alone(ada, outsider, job):
    ask(ada, "POST", "registered-models/create", name="net", description="Made on a laptop")

    found = [ask(one, "GET", "registered-models/search")["registered_models"] for one in (ada, outsider)]

    assert list(map(len, found)) == [1, 0]
    assert register_model(outsider, "s3://bucket/theirs")["version"] == "1"
    assert register_model(job, "s3://bucket/ours")["version"] == "1"
    assert places() == [("mallory", "net", 1), ("ada", "net", 1)]
    assert RegisteredModel.objects.get(user__username="ada").description == "Made on a laptop"


@pytest.mark.parametrize("sees_it_as", ["viewer", "administrator"])
def test_a_namesake_that_one_merely_sees_does_not_take_the_version(ada, root, sees_it_as):
    register_model(ada, uri_of(theirs := run_in("theirs")))
    as_root = APIClient(headers={"Authorization": f"Bearer {issue_token(root)}"})
    client, name = (joined(theirs.project, "bob", "viewer"), "bob") if sees_it_as == "viewer" else (as_root, "root")

    version = register_model(client, uri_of(run_in("mine", name)))

    assert (version["name"], places()) == ("mine.net", [("theirs", "net", 1), ("mine", "net", 1)])


def test_an_ambiguous_name_is_an_error_that_gives_the_names_to_use(ada):
    for project in ("one", "two"):
        register(ada, run_in(project))
    words = "Several of your projects have a model 'net'. Name one of them: one.net and two.net."

    refused = [
        ask(ada, "GET", "registered-models/alias", name="net", alias="latest"),
        ask(ada, "DELETE", "registered-models/delete", name="net"),
        ask(ada, "GET", "model-versions/search", filter="name = 'net'"),
        register_model(ada, uri_of(run_in("three"))),
    ]

    assert refused == [{"error_code": "INVALID_PARAMETER_VALUE", "message": words}] * 4
    assert [one["name"] for one in ask(ada, "GET", "registered-models/search")["registered_models"]] == [
        "one.net",
        "two.net",
    ]
    assert register_model(ada, uri_of(run_in("two")))["name"] == "two.net"
    assert register_model(ada, uri_of(run_in("two")), "three.net")["name"] == "three.net"
    assert places()[2:] == [("two", "net", 2), ("three", "net", 1)]
    assert len(ask(ada, "GET", "model-versions/search", filter="name = 'two.net'")["model_versions"]) == 2


def test_a_job_registers_another_runs_model_in_its_own_project_and_cannot_change_that_model(ada, job):
    register(ada, run_in("other"))
    model = logged_model(run_in("ada"), w="best")
    tags = f"logged-models/{model.pk}/tags"

    version = register_model(job, f"models:/{model.pk}")

    assert (version["name"], places()[1]) == ("net", ("ada", "net", 1))
    assert ask(job, "PATCH", tags, tags=[{"key": "mlflow.modelVersions", "value": "[]"}]) == {}
    assert json.loads(model.tags.get().value) == [{"name": "net", "version": 1}]
    assert ask(job, "PATCH", tags, tags=[{"key": "a"}])["error_code"] == "PERMISSION_DENIED"
    assert [job.put(address_of(model, "w")).status_code, job.delete(address_of(model, "w")).status_code] == [403, 403]
    assert body_of(job.get(address_of(model, "w"))) == b"best"


@pytest.mark.parametrize("caller", ["outsider", "job"])
def test_a_source_reads_nothing_that_is_not_the_callers(request, ada, caller, settings):
    client, run = request.getfixturevalue(caller), run_in("private")
    model, version = logged_model(run, w="logged"), ModelVersion.objects.get(pk=register(ada, run, "kept")["id"])
    own = run_in("ada") if caller == "job" else run_in("mallory", "mallory")
    folder = settings.STORAGE_ROOT / "outputs" / run.outputs_id
    sources = [
        *(uri_of(run), f"mlflow-artifacts:/{run.uuid.hex}/w", f"models:/{model.pk}", location_of(model)),
        *("models:/kept/1", "models:/private.kept/1", "models:/kept@latest", location_of(version)),
        *(f"runs:/{own.uuid.hex}/../{run.outputs_id}/w", f"runs:/{own.uuid.hex}/%2e%2e/{run.outputs_id}/w"),
        *(str(folder), f"file://{folder}", f"runs:/{own.uuid.hex}/{folder}", "outputs", "runs:/", "models:/"),
        *(f"mlflow-artifacts://testserver/{own.uuid.hex}/w", f"http://testserver{ARTIFACTS}/{run.uuid.hex}/w"),
    ]

    answers = {source: register_model(client, source).get("error_code") for source in sources}

    assert set(answers.values()) == {"RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"}, answers
    assert register_model(client, "s3://bucket/key", run_id=run.uuid.hex)["error_code"] == "RESOURCE_DOES_NOT_EXIST"
    assert [client.get(address_of(owner, "w")).status_code for owner in (model, version)] == [404, 404]
    assert places() == [("private", "kept", 1)]


def test_deleting_artifacts_through_mlflow_leaves_versions_whole(ada, django_capture_on_commit_callbacks):
    model = logged_model(run := run_in("ada"), w="logged")
    for source in (uri_of(run), f"models:/{model.pk}"):
        register_model(ada, source)
    plain, shared = ModelVersion.objects.order_by("number")

    with django_capture_on_commit_callbacks(execute=True):
        deleted = [ada.delete(f"{ARTIFACTS}/{run.uuid.hex}/w"), ada.delete(address_of(model, ""))]
        assert ask(ada, "DELETE", f"logged-models/{model.pk}") == {}

    assert [answer.status_code for answer in deleted] == [200, 200]
    assert [ada.delete(address_of(plain, "w")).status_code, ada.put(address_of(plain, "w")).status_code] == [403, 403]
    assert [body_of(ada.get(address_of(version, "w"))) for version in (plain, shared)] == [b"ada", b"logged"]


@pytest.mark.parametrize(("path", "status"), [("a/../b", 400), ("x" * 1025, 400), ("w/below", 409), ("data", 409)])
def test_a_file_that_has_no_place_in_a_logged_model_is_refused(ada, path, status):
    model = logged_model(run_in("ada"), w="1", data__w="2")

    assert ada.put(address_of(model, path), b"3", content_type="text/plain").status_code == status
    assert stored_texts() == ["1", "2"]


@pytest.mark.parametrize(("status", "of_run"), [("UPLOAD_FAILED", "RUNNING"), ("PENDING", "KILLED")])
def test_a_model_that_failed_to_be_saved_is_not_registered(ada, status, of_run):
    model = logged_model(run_in("ada"), w="half")
    ask(ada, "PATCH", f"logged-models/{model.pk}", status=f"LOGGED_MODEL_{status}")
    ask(ada, "POST", "runs/update", run_id=model.source_run_id, status=of_run)

    assert "failed to be saved" in register_model(ada, f"models:/{model.pk}")["message"]


def test_a_point_about_a_model_that_is_gone_or_elsewhere_is_the_runs_alone(ada, job, managed):
    near, far = logged_model(run_in("ada")), logged_model(run_in("other"))
    metrics = [
        {"key": f"m{number}", "value": "NaN", "timestamp": 1000, "model_id": pk}
        for number, pk in enumerate([near.pk, far.pk, "m-gone"])
    ]

    for _ in range(2):
        assert ask(job, "POST", "runs/log-batch", run_id=managed.uuid.hex, metrics=metrics) == {}

    assert list(LoggedMetric.objects.values_list("owner", "key")) == [(near.pk, "m0")]
    assert ask(ada, "GET", f"logged-models/{near.pk}")["model"]["data"]["metrics"][0]["value"] == "NaN"
    assert set(Experiment.objects.get(pk=managed.pk).metrics) == {"m0", "m1", "m2"}


def test_a_jobs_secrets_are_masked_in_its_models(job, managed):
    leaked = [{"key": "token", "value": job_token(managed)}]

    ask(job, "POST", "logged-models", experiment_id="0", params=leaked, tags=leaked)
    ask(job, "POST", "registered-models/create", name="net", tags=leaked, description=job_token(managed))

    model, registered = LoggedModel.objects.get(), RegisteredModel.objects.get()
    stored = [model.params.get().value, model.tags.get().value, registered.tags.get().value, registered.description]
    assert set("".join(stored)) == {"*"}
    assert model.run == managed


def test_prompts_are_refused_clearly(ada):
    register_model(ada, uri_of(run_in("ada")))

    answers = [
        ask(ada, "POST", "registered-models/create", name="greeting", tags=[PROMPT]),
        ask(ada, "POST", "model-versions/create", name="net", source="dummy-source", tags=[PROMPT]),
        ask(ada, "POST", "registered-models/set-tag", name="net", **PROMPT),
        ask(ada, "GET", "registered-models/search", filter="tag.`mlflow.prompt.is_prompt` = 'true'"),
    ]

    assert {answer["message"] for answer in answers} == {
        "This server keeps no prompts: its registry is for models only."
    }


def test_no_search_makes_more_queries_for_more_rows(ada):
    def counts():
        model = logged_model(run := run_in("ada"), w="1")
        ask(ada, "POST", "runs/log-metric", run_id=run.uuid.hex, key="a", value=1, model_id=model.pk)
        register(ada, run, model.pk, aliases=["a"], tags={"a": "1"})
        found = []
        for search in (("POST", "logged-models"), ("GET", "registered-models"), ("GET", "model-versions")):
            with CaptureQueriesContext(connection) as queries:
                (rows,) = ask(ada, search[0], f"{search[1]}/search", experiment_ids=[str(run.project_id)]).values()
            found.append((len(rows), len(queries)))
        return found

    assert [(rows + 1, queries) for rows, queries in counts()] == counts()
