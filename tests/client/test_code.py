"""The code that a run gets, and what is recorded about it."""

import os
import subprocess

import pytest


def git(folder, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", "-C", folder, *identity, *args], check=True, capture_output=True, text=True).stdout


@pytest.mark.slow
def test_the_commit_and_changes_since_are_recorded_and_a_branch_can_be_asked_for(local):
    file = local.write("cat version", files={"version": "1\n"})
    git(file.parent, "init")
    git(file.parent, "add", ".")
    git(file.parent, "commit", "-m", "first")
    git(file.parent, "branch", "stable")
    commit = git(file.parent, "rev-parse", "HEAD").strip()

    def run(*options):
        experiment = local.json("run", "-f", file, *options, "--wait")
        return experiment["commit"], experiment["dirty"], local.logs(experiment["id"], "master-0")

    assert run() == (commit, False, "1\n")
    (file.parent / "version").write_text("2\n")
    assert run() == (commit, True, "2\n")
    override = local.folder / "branch.yaml"
    override.write_text("build: {image: python, branch: stable}")
    assert run("-f", override) == (commit, False, "1\n")
    override.write_text("build: {image: python, commit: abc1234}")
    assert (
        "asks for the code at 'abc1234', which git does not know" in local.cli("run", "-f", file, "-f", override).stderr
    )


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize("anywhere", ["local", pytest.param("unshared", marks=pytest.mark.cluster)], indirect=True)
def test_large_code_shows_progress_is_sent_once_and_keeps_its_modes(anywhere):
    files = {"data.bin": os.urandom(21 * 10**6), "key": "", "run.sh": "stat -c '%n %a %s' key data.bin"}
    file = anywhere.write("./run.sh", files=files)
    for name, mode in {"data.bin": 0o664, "key": 0o400, "run.sh": 0o755}.items():
        (file.parent / name).chmod(mode)

    first = anywhere.cli("run", "-f", file, "--follow")
    second = anywhere.cli("run", "-f", file)

    assert "[master-0] key 400 0\n[master-0] data.bin 664 21000000\n" in first.stdout
    assert "Uploading the code: 21 MB of 21 MB (100%)" in first.stderr
    assert second.returncode == 0
    assert "Uploading" not in second.stderr
