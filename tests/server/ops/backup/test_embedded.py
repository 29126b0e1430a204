"""`polyaxon server backup` and `restore`, for the embedded store."""

import contextlib
import gzip
import io
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tarfile
from functools import partial

import psutil
import pytest

from polyaxon.client import Client
from tests.rig.waiting import wait_until
from tests.support.stores import committed_stores, content_of, fill, rows

STORE = committed_stores()[-1]
ENDLESS = """
    import itertools, pathlib, time
    from polyaxon import tracking

    checkpoint = pathlib.Path(tracking.get_outputs_path(), "checkpoint")
    if checkpoint.exists():
        raise SystemExit(print("going on from", checkpoint.read_text()))
    checkpoint.write_text("epoch 1")
    for step in itertools.count():
        tracking.log_metrics(step=step, loss=step)
        print("step", step, flush=True)
        time.sleep(0.005)
"""


@pytest.fixture
def used(own_platform):
    """A home with a store, and no server yet."""
    platform = own_platform()
    STORE.unpack_as(platform.home)
    return platform


def files_in(folder):
    """Locks, and SQLite's companions, come of merely looking."""
    found = (path for path in folder.rglob("*") if path.is_file() and not path.name.endswith((".lock", "-shm", "-wal")))
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def refusal(result, status=2):
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


@pytest.mark.slow
def test_backup_then_restore_gives_the_same_experiments_logs_metrics_and_outputs(own_platform, tmp_path):
    original, restored, file = own_platform(), own_platform(), tmp_path / "backup.tar.gz"
    members_token = fill(original)
    before = content_of(original.client)

    backup = original.json("server", "backup", file)
    secrets = {name: (original.home.path / name).read_text() for name in ("secret-key", "token")}
    original.close()
    shutil.rmtree(original.home.path)
    restore = restored.json("server", "restore", file)

    assert content_of(restored.client) == before
    trained = before["experiments"][0]
    assert trained["metrics"]["loss"]["count"] == 603
    assert list(trained["outputs"]) == ["checkpoints/600.bin", "latest"]
    assert "rank 1 is done ✓" in restored.logs(1)
    assert backup == restore
    assert (backup["experiments"], backup["files"], backup["unfinished"], backup["warnings"]) == (6, 9, [], [])
    assert {name: (restored.home.path / name).read_text() for name in secrets} == secrets
    private = [file, restored.home.database, *(restored.home.path / name for name in secrets)]
    assert [path.stat().st_mode & 0o777 for path in private] == [0o600] * 4
    assert list(tmp_path.iterdir()) == [file]
    assert Client(restored.client.url, members_token).me()["username"] == "grace"
    assert restored.submit("true") == 8  # 7 was deleted


@pytest.mark.slow
def test_what_ran_at_the_backup_is_stopped_in_the_copy_and_can_be_resumed(own_platform, tmp_path):
    original, restored, file = own_platform(), own_platform(), tmp_path / "backup.tar.gz"
    hptuning = {"matrix": {"lr": {"values": [1]}}}
    group = original.submit("python train.py", files={"train.py": ENDLESS}, kind="group", hptuning=hptuning)
    [trial] = (found["id"] for found in wait_until(lambda: list(original.client.experiments(group=group)), "a trial"))
    original.until(trial, lambda seen: seen["metrics"].get("loss", 0) >= 20)

    assert original.json("server", "backup", file)["unfinished"] == [group, trial]
    assert restored.json("server", "restore", file)["unfinished"] == [group, trial]

    copy = restored.get(trial)
    assert (copy["status"], copy["message"]) == ("stopped", "it had not ended when the backup was made")
    assert [job["status"] for job in copy["jobs"]] == ["stopped"]
    steps = [point["step"] for point in restored.client.metrics(trial)["loss"]]
    assert steps == list(range(round(copy["metrics"]["loss"]) + 1))
    followed = restored.cli("logs", trial, "--follow").stdout
    assert "step 19\n" in followed
    assert original.cli("logs", trial).stdout.startswith(followed)

    resumed = restored.end_of(restored.client.resume(group)["id"])
    [successor] = restored.client.experiments(group=resumed["id"])
    assert resumed["status"] == "succeeded"
    assert restored.logs(successor["id"], "master-0") == "going on from epoch 1\n"
    names = {rows(each.home.database, "SELECT name FROM experiments_installation")[0] for each in (original, restored)}
    assert len(names) == 2
    assert original.get(trial)["status"] == "running"

    assert "run `polyaxon server stop` first" in refusal(original.cli("server", "restore", file, "--force"))
    original.cli("server", "stop")
    assert f"Experiment {trial} still runs" in refusal(original.cli("server", "restore", file, "--force"))


@pytest.mark.slow
def test_a_store_is_replaced_only_by_force_and_is_then_kept_aside(used):
    (used.home.path / "storage/logs/1/1/later.log").write_text("not in the backup")
    (used.home.path / "login.json").write_text("{}")
    before = files_in(used.home.path)

    assert "already holds a store" in refusal(used.cli("server", "restore", STORE.archive))
    assert files_in(used.home.path) == before
    said = used.cli("server", "restore", STORE.archive, "--force").stdout

    [aside] = used.home.path.glob("replaced-*")
    assert f"now in {aside};" in said
    assert before.keys() - files_in(aside).keys() == {"login.json", "polyaxon-backup.json"}
    assert files_in(aside).items() <= before.items()
    assert not (used.home.path / "storage/logs/1/1/later.log").exists()
    assert (used.home.path / "storage/logs/1/1/master-0.log").exists()


def with_members(*added, replacing=None):
    """The committed backup, with further members or other content."""
    buffer = io.BytesIO()
    with tarfile.open(STORE.archive) as source, tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as target:
        for member in source:
            content = source.extractfile(member).read() if member.isreg() else b""
            content = (replacing or {}).get(member.name, bytes)(content)
            member.size = len(content)
            target.addfile(member, io.BytesIO(content))
        for name, kind, link in added:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, link
            target.addfile(member)
    return buffer.getvalue()


def with_member(name, kind=tarfile.REGTYPE, link=""):
    return partial(with_members, (name, kind, link))


def with_changed(name, change):
    return partial(with_members, replacing={name: change})


def with_a_wrong_byte_in_a_log():
    """It still unpacks, so only the checksum can tell."""
    stored = gzip.compress(gzip.decompress(STORE.archive.read_bytes()), compresslevel=0)
    assert b"rank 1 is done" in stored
    return stored.replace(b"rank 1 is done", b"rank 7 is done")


BAD_ARCHIVES = {
    "empty": (bytes, "is not a backup"),
    "text": (lambda: b"version: 1\n", "is not a backup"),
    "another tar": (lambda: gzip.compress(tarfile.TarInfo("model.json").tobuf() + bytes(1024)), "is not a backup"),
    "half": (lambda: STORE.archive.read_bytes()[: STORE.archive.stat().st_size // 2], "is cut short"),
    "all but a byte": (lambda: STORE.archive.read_bytes()[:-1], "is cut short"),
    "wrong byte": (with_a_wrong_byte_in_a_log, "is damaged (CRC check failed"),
    "newer format": (
        with_changed("polyaxon-backup.json", lambda _: json.dumps({"format": 2, "version": "9.0"}).encode()),
        "made by a newer version of Polyaxon, 9.0, in format 2",
    ),
    "newer database": (
        with_changed("polyaxon.sqlite3", lambda content: content.replace(b"0002_allowed", b"9999_allowed")),
        "written by a newer version of Polyaxon",
    ),
    "broken database": (with_changed("polyaxon.sqlite3", lambda content: content[:9000]), "database is damaged"),
    "upwards": (with_member("storage/logs/../../../../escaped"), "damaged or unsafe"),
    "stranger": (with_member("login.json"), "damaged or unsafe"),
    "link as a log": (with_member("storage/logs/1/1/a.log", tarfile.SYMTYPE, "../../../../token"), "damaged or unsafe"),
    "hard link": (with_member("storage/outputs/key/file", tarfile.LNKTYPE, "token"), "damaged or unsafe"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", BAD_ARCHIVES)
def test_a_bad_archive_is_refused_and_changes_nothing(used, case):
    make, words = BAD_ARCHIVES[case]
    (used.folder / "bad.tar.gz").write_bytes(make())
    before = files_in(used.folder)

    assert words in refusal(used.cli("server", "restore", "bad.tar.gz", "--force", "--json"))

    assert files_in(used.folder) == before


@pytest.mark.slow
def test_nothing_is_written_through_a_link_among_the_outputs(own_platform, tmp_path):
    platform, outside = own_platform(), tmp_path / "outside"
    outside.mkdir()
    link = ("storage/outputs/key/data", tarfile.SYMTYPE, str(outside))
    (tmp_path / "links.tar.gz").write_bytes(with_members(link, ("storage/outputs/key/data/file", tarfile.REGTYPE, "")))

    platform.json("server", "restore", tmp_path / "links.tar.gz")

    assert list(outside.iterdir()) == []


@pytest.mark.slow
def test_a_backup_replaces_only_a_backup_and_leaves_out_what_the_database_does_not_know(used):
    later = used.home.path / "storage/logs/99/1/master-0.log"
    later.parent.mkdir(parents=True)
    later.write_text("of an experiment that began after the database was copied")
    shutil.copy(STORE.archive, file := used.folder / "backup.tar.gz")

    assert "is not a backup, so it is not replaced" in refusal(used.cli("server", "backup", used.home.database))
    assert "There is no folder" in refusal(used.cli("server", "backup", "missing/backup.tar.gz"))
    assert "use pg_dump" in refusal(used.cli("server", "backup", file, env={"POLYAXON_DATABASE_URL": "postgres://"}))
    assert "nothing to back up" in refusal(used.cli("server", "backup", file, env={"POLYAXON_HOME": "elsewhere"}))
    assert used.cli("server", "backup", file).returncode == 0

    assert file.read_bytes() != STORE.archive.read_bytes()
    with tarfile.open(file) as new, tarfile.open(STORE.archive) as old:
        assert sorted(new.getnames()) == sorted(old.getnames())


@pytest.mark.slow
def test_a_large_output_is_streamed_and_a_backup_that_fails_leaves_the_last_one(used, own_platform, tmp_path):
    checkpoint = next(used.home.path.glob("storage/outputs/*/checkpoints")) / "large"
    with checkpoint.open("wb") as content:
        content.write(random.Random(0).randbytes(5 * 2**20))
        content.truncate(300 * 2**20)
    restored, file = own_platform(), tmp_path / "backup.tar.gz"
    shutil.copy(STORE.archive, file)

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21))

    command = [sys.executable, "-m", "polyaxon", "server", "backup", file]
    failed = subprocess.run(command, env=os.environ | used.env, preexec_fn=limit_files, capture_output=True, text=True)
    assert "The backup failed, and nothing was changed" in refusal(failed, status=1)
    assert list(tmp_path.iterdir()) == [file]
    assert file.read_bytes() == STORE.archive.read_bytes()

    for platform, action in [(used, "backup"), (restored, "restore")]:
        with platform.spawn("server", action, file) as process:
            peak = 0
            while process.poll() is None:  # rusage would count what pytest itself had at the fork
                peak = max(peak, memory_soon(process))
        assert process.returncode == 0
        assert 0 < peak < 200 * 2**20
    copy = restored.home.path / checkpoint.relative_to(used.home.path)
    assert subprocess.run(["cmp", checkpoint, copy]).returncode == 0
    copy.unlink()


def memory_soon(process):
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(0.01)
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(process.pid).memory_info().rss
    return 0


@pytest.mark.slow
def test_a_folder_elsewhere_is_filled_only_if_it_is_empty_and_is_backed_up_from_there(own_platform, tmp_path):
    folder = tmp_path / "storage"
    platform, second = (own_platform(POLYAXON_STORAGE_URL=folder.as_uri()) for _ in range(2))
    (tmp_path / "cut.tar.gz").write_bytes(STORE.archive.read_bytes()[:-1])

    assert "is cut short" in refusal(platform.cli("server", "restore", tmp_path / "cut.tar.gz"))
    assert files_in(folder) == {}
    count = platform.json("server", "restore", STORE.archive)["files"]
    assert "already holds code, logs or outputs" in refusal(second.cli("server", "restore", STORE.archive, "--force"))

    STORE.assert_is_served_at(platform.client.url)
    unset = {"POLYAXON_STORAGE_URL": ""}
    assert platform.json("server", "backup", "again.tar.gz", env=unset)["files"] == count == len(files_in(folder))


@pytest.mark.extended
@pytest.mark.services
def test_a_bucket_stays_out_of_the_archive_and_its_later_logs_pass_to_no_new_experiment(own_platform, s3, tmp_path):
    bucket = {"POLYAXON_STORAGE_URL": s3.new_url(), **s3.env}
    original, restored, file = own_platform(**bucket), own_platform(**bucket), tmp_path / "backup.tar.gz"
    first = original.run("echo first")["id"]

    backup = original.json("server", "backup", file)
    later = original.run("echo later")["id"]
    original.close()

    [warning] = backup["warnings"]
    assert backup["files"] == 0
    assert f"They are in {bucket['POLYAXON_STORAGE_URL']}" in warning
    assert "Set POLYAXON_STORAGE_URL" in refusal(own_platform().cli("server", "restore", file))
    restored.json("server", "restore", file)
    assert restored.logs(first, "master-0") == "first\n"
    assert restored.submit("true") == later + 1


@pytest.mark.extended
@pytest.mark.cluster
def test_a_copy_in_the_same_namespace_leaves_the_originals_pods_alone(own_platform, tmp_path):
    original, file = own_platform("kubernetes"), tmp_path / "backup.tar.gz"
    restored = own_platform(**{name: value for name, value in original.env.items() if name != "POLYAXON_HOME"})
    pk = original.submit("echo begun; sleep 600")
    original.until_logged(pk, "begun")

    assert "Outputs on volumes are not in the archive" in original.json("server", "backup", file)["warnings"][0]
    [advice] = restored.json("server", "restore", file)["warnings"]
    assert restored.run("true")["status"] == "succeeded"  # by now its monitor has looked for orphans

    assert restored.get(pk)["status"] == "stopped"
    assert original.get(pk)["status"] == "running"
    [pod] = original.pods(pk).values()
    assert "deletionTimestamp" not in pod["metadata"]
    assert f"-l polyaxon/installation={pod['metadata']['labels']['polyaxon/installation']}`" in advice


@pytest.mark.slow
def test_a_backup_holds_the_files_of_a_version_whose_run_is_gone(own_platform, tmp_path):
    original, restored, file = own_platform(), own_platform(), tmp_path / "backup.tar.gz"
    run = original.run('printf trained > "$POLYAXON_RUN_OUTPUTS_PATH/weights"')["id"]
    original.client.register_model("net", experiment=run, aliases=["champion"])
    original.client.delete(run)

    backup = original.json("server", "backup", file)
    restored.json("server", "restore", file)
    restored.json("model", "download", "net@champion", tmp_path / "model")

    assert (backup["files"], backup["warnings"]) == (1, [])
    assert files_in(tmp_path / "model") == {"weights": b"trained"}
