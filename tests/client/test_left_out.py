"""What an upload leaves out stays home, and a job that misses it is told."""

import hashlib
import io
import tarfile

import pytest

from polyaxon.client import ApiError
from tests.support.platform import polyaxonfile

FILES = {".env": "TOKEN=sesame\n", ".gitignore": "data/\n", "train.py": "open('data/train.csv')"}


@pytest.mark.extended
def test_a_submission_says_what_it_left_out_and_a_job_that_fails_on_it_is_told(platform):
    file = platform.write("ls -A; python train.py", files=FILES)
    (file.parent / "data").mkdir()
    (file.parent / "data/train.csv").touch()

    result = platform.cli("run", "-f", file, "--follow")

    assert "Not uploaded: .env (credentials); data/ (ignored).\n" in result.stderr
    assert "] .gitignore\n" in result.stdout
    assert "] .env\n" not in result.stdout
    assert "'data/train.csv'. data/ was not uploaded, since an ignore file names it" in result.stderr + result.stdout


@pytest.mark.extended
def test_a_job_that_replaces_pythonpath_is_told_a_remedy_that_works(platform):
    script = "python -S -c 'from polyaxon import tracking'"  # with no installed packages, as in an image
    lost, mended = (platform.submit(f"PYTHONPATH={path} {script}") for path in ("src", "src:$PYTHONPATH"))

    assert platform.end_of(lost)["message"].endswith("do not replace it: `PYTHONPATH=src:$PYTHONPATH`")
    assert platform.end_of(mended)["status"] == "succeeded"


def test_the_python_client_uploads_a_folder_without_its_credentials(local):
    client, folder = local.client, local.write("true", files=FILES).parent

    pk = client.submit(client.me()["default_project"], polyaxonfile("cat .env"), **client.upload_folder(folder))["id"]

    assert "ask for it with the line `!.env` in .polyaxonignore" in local.end_of(pk)["message"]
    assert ".env was not uploaded" in local.end_of(client.restart(pk)["id"])["message"]


def test_the_python_client_sends_an_archive_with_credentials_only_if_it_asks_for_them(local):
    client, folder = local.client, local.write("true", files=FILES).parent

    def packed():
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz") as members:
            members.add(folder, ".")
        return hashlib.sha256(archive.getvalue()).hexdigest(), archive

    digest, archive = packed()
    with pytest.raises(ApiError, match=r"was not sent, since it holds credentials: \.env\. "):
        client.upload_code(digest, archive)
    assert not client.has_code(digest)

    (folder / ".polyaxonignore").write_text("!.env\n")
    digest, archive = packed()
    client.upload_code(digest, archive)
    assert client.has_code(digest)
