import pytest
from django.core.management import call_command
from rest_framework.test import APIClient

from polyaxon.server.accounts.tokens import issue_token
from polyaxon.server.experiments.gangs import job_token
from polyaxon.server.experiments.models import Experiment

pytestmark = pytest.mark.usefixtures("database")


def routes(experiment):
    """Every operation in the OpenAPI schema, aimed at this experiment."""
    schema = APIClient().get("/api/v1/schema/", {"format": "json"}).json()
    values = {
        "id": experiment.pk,
        "name": experiment.project.name,
        "digest": "0" * 64,
        "kind": "volume",
        "entry": "data",
        "username": "ada",
        "view": "best",
        "other": experiment.pk,
        "model_id": "m-" + "0" * 32,
    }
    found = [(method, path.format(**values)) for path, methods in schema["paths"].items() for method in methods]
    assert len(found) > 20
    return found


@pytest.mark.parametrize("header", ["Bearer", "Bearer wrong", "Bearer é", "Basic YTpi", "Bearer job.1.forged"])
def test_no_route_takes_a_bad_token(submit, header):
    client = APIClient(headers={"Authorization": header})

    assert {client.generic(method, path).status_code for method, path in routes(submit())} == {401}


def test_a_token_works_under_both_schemes(submit):
    token = issue_token(submit().user)

    for scheme in ("Bearer", "Token"):
        assert (
            APIClient().get("/api/v1/me/", headers={"Authorization": f"{scheme} {token}"}).json()["username"] == "ada"
        )


def test_a_job_token_ends_with_its_attempt(submit):
    experiment = submit()
    Experiment.objects.update(progress={"on_backend": True})
    job = APIClient(headers={"Authorization": f"Bearer {job_token(experiment)}"})
    outputs = f"/api/v1/experiments/{experiment.pk}/outputs/"
    assert job.get(outputs).status_code == 200

    Experiment.objects.update(attempt=2)

    assert job.get(outputs).status_code == 401


def test_the_schema_is_valid_openapi_with_no_guesswork(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")

    assert "/api/v1/experiments/{id}/stop/" in (tmp_path / "schema.yaml").read_text()
