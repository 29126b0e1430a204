import pytest

from polyaxon.agent.files.folder import Folder
from polyaxon.storage.address import Address
from polyaxon.storage.bucket import Bucket


@pytest.fixture(scope="session")
def whole_bucket(s3):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in s3.env.items():
            patch.setenv(name, value)
        bucket = Bucket.at(Address(s3.BUCKET))
        bucket.entry("ping")  # it reads the variables at its first call
    return bucket


@pytest.fixture
def bucket(s3, whole_bucket):
    return whole_bucket.below(Address.parse(s3.new_url()).prefix)


@pytest.fixture(params=["folder", pytest.param("bucket", marks=pytest.mark.services)])
def store(request, tmp_path):
    return Folder(tmp_path, "store") if request.param == "folder" else request.getfixturevalue("bucket")
