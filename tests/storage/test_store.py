"""What a folder and a bucket both promise."""

import io
import random
import tracemalloc

import pytest

from polyaxon.agent.files.folder import BadPath, Entry
from polyaxon.agent.files.store import overwrite


def put(store, path, content=b"content"):
    store.put(Entry(path, len(content)), io.BytesIO(content))


def link(store, path, target):
    store.put(Entry(path, link=target), io.BytesIO())


def read(store, path, start=0):
    with store.open(path, start)[1] as content:
        return content.read()


def paths(store, after=""):
    return [entry.path for entry in store.entries(after)]


class Source:
    """Cannot seek, gives less than it is asked for, and may break at its end."""

    def __init__(self, size, *, breaks=False):
        self.left, self.breaks = size, breaks

    def read(self, size):
        if not self.left and self.breaks:
            raise EOFError
        size = min(size, self.left, 300_000)
        self.left -= size
        return bytes(size)


@pytest.mark.parametrize("path", ["plain", "deep/er/file.txt", "sp ace/+%20?#&=é€😀", ".hidden"])
def test_a_file_comes_back_with_its_mode_and_exact_time(store, path):
    entry = Entry(path, 5, 1700000000.123456, 0o750)
    store.put(entry, io.BytesIO(b"hello"))

    found, content = store.open(path)

    with content:
        assert store.entry(path) == entry
        assert found == entry
        assert content.read() == b"hello"
    assert [(listed.path, listed.size) for listed in store.entries()] == [(path, 5)]


@pytest.mark.parametrize("content", [b"", b"hello"])
@pytest.mark.parametrize("start", [0, 2, 5, 2**40])
def test_a_file_is_read_from_any_start(store, content, start):
    put(store, "file", content)

    entry, found = store.open("file", start)

    with found:
        assert entry.size == len(content)
        assert found.read() == content[start:]


def test_entries_come_in_order_from_any_point(store):
    names = ["a/b/c", "a/d", "b", "c/e", "é"]
    for name in reversed(names):
        put(store, name)

    assert paths(store) == names
    assert [paths(store, after) for after in names] == [names[n + 1 :] for n in range(len(names))]
    assert paths(store, "a/c") == names[1:]


def test_names_that_sort_around_the_slash_are_each_listed_once(store):
    names = ["a-b", "a.txt", "a/b", "a/c", "a0"]
    for name in names:
        put(store, name)

    assert sorted(listed := paths(store)) == names
    assert [paths(store, after) for after in listed] == [listed[n + 1 :] for n in range(len(names))]


def test_what_is_below_a_prefix_is_apart_from_its_neighbours(store):
    for name in ("1/a", "1/b/c", "10/a"):
        put(store, name)
    assert paths(store.below("1")) == ["a", "b/c"]

    store.below("1").clear()
    store.below("10/a").clear()
    store.below("absent").clear()

    assert paths(store) == ["10/a"]


@pytest.mark.parametrize("path", ["absent", "folder", "folder/file/below"])
def test_what_is_no_file_is_not_found_and_removing_it_does_nothing(store, path):
    put(store, "folder/file")

    for look in (store.entry, store.open):
        with pytest.raises(FileNotFoundError):
            look(path)
    store.remove(path)

    assert paths(store) == ["folder/file"]


def test_a_file_and_a_folder_never_share_a_name(store):
    put(store, "name")
    put(store, "name/deep/inner")
    assert paths(store) == ["name/deep/inner"]

    with pytest.raises(IsADirectoryError):
        put(store, "name")
    overwrite(store, Entry("name", 4), io.BytesIO(b"file"))
    assert paths(store) == ["name"]
    assert read(store, "name") == b"file"

    store.remove("name")
    assert paths(store) == []


@pytest.mark.parametrize("path", ["../beside", "a/../../beside", "/etc/passwd", "a//b", "a/", ".", "", "a\0b"])
def test_a_path_that_is_not_plain_is_refused(store, path):
    put(store, "beside")
    inner = store.below("inner")

    for use in (inner.entry, inner.open, inner.remove, inner.below, lambda path: put(inner, path)):
        with pytest.raises(BadPath):
            use(path)
    assert paths(store) == ["beside"]


def test_a_read_from_far_beyond_the_end_is_empty(store):
    put(store, "model", b"weights")

    assert read(store, "model", 2**62) == b""


def test_links_are_followed_while_they_stay_inside(store):
    put(store, "step-3/model", b"weights")
    link(store, "latest", "step-3")
    link(store, "best/model", "../latest/./model")

    assert read(store, "latest/model") == b"weights"
    assert read(store, "best/model", 1) == b"eights"
    assert store.open("best/model", 7)[0][:2] == ("best/model", 7)
    assert store.entry("best/model").link == "../latest/./model"


@pytest.mark.parametrize(
    ("target", "path"),
    [("../beside", "link"), ("..", "link/beside"), ("/file", "link"), ("link", "link"), ("absent", "link")],
)
def test_a_link_that_leads_out_or_nowhere_is_kept_but_not_followed(store, target, path):
    inner = store.below("inner")
    for name in ("beside", "inner/beside", "inner/file"):
        put(store, name)
    link(inner, "link", target)

    with pytest.raises(FileNotFoundError):
        inner.open(path)
    assert inner.entry("link").link == target


@pytest.mark.parametrize("size", [100, 9 << 20])
def test_a_put_that_breaks_leaves_the_earlier_file(store, size):
    put(store, "file", b"earlier")

    with pytest.raises(EOFError):
        store.put(Entry("file", size + 1), Source(size, breaks=True))

    assert paths(store) == ["file"]
    assert read(store, "file") == b"earlier"


@pytest.mark.parametrize("size", [8 << 20, (16 << 20) + 1])
def test_a_file_of_several_parts_arrives_intact(store, size):
    content, entry = random.Random(0).randbytes(size), Entry("large", size, 1700000000.5, 0o600)

    store.put(entry, io.BytesIO(content))

    assert store.entry("large") == entry
    assert read(store, "large", 3) == content[3:]


def test_memory_does_not_grow_with_a_files_size(store):
    size = 64 << 20
    tracemalloc.start()
    try:
        store.put(Entry("large", size), Source(size))
        with store.open("large")[1] as content:
            received = sum(map(len, iter(lambda: content.read(1 << 20), b"")))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert received == size
    assert peak < size / 2
