import pytest

from polyaxon.storage.address import Address


@pytest.fixture(params=["folder", pytest.param("bucket", marks=[pytest.mark.services, pytest.mark.extended])])
def either_storage(request, settings, monkeypatch):
    if request.param == "bucket":
        s3 = request.getfixturevalue("s3")
        for name, value in s3.env.items():
            monkeypatch.setenv(name, value)
        settings.STORAGE_BUCKET = Address.parse(s3.new_url())


@pytest.fixture
def committing(django_capture_on_commit_callbacks):
    """A block at whose end all is done that waits for a commit."""
    return lambda: django_capture_on_commit_callbacks(execute=True)
