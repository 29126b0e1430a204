import pytest
from rest_framework.test import APIClient

from polyaxon.server.accounts.models import User
from polyaxon.server.accounts.tokens import issue_token
from polyaxon.server.experiments.models import Experiment
from tests.support.platform import polyaxonfile


@pytest.fixture
def database(db, settings, tmp_path):
    """For tests that run the server's code in their own process: an empty database and an empty storage."""
    settings.STORAGE_ROOT = tmp_path / "storage"
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def member():
    return User.objects.create_user("member", password="right horse battery")


@pytest.fixture
def root():
    return User.objects.create_superuser("root")


@pytest.fixture
def ada():
    return signed_in("ada")


@pytest.fixture
def outsider():
    return signed_in("mallory")


@pytest.fixture
def submit(ada):
    """Submits to Ada's own project. No worker runs, so the experiment stays as it is stored."""

    def post(cmd="true", **options):
        response = ada.post("/api/v1/projects/ada/experiments/", {"content": polyaxonfile(cmd, **options)}, "json")
        assert response.status_code == 201, response.json()
        return Experiment.objects.get(pk=response.json()["id"])

    return post


def signed_in(username):
    return APIClient(headers={"Authorization": f"Bearer {issue_token(User.objects.create_user(username))}"})
