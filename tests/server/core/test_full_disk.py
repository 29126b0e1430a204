"""Each test fills a real file system under a real server."""

import contextlib
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import psycopg
import pytest

from polyaxon.client import ApiError
from tests.rig.services import Postgres
from tests.rig.waiting import wait_until
from tests.support.disks import small_disks
from tests.support.platform import Platform, polyaxonfile
from tests.support.production import Production

pytestmark = [pytest.mark.services, pytest.mark.extended]

RETENTION, SETTINGS = "polyaxon.server.ops.retention", "polyaxon.server.core.settings"

TRAINING = """
    import os, sys, time
    from pathlib import Path
    from polyaxon import tracking

    def after(gate):
        while not Path(sys.argv[1], gate).exists():
            time.sleep(0.02)

    tracking.log_metrics(step=0, loss=9)
    print("before", flush=True)
    after("full")
    for step in range(1, 2001):
        tracking.log_metrics(step=step, loss=1)
        print("while full", step, "x" * 100, flush=True)
    Path(sys.argv[1], "wrote").touch()
    after("end")
    tracking.log_metrics(step=5000, loss=0.5)
    print("after", flush=True)
"""


class Training:
    def __init__(self, platform, gates):
        self.gates = gates
        self.pk = platform.submit(f"python train.py {gates}", files={"train.py": TRAINING})
        platform.until_logged(self.pk, "before")

    def write_a_lot(self):
        (self.gates / "full").touch()
        wait_until((self.gates / "wrote").exists, "the job's lines")

    def end(self):
        (self.gates / "end").touch()


@pytest.fixture
def mount():
    with small_disks() as mount:
        yield mount


@pytest.fixture
def on_small_home(mount, tmp_path):
    disk = mount(tmp_path / "home")
    with contextlib.closing(Platform(tmp_path)) as platform:
        yield platform, disk


@pytest.fixture
def on_small_storage(mount, own_platform, tmp_path):
    disk = mount(tmp_path / "storage")
    return own_platform(POLYAXON_STORAGE_URL=f"file://{disk.path}"), disk


def http(platform, token=None):
    url, token = platform.client.url, token or platform.home.token_file.read_text()
    return httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, trust_env=False)


def fill_database(platform, disk):
    """SQLite writes on for as long as its journal's file has pages to use again."""
    client = platform.client
    project = client.me()["default_project"]
    disk.fill()
    for number in range(5000):
        try:
            client.update_project(project, description=str(number))
        except ApiError as error:
            return error
    pytest.fail("The database never ran out of room")


def integrity_of(platform):
    with contextlib.closing(sqlite3.connect(platform.home.path / "polyaxon.sqlite3")) as database:
        return database.execute("PRAGMA integrity_check").fetchall()


def test_a_full_database_refuses_writes_in_a_sentence_serves_reads_and_is_freed_by_a_deletion(on_small_home):
    platform, disk = on_small_home
    client = platform.client
    large = platform.run('echo hello; head -c 5000000 /dev/zero > "$POLYAXON_RUN_OUTPUTS_PATH/model"')["id"]
    external = http(platform).post("/api/2.0/mlflow/runs/create", json={}).json()["run"]["info"]["run_id"]
    unused_token = http(platform).post("/api/v1/tokens/", json={"name": "unused"}).json()["token"]
    link = platform.json("dashboard")["link"]
    sentence = (
        f"On the server, the disk that holds the database, in {disk.path}, is full. Try again once there is room."
    )

    refusal = fill_database(platform, disk)

    assert refusal.status == 507
    assert str(refusal) == sentence
    refused = platform.cli("run", "--no-upload", "-f", platform.write("true"))
    variables = re.escape(f"{disk.path}/run/environments/") + r"\w+\.json"  # which the command line sends first
    assert refused.returncode == 2
    assert re.fullmatch(
        f"On the server, the disk that holds {variables} is full. Try again once there is room.\n", refused.stderr
    )
    point = {"run_id": external, "key": "loss", "value": 1, "timestamp": 1}
    answer = http(platform).post("/api/2.0/mlflow/runs/log-metric", json=point)
    assert answer.status_code == 507
    assert answer.json() == {"error_code": "RESOURCE_EXHAUSTED", "message": sentence}
    page = sign_in(link)
    assert page.status_code == 507
    assert "The disk is full" in page.text
    assert sentence in page.text
    assert http(platform, unused_token).get(f"/api/v1/experiments/{large}/").json()["status"] == "succeeded"
    assert platform.cli("logs", large).stdout == "[master-0] hello\n"
    assert [file["size"] for file in client.outputs(large)] == [5_000_000]

    assert platform.cli("delete", large).returncode == 0

    assert http(platform).post("/api/2.0/mlflow/runs/log-metric", json=point).status_code == 200
    assert platform.run("true")["status"] == "succeeded"
    assert len(list(client.experiments())) == 2
    assert integrity_of(platform) == [("ok",)]


def sign_in(link):
    with httpx.Client(headers={"Accept": "text/html"}, trust_env=False) as browser:
        return browser.get(link)


def test_a_job_that_ends_on_a_full_home_keeps_its_exit_code_runs_once_and_says_what_it_lost(on_small_home, tmp_path):
    platform, disk = on_small_home
    training = Training(platform, tmp_path)
    fill_database(platform, disk)

    training.write_a_lot()
    training.end()
    wait_until(lambda: not platform.job_processes(training.pk), "the job's end")
    assert platform.get(training.pk)["status"] == "running"
    disk.make_room()

    ended = platform.end_of(training.pk)
    assert (ended["status"], ended["attempt"]) == ("succeeded", 1)
    assert [job["exit_code"] for job in ended["jobs"]] == [0]
    logs = platform.home.path / f"storage/logs/{training.pk}/1"
    assert f"master-0: some of its log was lost: the disk that holds {logs} is full" in platform.warnings(training.pk)
    assert integrity_of(platform) == [("ok",)]
    wait_until(lambda: not platform.leftovers(), "the job's folder to go")


def test_a_job_goes_on_after_a_full_home_and_its_log_and_history_mark_the_gap(on_small_home, tmp_path):
    platform, disk = on_small_home
    training = Training(platform, tmp_path)
    disk.fill()
    training.write_a_lot()
    disk.make_room()
    training.end()

    ended = platform.end_of(training.pk)

    assert (ended["status"], ended["metrics"]) == ("succeeded", {"loss": 0.5})
    lines = platform.logs(training.pk, "master-0").splitlines()
    assert (lines[0], lines[-1]) == ("before", "after")
    assert any("bytes of this log were lost here: the disk that holds" in line for line in lines)
    assert all(line.endswith("x" * 100) for line in lines if line.startswith("while full 1 "))
    assert "master-0: some of what it logged was lost: No space left on device" in platform.warnings(training.pk)


def test_a_server_that_cannot_start_on_a_full_home_says_so_and_starts_once_there_is_room(on_small_home):
    platform, disk = on_small_home
    sentence = f"The server cannot start: the disk that holds {disk.path} is full.\n"
    disk.fill()
    assert platform.cli("ls").stderr == sentence
    disk.make_room()
    pk = platform.run("true")["id"]
    platform.cli("server", "stop")

    disk.fill()
    refused = platform.cli("ls")

    assert (refused.returncode, refused.stderr) == (1, sentence)
    disk.make_room()
    assert platform.get(pk)["status"] == "succeeded"
    assert integrity_of(platform) == [("ok",)]


def test_a_full_storage_refuses_uploads_whole_and_takes_them_once_there_is_room(on_small_storage):
    platform, disk = on_small_storage
    api, file = http(platform), platform.write("true", files={"data": os.urandom(100_000)})
    run = api.post("/api/2.0/mlflow/runs/create", json={}).json()["run"]["info"]["run_id"]
    artifact, pk = f"/api/2.0/mlflow-artifacts/artifacts/{run}/model", next(platform.client.experiments())["id"]
    outputs = f"/api/v1/experiments/{pk}/outputs/?job=master-0"
    packed = subprocess.run(["tar", "-c", "data"], cwd=file.parent, capture_output=True, check=True).stdout
    sentence = f"On the server, the disk that holds {disk.path} is full. Try again once there is room."
    assert api.put(artifact, content=b"old").status_code == 200
    disk.fill()
    os.truncate(disk.path / "filler", (disk.path / "filler").stat().st_size - 20_000)  # so that each gets part way

    code, mlflow = platform.cli("run", "-f", file), api.put(artifact, content=bytes(100_000))
    saving = api.post(outputs, content=packed)

    assert (code.returncode, code.stderr) == (2, sentence + "\n")
    assert mlflow.status_code == 507
    assert mlflow.json() == {"error_code": "RESOURCE_EXHAUSTED", "message": sentence}
    assert saving.status_code == 507
    assert saving.json() == {"detail": sentence}
    assert sorted(path.name for path in disk.path.rglob("*") if path.is_file()) == ["filler", "model"]
    assert api.get(artifact).content == b"old"
    disk.make_room()
    assert api.post(outputs, content=packed).status_code == 204
    assert platform.json("run", "-f", file, "--wait")["status"] == "succeeded"


def test_a_full_folder_for_temporary_files_is_named(mount, own_platform, tmp_path):
    disk = mount(tmp_path / "tmp", megabytes=1)
    api = http(own_platform(TMPDIR=str(disk.path)))

    for size in (2_000_000, 5_000_000):  # Django stores the larger before any view sees it
        answer = api.put(f"/api/v1/code/{'0' * 64}/", content=bytes(size))
        assert answer.status_code == 507
        assert answer.json()["detail"].partition(". ")[0] == f"On the server, the disk that holds {disk.path} is full"


def test_a_run_waits_for_room_in_the_storage_instead_of_failing(on_small_storage):
    platform, disk = on_small_storage
    assert platform.client
    disk.use_up_inodes()

    pk = platform.submit("echo hello")

    waiting = platform.until(pk, lambda seen: seen["reason"] == "backend_unavailable")
    assert waiting["message"] == f"the disk that holds {disk.path}/outputs is full; trying again"
    disk.make_room()
    assert platform.end_of(pk)["status"] == "succeeded"
    assert platform.logs(pk) == "[master-0] hello\n"


def test_a_run_waits_for_room_for_its_supervisors_record(mount, own_platform):
    platform = own_platform()
    platform.run("true")
    platform.cli("server", "stop")
    root = next(platform.home.path.glob("run/*"))
    disk = mount(root)
    disk.fill()
    os.truncate(root / "filler", (root / "filler").stat().st_size - 2 * 4096)  # for the ports, and what is code

    pk = platform.submit("echo hello")

    platform.until(pk, lambda seen: seen["message"] == f"the disk that holds {root} is full; trying again")
    disk.make_room()
    ended = platform.end_of(pk)
    assert (ended["status"], ended["attempt"]) == ("succeeded", 1)
    assert platform.logs(pk) == "[master-0] hello\n"


def test_a_running_job_says_at_once_that_its_log_is_being_lost(on_small_storage, tmp_path):
    platform, disk = on_small_storage
    training = Training(platform, tmp_path)
    disk.fill()

    training.write_a_lot()

    assert wait_until(lambda: platform.warnings(training.pk), "a warning") == [
        f"master-0: some of its log was lost: the disk that holds {disk.path}/logs/{training.pk}/1 is full"
    ]
    training.end()
    assert platform.end_of(training.pk)["status"] == "succeeded"


@pytest.mark.cluster
def test_a_pods_log_and_outputs_wait_for_room_and_arrive_whole(mount, own_platform, tmp_path):
    disk = mount(tmp_path / "storage")
    platform = own_platform("kubernetes", shared_volume=False, POLYAXON_STORAGE_URL=f"file://{disk.path}")
    assert platform.client
    disk.fill()
    os.truncate(disk.path / "filler", (disk.path / "filler").stat().st_size - 10_000)  # so that a record is torn

    pk = platform.submit('seq 5000 | tee "$POLYAXON_RUN_OUTPUTS_PATH/numbers"')

    assert wait_until(lambda: platform.warnings(pk), "a warning")[0] == (
        f"master-0: its log waits on the node, since the disk that holds {disk.path}/logs/{pk}/1 is full"
    )
    platform.until(pk, lambda seen: "has ended" in seen["message"])
    disk.make_room()
    numbers = "".join(f"{number}\n" for number in range(1, 5001))
    assert platform.end_of(pk)["status"] == "succeeded"
    assert platform.logs(pk, "master-0") == numbers
    assert platform.saved(pk) == {"numbers": numbers}


def test_the_command_line_leaves_no_half_file_on_a_full_disk(mount, own_platform, tmp_path):
    platform, disk = own_platform(), mount(tmp_path / "disk", megabytes=1)
    pk = platform.run('seq 400000; cd "$POLYAXON_RUN_OUTPUTS_PATH"; echo small > a; seq 400000 > b')["id"]

    download = platform.cli("outputs", pk, "--download", disk.path)
    with (disk.path / "filler").open("w") as log:
        command = [sys.executable, "-m", "polyaxon", "logs", str(pk)]
        logs = subprocess.run(command, env=os.environ | platform.env, stdout=log, stderr=subprocess.PIPE, text=True)
    export = platform.cli("run", "--no-upload", "-f", platform.write("true"), "--export", disk.path / "objects.yaml")
    init = platform.cli("init", cwd=disk.path)

    assert (download.returncode, download.stderr) == (
        1,
        f"Error: The download is not complete: the disk that holds {disk.path} is full. What came is whole.\n",
    )
    assert (logs.returncode, logs.stderr) == (1, "Error: Could not write everything: a disk is full.\n")
    assert all(ended.returncode and "No space left on device" in ended.stderr for ended in (export, init))
    assert sorted(path.name for path in disk.path.iterdir()) == ["a", "filler"]


def test_a_full_postgresql_is_named_and_goes_on_once_there_is_room(redis, tmp_path):
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        postgres = Postgres(Path(folder))
        tables = stack.enter_context(small_disks())(Path(folder, "tables"))
        stack.callback(postgres.stop)
        postgres.start()
        (tables.path / "space").mkdir()
        os.chown(tables.path / "space", Path(folder).stat().st_uid, -1)
        platform = stack.enter_context(contextlib.closing(Production(tmp_path, postgres, redis, workers=1)))
        with psycopg.connect(postgres.url, autocommit=True) as connection:
            database = platform.env["POLYAXON_DATABASE_URL"].rpartition("/")[2]
            connection.execute(f"CREATE TABLESPACE small LOCATION '{tables.path}/space'")
            connection.execute(f"ALTER DATABASE {database} SET TABLESPACE small")
        platform.start()
        first = platform.run("true")["id"]
        large = polyaxonfile("true", params={"words": os.urandom(20_000).hex()})
        tables.fill()

        with pytest.raises(ApiError, match="On the server, the disk of the PostgreSQL server is full") as refusal:
            platform.client.submit("ada", large)

        assert refusal.value.status == 507
        assert [experiment["id"] for experiment in platform.client.experiments()] == [first]
        tables.make_room()
        assert platform.end_of(platform.client.submit("ada", large)["id"])["status"] == "succeeded"

        postgres.stop()  # as it does by itself when its write-ahead log has no room
        away = http(platform, platform.env["POLYAXON_TOKEN"]).get("/api/v1/me/", timeout=60)
        assert away.status_code == 503
        assert away.json() == {"detail": "The database is away."}


def test_retention_frees_a_home_that_is_too_full_to_note_the_expiry(on_small_home):
    platform, disk = on_small_home
    pk = platform.run('head -c 5000000 /dev/zero > "$POLYAXON_RUN_OUTPUTS_PATH/model"')["id"]
    with contextlib.closing(sqlite3.connect(disk.path / "polyaxon.sqlite3")) as database, database:
        database.execute("UPDATE experiments_experiment SET finished_at = '2020-01-01 00:00:00'")
    fill_database(platform, disk)

    subprocess.run(
        [sys.executable, "-m", "polyaxon.server", "shell", "-c", f"import {RETENTION} as r; r.expire()"],
        env=os.environ | platform.env | {"POLYAXON_OUTPUTS_RETENTION": "90d", "DJANGO_SETTINGS_MODULE": SETTINGS},
        check=True,
    )

    refused = platform.cli("outputs", pk)
    assert (refused.returncode, refused.stderr[:41]) == (2, "The outputs of experiment 1 expired on 20")
    assert platform.run("true")["status"] == "succeeded"
