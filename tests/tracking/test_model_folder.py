"""What `download_model` does to a folder that has been used. The server's answers are stand-ins."""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from polyaxon import tracking
from polyaxon.tracking import models

OLD = {"config": "1", "model.bin": "old", "shards/a/0": "old", "vocabulary": "old"}
NEW = {"config": "2", "model.safetensors": "new", "vocabulary/words": "new"}


@pytest.fixture
def versions(monkeypatch):
    """The files of each version of a model, by its number. The server has lost those that are None."""
    served = {"1": OLD, "2": NEW}

    def find(route):
        number = parse_qs(urlsplit(route).query)["version"][0]
        files = [{"path": path, "size": len(text or ""), "executable": False} for path, text in served[number].items()]
        return {"id": number, "location": "", "files": files}

    def request(route):
        if (text := served[route.split("/")[1]][parse_qs(urlsplit(route).query)["path"][0]]) is None:
            raise tracking.ModelError("It is gone.")
        return io.BytesIO(text.encode())

    monkeypatch.setattr(models, "_find", find)
    monkeypatch.setattr(models, "_request", request)
    return served


def texts(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != ".polyaxon-downloaded"]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_a_version_replaces_the_one_before_and_the_users_files_stay(versions, tmp_path):
    (tmp_path / "notes").write_text("mine")

    for number in "1212":
        assert tracking.download_model(f"net/{number}", tmp_path) == str(tmp_path)
        assert texts(tmp_path) == versions[number] | {"notes": "mine"}

    assert not (tmp_path / "shards").exists()


@pytest.mark.parametrize("path", ["config", "model.bin", "model.safetensors"])
def test_a_file_that_the_user_wrote_is_neither_replaced_nor_removed(versions, tmp_path, path):
    tracking.download_model("net/1", tmp_path)
    (tmp_path / path).write_text("own")

    with pytest.raises(tracking.ModelError, match=f"{path} .* another folder"):
        tracking.download_model("net/2", tmp_path)

    assert texts(tmp_path) == OLD | {path: "own"}


@pytest.mark.parametrize(("own", "new"), [("tokens", "tokens/words"), ("tokens/words", "tokens")])
def test_a_file_and_a_folder_of_one_name_are_found_before_anything_is_removed(versions, tmp_path, own, new):
    versions["3"] = {new: "new"}
    tracking.download_model("net/1", tmp_path)
    (tmp_path / own).parent.mkdir(exist_ok=True)
    (tmp_path / own).write_text("own")

    with pytest.raises(tracking.ModelError, match=f"{own} .* another folder"):
        tracking.download_model("net/3", tmp_path)

    assert texts(tmp_path) == OLD | {own: "own"}


def test_an_empty_folder_that_another_rank_has_yet_to_remove_is_no_obstacle(versions, tmp_path):
    (tmp_path / "vocabulary/inner").mkdir(parents=True)

    tracking.download_model("net/1", tmp_path)

    assert texts(tmp_path) == OLD


def test_a_file_of_the_users_that_equals_the_versions_is_no_obstacle(versions, tmp_path):
    (tmp_path / "config").write_text("2")

    tracking.download_model("net/2", tmp_path)

    assert texts(tmp_path) == NEW


def test_a_download_that_fails_leaves_the_version_before_whole(versions, tmp_path):
    versions["3"] = {"config": "3", "model.bin": None}
    tracking.download_model("net/1", tmp_path)

    with pytest.raises(tracking.ModelError, match="It is gone"):
        tracking.download_model("net/3", tmp_path)

    assert texts(tmp_path) == OLD


def test_ranks_may_download_into_one_folder_at_once(versions, tmp_path):
    with ThreadPoolExecutor(4) as ranks:
        for number in "12" * 10:
            list(ranks.map(tracking.download_model, [f"net/{number}"] * 4, [tmp_path] * 4))
            assert texts(tmp_path) == versions[number]


def test_the_list_of_downloaded_files_is_no_part_of_a_model(versions, tmp_path):
    versions["3"] = OLD | {".polyaxon-downloaded": "registered with the outputs"}

    for number in "32":
        tracking.download_model(f"net/{number}", tmp_path)

    assert {inside for _, inside in models._files_of(tmp_path, tmp_path / "outputs")} == set(NEW)


def test_a_new_temporary_folder_has_only_the_version(versions, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    names = {path.name for path in Path(tracking.download_model("net/2")).iterdir()}

    assert names == {"config", "model.safetensors", "vocabulary"}
