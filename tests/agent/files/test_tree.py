import os
import resource

import pytest

from polyaxon.agent.files.folder import Folder
from polyaxon.agent.files.tree import remove_tree, walk


def dig(top, name, depth):
    folder = os.open(top, os.O_RDONLY)
    for _ in range(depth):
        os.mkdir(name, dir_fd=folder)
        parent, folder = folder, os.open(name, os.O_RDONLY, dir_fd=folder)
        os.close(parent)
    with os.fdopen(os.open("last", os.O_WRONLY | os.O_CREAT, dir_fd=folder), "w") as file:
        file.write("deep")
    os.close(folder)


@pytest.fixture
def top(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    (tmp_path / "top").mkdir()
    yield tmp_path / "top"
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    remove_tree(tmp_path / "top")  # pytest's own removal recurses


def test_a_folder_deeper_than_the_stack_and_the_longest_path_is_listed_read_and_removed(top):
    dig(top, "folder", 1200)
    (top / "z").touch()
    folder, path = Folder(top), "folder/" * 1200 + "last"

    assert [entry.path for entry in folder.entries()] == [path, "z"]
    with folder.open(path)[1] as content:
        assert content.read() == b"deep"
    folder.remove(path)
    assert list(top.iterdir()) == [top / "z"]

    dig(top, "folder", 1200)
    folder.clear()
    assert not top.exists()


def test_a_folder_follows_its_content_and_one_that_is_declined_is_left_out(top):
    for path in ("a/b", "a.txt", "cache/c"):
        (top / path).parent.mkdir(exist_ok=True)
        (top / path).touch()
    (top / "link").symlink_to("a")

    found = [(node.path, node.is_folder) for node in walk(top, lambda node: node.name != "cache")]

    assert found == [("a.txt", False), ("a/b", False), ("a", True), ("link", False)]


def test_a_walk_stays_inside_when_its_folder_is_moved_out(top, tmp_path):
    (top / "a/b").mkdir(parents=True)
    for path in (top / "a/b/file", top / "a/z", tmp_path / "z"):
        path.write_text(path.parent.name)
    nodes = walk(top)
    assert next(nodes).path == "a/b/file"

    (top / "a/b").rename(tmp_path / "b")

    sizes = {node.path: os.lstat(node.name, dir_fd=node.parent).st_size for node in nodes if not node.is_folder}
    assert sizes == {"a/z": 1}


def test_a_link_is_removed_and_never_followed(top, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/kept").touch()
    for link in (top / "link", tmp_path / "outputs"):
        link.symlink_to(tmp_path / "data")

    remove_tree(top)
    Folder(tmp_path, "outputs").delete()

    assert sorted(tmp_path.rglob("*")) == [tmp_path / "data", tmp_path / "data/kept"]
