"""A job that leaves odd folders still ends, and can be stopped, backed up and deleted."""

import os
import signal
import subprocess
import sys

import pytest

from polyaxon.agent.files.tree import remove_tree
from polyaxon.server.ops.backup.files import scratch_folder
from tests.rig.waiting import wait_until

DEEP = "d/" * 1200 + "last"
DIG = """
    import os, sys, time

    def dig(top, name):
        os.chdir(top)
        for _ in range(1200):
            os.makedirs(name, exist_ok=True)
            os.chdir(name)
        with open("last", "a") as file:
            file.write("dug\\n")

    here, outputs = os.getcwd(), os.environ["POLYAXON_RUN_OUTPUTS_PATH"]
    dig(outputs, "d")
    dig(here, "w")
    if "far" in sys.argv:
        dig(outputs, "far-down")
    print("dug", flush=True)
    time.sleep(600 * ("stay" in sys.argv))
"""


@pytest.fixture
def scratch(tmp_path):
    yield tmp_path
    remove_tree(tmp_path)  # pytest's own removal recurses


@pytest.mark.slow
@pytest.mark.extended
def test_a_deep_folder_is_saved_resumed_from_downloaded_and_deleted(anywhere, scratch):
    first = anywhere.end_of(anywhere.submit("python dig.py", files={"dig.py": DIG}))
    second = anywhere.end_of(anywhere.client.resume(first["id"])["id"])
    assert first["status"] == "succeeded"
    assert second["status"] == "succeeded"

    assert anywhere.cli("outputs", second["id"], "--download", scratch).returncode == 0
    assert (scratch / DEEP).read_text() == "dug\ndug\n"
    for run in (first, second):
        anywhere.client.delete(run["id"])
    wait_until(lambda: not list(anywhere.home.path.glob(f"*/outputs/{first['outputs_key']}")), "its outputs to go")


@pytest.mark.slow
def test_a_job_with_deep_folders_is_stopped_and_backed_up_and_a_path_over_the_limit_is_named(own_platform, scratch):
    platform, restored, file = own_platform(), own_platform(), scratch / "backup.tar.gz"
    pk = platform.submit("python dig.py far stay", files={"dig.py": DIG})
    platform.until_logged(pk, "dug")
    platform.cli("stop", pk, "--force")
    stopped = platform.end_of(pk)
    key, named = stopped["outputs_key"], "the path that starts with 'far-down/far-down/"
    assert stopped["status"] == "stopped"

    [warning] = platform.json("server", "backup", file)["warnings"]
    assert warning.startswith(f"Not all of outputs/{key} is in the archive: {named}")
    restored.json("server", "restore", file)
    assert (restored.home.path / "storage/outputs" / key / DEEP).read_text() == "dug\n"
    remove_tree(restored.home.path / "storage")
    download = platform.cli("outputs", pk, "--download", scratch / "got")
    assert download.returncode == 1
    assert named in download.stderr
    assert (scratch / "got" / DEEP).exists()

    platform.client.delete(pk)
    left = ("storage/outputs/*", "run/*/*-1")
    wait_until(lambda: not [path for pattern in left for path in platform.home.path.glob(pattern)], "its files to go")


@pytest.mark.extended
@pytest.mark.cluster
def test_a_pod_that_leaves_a_path_over_the_limit_saves_the_rest_and_names_it(unshared):
    ended = unshared.end_of(unshared.submit("python dig.py far", files={"dig.py": DIG}))

    assert (ended["status"], ended["reason"]) == ("failed", "outputs_lost")
    assert "the path that starts with 'far-down/far-down/" in ended["message"]
    assert unshared.saved(ended["id"])[DEEP] == "dug\n"
    unshared.client.delete(ended["id"])
    wait_until(lambda: not list(unshared.home.path.glob(f"*/outputs/{ended['outputs_key']}")), "its outputs to go")


def test_an_outputs_folder_that_became_a_link_goes_with_delete_and_its_target_stays(local, tmp_path):
    (tmp_path / "data").write_text("kept")
    run = local.run(f'rmdir "$POLYAXON_RUN_OUTPUTS_PATH"; ln -s {tmp_path} "$POLYAXON_RUN_OUTPUTS_PATH"')
    link = local.home.path / "storage/outputs" / run["outputs_key"]
    assert link.is_symlink()

    local.client.delete(run["id"])

    wait_until(lambda: not link.is_symlink(), "the link to go")
    assert (tmp_path / "data").read_text() == "kept"


@pytest.mark.slow
def test_a_backup_that_is_killed_leaves_no_temporary_folder(own_platform, tmp_path):
    platform = own_platform()
    platform.run('truncate -s 100G "$POLYAXON_RUN_OUTPUTS_PATH/sparse"')
    command = [sys.executable, "-m", "polyaxon.server", "backup", tmp_path / "backup.tar.gz"]
    with subprocess.Popen(command, env=platform.env, start_new_session=True) as backup:
        try:
            wait_until(lambda: list(tmp_path.glob(".polyaxon-backup-*/archive")), "the backup to begin")
        finally:
            os.killpg(backup.pid, signal.SIGKILL)

    wait_until(lambda: not list(tmp_path.iterdir()), "the folder to go")
    remove_tree(platform.home.path / "storage/outputs")


def test_what_a_power_cut_left_goes_with_the_next_backup_but_not_the_folder_of_one_under_way(tmp_path):
    (tmp_path / "scratch-left").mkdir()
    (tmp_path / "scratch-left/.lock").touch()
    with scratch_folder(tmp_path, "scratch-") as under_way:
        for folder in tmp_path.iterdir():
            os.utime(folder, (0, 0))
        with scratch_folder(tmp_path, "scratch-") as new:
            assert set(tmp_path.iterdir()) == {under_way, new}
    assert list(tmp_path.iterdir()) == []
