"""A job may fill its folder with anything, also while the server reads it."""

import io
import os

import pytest

from polyaxon.agent.files.folder import Entry, Folder


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/file").write_text("private")
    return tmp_path / "outside"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "base/outputs").mkdir(parents=True)
    return Folder(tmp_path / "base", "outputs")


def test_a_fifo_is_neither_listed_nor_waited_for(folder):
    os.mkfifo(folder.path / "pipe")

    assert list(folder.entries()) == []
    for look in (folder.entry, folder.open):
        with pytest.raises(FileNotFoundError):
            look("pipe")


def test_nothing_is_read_removed_or_written_through_a_link_to_another_folder(folder, outside):
    (folder.path / "link").symlink_to(outside)

    assert [entry.path for entry in folder.entries()] == ["link"]
    assert list(folder.below("link").entries()) == []
    for look in (folder.entry, folder.open):
        with pytest.raises(FileNotFoundError):
            look("link/file")
    folder.remove("link/file")
    folder.below("link").clear()
    folder.put(Entry("link/file"), io.BytesIO(b"ours"))

    assert (outside / "file").read_text() == "private"
    assert (folder.path / "link/file").read_text() == "ours"


def test_a_folder_that_is_itself_swapped_for_a_link_is_empty(folder, outside):
    folder.path.rmdir()
    folder.path.symlink_to(outside)

    assert list(folder.entries()) == []
    with pytest.raises(FileNotFoundError):
        folder.open("file")
    folder.clear()
    assert (outside / "file").exists()


def test_a_parent_that_is_swapped_for_a_link_after_the_check_is_not_followed(folder, outside, monkeypatch):
    folder.put(Entry("parent/file"), io.BytesIO(b"ours"))
    folder.put(Entry("latest", link="parent/file"), io.BytesIO())
    resolve = os.path.realpath

    def resolve_then_swap(path):
        resolved = resolve(path)
        if resolved.endswith("parent/file"):
            (folder.path / "parent").rename(folder.path / "moved")
            (folder.path / "parent").symlink_to(outside)
        return resolved

    with monkeypatch.context() as patch:
        patch.setattr(os.path, "realpath", resolve_then_swap)
        with pytest.raises(FileNotFoundError):
            folder.open("latest")
