"""A job that has lost its supervisor may write on, so its folder is saved once more as it is removed."""

import json
import shutil

from polyaxon.backends.base import Attempt
from polyaxon.backends.local.backend import LocalBackend
from polyaxon.backends.local.kept_folder import KeptFolder
from polyaxon.backends.local.workspace import Workspace
from polyaxon.storage.layout import Storage


def test_a_last_save_that_fails_is_reported_before_the_folder_is_set_aside(tmp_path):
    backend, attempt = LocalBackend(tmp_path / "run", Storage(tmp_path)), Attempt(7, 1)
    workspace, outputs, logs = Workspace(tmp_path / "run/7-1"), tmp_path / "volume/outputs", tmp_path / "logs"
    job = workspace.job("master-0")
    for folder in (workspace.code, job.path, outputs, logs):
        folder.mkdir(parents=True)
    (workspace.path / "ports.json").write_text("{}")
    KeptFolder(workspace).restore(outputs, logs, [], {})
    job.record(started_at=0)
    KeptFolder(workspace).finish()
    (workspace.code / "model").write_text("late")
    shutil.rmtree(outputs.parent)

    assert not backend.remove(attempt)
    [record] = [json.loads(path.read_text()) for path in backend.spools(attempt)[attempt, "master-0"].iterdir()]
    assert backend.remove(attempt)

    place = tmp_path / "run/set-aside/7-1/code"
    assert f"could not be kept, and are set aside in {place}: " in record["warning"]
    assert (place / "model").read_text() == "late"
    assert backend.inventory() == set()
