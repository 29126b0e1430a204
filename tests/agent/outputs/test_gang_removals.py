"""Two replicas save real folders to one copy, in turns that the test chooses."""

import json
import shutil
import sys

import pytest

from polyaxon.agent.files import store
from polyaxon.agent.files.folder import Folder
from polyaxon.agent.outputs import saving
from polyaxon.agent.outputs.gang_removals import GangRemovals, RemovalWatch
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it runs in pods, and needs inotify")


class Replica:
    def __init__(self, name, root, marks):
        self.name, self.path, self.copy, self.marks = name, root / name, Folder(root / "copy"), marks
        self.path.mkdir()
        self.watch = RemovalWatch({"": self.path}) if name == "master" else None
        removals = GangRemovals(name, 2, self._exchange, self._remove, self.watch)
        self._saver = saving.Saver(Folder(self.path), self._send, [], on_sync=removals.on_sync)

    def write(self, folder):
        (self.path / folder).mkdir(exist_ok=True)
        (self.path / folder / self.name).touch()

    def remove(self, folder):
        shutil.rmtree(self.path / folder)
        if self.watch:
            wait_until(lambda: folder in dict(self.watch._noted.copy()), "the removal to be noted")

    def save(self, *, final=False):
        self._saver.save(final=final)
        return [entry.path for entry in self.copy.entries()]

    def _send(self, paths, removed):
        assert not removed
        for path in paths:
            store.copy(Folder(self.path), path, self.copy)

    def _exchange(self, mark, wants_all):
        self.marks[self.name] = json.loads(json.dumps(mark))
        return self.marks if wants_all else {}

    def _remove(self, job, removed):
        for entry in removed:
            for path in store.no_newer(self.copy, entry.path, entry.modified):
                self.copy.remove(path)


@pytest.fixture
def gang(tmp_path, monkeypatch):
    """The copy has the whole of checkpoint 1."""
    monkeypatch.setattr(saving, "SETTLED_AFTER", -1)
    marks = {}
    replicas = [Replica(name, tmp_path, marks) for name in ("master", "worker")]
    for replica in replicas:
        replica.write("1")
        replica.save()
    return replicas


def test_the_old_checkpoint_goes_with_all_its_shards_once_the_new_one_has_all_of_its_own(gang):
    master, worker = gang
    master.write("2")
    worker.write("2")
    master.remove("1")

    assert master.save() == ["1/master", "1/worker", "2/master"]
    worker.save()
    assert master.save() == ["2/master", "2/worker"]
    assert worker.save(final=True) == ["2/master", "2/worker"]


@pytest.mark.parametrize("order", [1, -1])
def test_checkpoints_that_no_scan_of_rank_0_saw_stay_away_whoever_ends_last(gang, order):
    master, worker = gang
    for step in (2, 3, 4):
        master.write(str(step))
        worker.write(str(step))
        master.remove(str(step - 1))

    first, last = gang[::order]

    assert {"1/master", "1/worker"} <= set(first.save(final=True))
    assert last.save(final=True) == ["4/master", "4/worker"]


def test_ranks_that_remove_their_own_shards_wait_until_they_have_saved_the_same_step(gang):
    master, worker = gang

    def step(number):
        for replica in gang:
            replica.write(str(number))
            replica.remove(str(number - 1))

    step(2)
    master.save()
    step(3)
    worker.save()
    step(4)
    assert master.save() == ["1/master", "1/worker", "2/master", "3/worker", "4/master"]

    for replica in (worker, master, worker):
        saved = replica.save()
    assert saved == ["4/master", "4/worker"]


def test_what_is_written_after_a_removal_or_in_a_folder_that_rank_0_has_again_stays(gang):
    master, worker = gang
    for replica in gang:
        replica.write("again")
    master.remove("again")
    master.remove("1")
    master.write("again")
    removed_at = dict(master.watch._noted)["1"]
    wait_until(lambda: worker.write("1") or (worker.path / "1/worker").stat().st_mtime > removed_at, "a later write")

    master.save(final=True)

    assert worker.save(final=True) == ["1/worker", "again/master", "again/worker"]
