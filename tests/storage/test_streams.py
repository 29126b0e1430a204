import io

import pytest

from polyaxon.agent.files.folder import BLOCK, Folder
from polyaxon.storage.streams import as_file, copy_under_lease, reading_from


def test_blocks_of_any_size_read_as_one_file():
    file = as_file([b"ab", b"", b"c" * 100_000, b"d"])

    assert file.read(3) == b"abc"
    assert file.read() == b"c" * 99_999 + b"d"
    assert file.read() == b""


def test_closing_a_file_that_was_never_read_closes_its_source():
    source = io.BytesIO(b"unread")

    reading_from(source.read, source.close).close()

    assert source.closed


def test_a_copy_that_outlasts_its_lease_leaves_what_a_job_has_written_since(tmp_path):
    source, target = Folder(tmp_path / "source"), Folder(tmp_path / "target")
    for folder in (source, target):
        folder.path.mkdir()
    (source.path / "model").write_bytes(bytes(3 * BLOCK))
    renewals = iter(range(3))

    def confirm_lease():
        if next(renewals, None) is None:
            (target.path / "model").write_text("the job's")
            raise TimeoutError

    with pytest.raises(TimeoutError):
        copy_under_lease(source, "model", target, confirm_lease)

    assert {path.name: path.read_text() for path in target.path.iterdir()} == {"model": "the job's"}
