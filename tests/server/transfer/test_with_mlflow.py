"""MLflow's own client sees the same in an import as in its source."""

import hashlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import uuid
from contextlib import closing
from pathlib import Path

import pytest

from tests.server.integrations.mlflow.side_by_side import PROGRAMS, QUIET, mlflow_server, wait_for
from tests.server.transfer.sources import old_database, run_row

pytestmark = [
    pytest.mark.frameworks,
    pytest.mark.extended,
    pytest.mark.timeout(1500),
    pytest.mark.usefixtures("cluster"),
]


@pytest.fixture(scope="module")
def lab_process():
    command = [PROGRAMS / "python", "-P", Path(__file__).with_name("lab.py")]
    env = os.environ | QUIET | {"MLFLOW_ALLOW_FILE_STORE": "true"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=env, process_group=0, **pipes) as process:
        yield process
        os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def lab(lab_process, tmp_path):
    def run(command, uri, **env):
        print(json.dumps([command, str(uri), str(tmp_path), env]), file=lab_process.stdin, flush=True)
        answer = json.loads(lab_process.stdout.readline())
        assert "crash" not in answer, answer["crash"]
        return answer["result"]

    return run


@pytest.fixture
def same(lab):
    def check(source, platform):
        token = platform.home.token_file.read_text().strip()
        theirs, ours = lab("read", source), lab("read", platform.client.url, MLFLOW_TRACKING_TOKEN=token)
        for part in theirs:
            assert ours[part] == theirs[part], part
        return ours

    return check


def imported(platform, *args, **options):
    assert platform.client.me()
    result = platform.cli("import", "mlflow", *args, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def digests(folder):
    return {path: path.is_file() and hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*")}


def test_a_database_that_is_imported_after_a_kill_gives_the_same_answers(own_platform, lab, same, tmp_path):
    lab("fill", uri := f"sqlite:///{tmp_path}/mlflow.db")
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database, database:
        (run,) = database.execute("SELECT run_uuid FROM runs WHERE name = 'long'").fetchone()
        points = ((step / 7, 1_500_000_000_000 + step, step, run) for step in range(140_000))
        database.executemany(
            "INSERT INTO metrics (key, value, timestamp, step, run_uuid, is_nan) VALUES ('odd', ?, ?, -?, ?, 0)", points
        )
    before, platform = digests(tmp_path), own_platform()
    client = platform.client
    with platform.spawn("import", "mlflow", uri) as process:
        assert process.stderr.readline().startswith("Runs: 0 of 9")  # the runs are there, and their points are not
        process.kill()
    assert list(client.models()) == []

    done = imported(platform, uri)

    assert digests(tmp_path) == before
    assert (done["runs"]["same"], done["versions"]["new"]) == (9, 2)
    assert same(uri, platform)["predictions"] == [3, 4, 2]
    assert len(client.history_frame(*client.runs_frame(query="name:long").index, name="odd")) == 140_003


def test_a_server_is_imported_and_then_what_is_new_in_its_database(own_platform, lab, same, tmp_path):
    platform = own_platform()
    with mlflow_server(tmp_path) as url:
        wait_for(url)
        lab("fill", url)
        first = imported(platform, url)
        assert same(url, platform)["predictions"] == [3, 4, 2]
        unchanged = imported(platform, tmp_path / "mlflow.db")
        lab("go_on", url)

        second = imported(platform, url)

        assert same(url, platform)["predictions"] == [4, 4, 2]
    assert (first["runs"]["new"], first["points"]) == (9, 3005)
    assert (unchanged["runs"]["same"], unchanged["points"], unchanged["versions"]["same"]) == (9, 0, 2)
    assert (second["runs"], second["points"]) == ({"new": 1, "changed": 1, "same": 8, "gone": 0}, 2)


def test_a_folder_that_has_been_moved_gives_the_same_answers(own_platform, lab, same, tmp_path):
    platform, written, moved = own_platform(), tmp_path / "mlruns", tmp_path / "else where" / "runs"
    lab("fill", written)
    shutil.move(written, moved)
    before = digests(moved)

    imported(platform, moved)

    assert digests(moved) == before
    shutil.move(moved, written)
    assert same(written, platform)["predictions"] == [3, 4, 2]


@pytest.mark.services
def test_artifacts_in_a_bucket_are_read_through_mlflows_library(local, s3, tmp_path):
    run_id, project, root = uuid.uuid4().hex, uuid.uuid4().hex, s3.new_url()
    uri = f"{root}/1/{run_id}/artifacts"
    for path in ("a.txt", "deep/b.txt"):
        s3.client.put_object(Bucket=s3.BUCKET, Key=f"{uri.split('/', 3)[3]}/{path}", Body=path.encode())
    file = old_database(tmp_path / "mlflow.db", run_row(run_id, uri))
    packages = next(PROGRAMS.parent.glob("lib/*/site-packages"))
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.path.append({str(packages)!r})")
    env = s3.env | QUIET | {"PYTHONPATH": str(tmp_path)}

    counts = [imported(local, file, "-p", project, env=env)["files"] for _ in range(2)]

    assert counts == [2, 0]
    assert local.saved(next(local.client.experiments(project))["id"]) == {"a.txt": "a.txt", "deep/b.txt": "deep/b.txt"}
