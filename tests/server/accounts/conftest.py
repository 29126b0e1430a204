import pytest

from polyaxon.server.accounts.models import User


@pytest.fixture(autouse=True)
def quick_hashes(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def member():
    return User.objects.create_user("member", password="right horse battery")


@pytest.fixture
def root():
    return User.objects.create_superuser("root")
