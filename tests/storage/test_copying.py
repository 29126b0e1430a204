import pytest

from polyaxon.agent.files.folder import BLOCK, Folder
from polyaxon.storage.copying import copy_under_lease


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
