import os
import time

import pytest

from polyaxon.agent.files.folder import Folder
from polyaxon.agent.outputs import saving
from polyaxon.agent.server import TooLarge

LIMIT = 30


class Copy:
    def __init__(self, folder):
        self.folder, self.calls, self.is_down, self.refused = folder, [], False, []
        self.while_sending = lambda: None
        self.saver = saving.Saver(Folder(folder), self._send, list(Folder(folder).entries()))

    def write(self, name, modified=None):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(name)
        if modified:
            os.utime(self.folder / name, (modified, modified))

    def sent(self, *, final=False):
        self.calls = []
        self.saver.save(final=final)
        return self.calls

    def _send(self, paths, removed):
        if self.is_down:
            raise ConnectionError
        if sum((self.folder / path).stat().st_size for path in paths) > LIMIT:
            self.refused.append(paths)
            raise TooLarge("over the limit")
        self.while_sending()
        self.calls.append((paths, removed))


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "SETTLED_AFTER", 1000)
    (tmp_path / "restored").write_text("old")
    return Copy(tmp_path)


def test_only_changes_are_sent_oldest_first_and_removals_last(copy):
    copy.write("a-marker", modified=2)
    copy.write("checkpoint", modified=1)
    (copy.folder / "restored").unlink()

    assert copy.sent() == [(["checkpoint", "a-marker"], [])]
    assert copy.sent() == [([], ["restored"])]
    assert copy.sent() == []


def test_the_old_checkpoint_stays_while_the_new_one_is_being_written(copy):
    copy.write("new")
    (copy.folder / "restored").unlink()

    assert copy.sent() == []
    assert copy.sent(final=True) == [(["new"], []), ([], ["restored"])]


def test_a_removal_waits_for_all_new_files_but_not_for_those_that_come_later(copy):
    copy.write("a/settled", modified=1)
    copy.write("b/newer")
    (copy.folder / "restored").unlink()
    assert copy.sent() == [(["a/settled"], [])]
    assert copy.sent() == []

    copy.write("b/newer", modified=2)
    copy.write("c/newest")
    assert copy.sent() == [(["b/newer"], []), ([], ["restored"])]


def test_a_checkpoint_that_is_removed_just_before_the_next_is_written_waits_for_that(copy):
    (copy.folder / "restored").unlink()
    copy.write("next/config", modified=1)
    assert copy.sent() == [(["next/config"], [])]

    copy.write("next/weights")
    assert copy.sent() == []


@pytest.mark.parametrize("paths", [("a", "b"), ("c/a", "c/b"), ("c/a", "c/d/b"), ("c/d/a", "c/e/b")])
def test_a_checkpoint_is_sent_once_all_its_files_have_settled(copy, paths):
    first, last = paths
    copy.write(first, modified=1)
    copy.write(last)
    assert copy.sent() == []

    copy.write(last, modified=2)
    assert copy.sent() == [([first, last], [])]


def test_a_checkpoint_that_is_rewritten_in_place_is_not_mixed_with_the_one_before(copy):
    for name in ("last/model", "last/optimizer"):
        copy.write(name, modified=1)
    copy.sent()

    copy.write("last/model", modified=2)
    copy.write("last/optimizer")

    assert copy.sent() == []


def test_a_checkpoint_that_went_before_it_was_sent_replaces_nothing(copy):
    copy.write("second")
    (copy.folder / "restored").unlink()
    assert copy.sent() == []

    (copy.folder / "second").unlink()
    copy.write("third")
    assert copy.sent() == []


def test_a_checkpoint_that_goes_while_it_is_sent_replaces_nothing(copy):
    (copy.folder / "restored").unlink()
    copy.sent()
    copy.write("second", modified=1)
    copy.while_sending = lambda: (copy.folder / "second").unlink(missing_ok=True)
    assert copy.sent() == [(["second"], [])]

    copy.write("third", modified=2)
    assert copy.sent() == [(["third"], []), ([], ["restored"])]


def test_a_link_that_now_leads_out_is_removed_from_the_copy(copy):
    (copy.folder / "restored").unlink()
    (copy.folder / "restored").symlink_to("/etc")

    assert copy.sent(final=True) == [([], ["restored"])]


def test_a_file_that_never_settles_is_saved_in_the_end_and_then_holds_no_other_back(copy, monkeypatch):
    copy.write("log")
    assert copy.sent() == []

    monkeypatch.setattr(saving, "MAX_WAIT", 0)
    assert copy.sent() == [(["log"], [])]

    monkeypatch.setattr(saving, "MAX_WAIT", 1000)
    copy.write("log", modified=time.time() - 1)
    copy.write("model", modified=1)
    assert copy.sent() == [(["model"], [])]


def test_what_could_not_be_sent_is_sent_the_next_time(copy):
    copy.write("model", modified=1)
    copy.is_down = True
    with pytest.raises(ConnectionError):
        copy.sent()

    copy.is_down = False
    assert copy.sent() == [(["model"], [])]


def test_a_file_over_the_limit_is_tried_once_and_named_at_the_end_while_the_rest_is_saved_and_the_old_stays(copy):
    first, large, larger, last = "a" * 20, "b" * 40, "c" * 41, "d" * 20
    for moment, name in enumerate([first, large, larger, last], start=1):
        copy.write(name, modified=moment)
    (copy.folder / "restored").unlink()

    assert copy.sent() == [([first], []), ([last], [])]
    assert copy.refused == [[first, large, larger, last], [first, large], [large]]
    with pytest.raises(TooLarge, match=f"^all was saved but '{large}' and 1 more: over the limit$"):
        copy.sent(final=True)
    assert copy.calls == []
    assert len(copy.refused) == 3

    for name in (large, larger):
        (copy.folder / name).unlink()
    assert copy.sent(final=True) == [([], ["restored"])]
