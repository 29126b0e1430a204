"""A worker freezes in the middle of an action, another takes over, and the first wakes. Jobs are real processes."""

import io
import tarfile

import pytest

from polyaxon.backends.base import Code
from polyaxon.backends.local import processes, workspace
from polyaxon.backends.local.workspace import Workspace
from polyaxon.server.controllers import lease
from polyaxon.server.experiments.backends import backend_named, remove_orphans
from tests.server.reconciling import reconciled, to_the_end

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]


@pytest.fixture
def freeze(monkeypatch):
    """The first call of `owner.name` waits until its lease is lost and `meanwhile` has run."""

    monkeypatch.setattr(lease, "TRUSTED_FOR", 0)

    def before(owner, name, meanwhile):
        original = getattr(owner, name)

        def frozen(*args, **kwargs):
            monkeypatch.setattr(owner, name, original)
            lease.forget_leases()
            meanwhile()
            return original(*args, **kwargs)

        monkeypatch.setattr(owner, name, frozen)

    return before


def snapshot(text):
    archive, member = io.BytesIO(), tarfile.TarInfo("train.py")
    member.size = len(text)
    with tarfile.open(fileobj=archive, mode="w:gz") as members:
        members.addfile(member, io.BytesIO(text))
    return Code(lambda: io.BytesIO(archive.getvalue()), archive.tell())


def test_a_slow_unpacking_leaves_the_folder_of_the_running_jobs_alone(submit, freeze, tmp_path):
    plan, folder, in_use = submit().plan, Workspace(tmp_path / "local" / "1-1"), {}

    def prepare_and_run():
        folder.prepare(plan, snapshot(b"as uploaded"))
        (folder.code / "train.py").write_text("as the job left it")
        in_use.update(inode=folder.code.stat().st_ino, addresses=folder.addresses())

    freeze(workspace, "unpack", prepare_and_run)
    folder.prepare(plan, snapshot(b"as uploaded"))

    assert (folder.code / "train.py").read_text() == "as the job left it"
    assert in_use == {"inode": folder.code.stat().st_ino, "addresses": folder.addresses()}
    assert list(folder.path.parent.iterdir()) == [folder.path]


@pytest.mark.parametrize(("owner", "name"), [(Workspace, "prepare"), (Workspace, "addresses"), (processes, "spawn")])
def test_a_worker_that_wakes_after_the_end_does_not_run_the_job_again(submit, freeze, tmp_path, owner, name):
    experiment, backend = reconciled(submit(f"echo ran >> {tmp_path}/runs")), backend_named("local")
    freeze(owner, name, lambda: to_the_end(experiment))

    assert reconciled(experiment).status == "succeeded"

    assert not any((folder.parent / "state.json").exists() for folder in backend.spools().values())
    remove_orphans(backend)
    assert backend.inventory() == set()
    assert (tmp_path / "runs").read_text() == "ran\n"
