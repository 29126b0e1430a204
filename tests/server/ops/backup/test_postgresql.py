"""PostgreSQL's backup as docs/operations/backup.md has it, and the move from an embedded store."""

import os
import re
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from tests.rig.services import find_program
from tests.support.paths import ROOT
from tests.support.stores import committed_stores, content_of, manage, rows

pytestmark = pytest.mark.services

MANUAL = ROOT / "docs/operations/backup.md"
STORE = committed_stores()[-1]


@pytest.fixture
def on_postgres(own_platform, postgres, tmp_path_factory):
    """Makes one-process servers, on an empty database and an empty storage."""

    def make(**settings):
        parts = {"POLYAXON_DATABASE_URL": postgres.new_database(), "POLYAXON_SECRET_KEY": "only for tests"}
        return own_platform(**parts | {"POLYAXON_STORAGE_URL": tmp_path_factory.mktemp("storage").as_uri()} | settings)

    return make


def restore_from_input(platform, content, *options):
    command = [sys.executable, "-m", "polyaxon", "server", "restore", "-", *options]
    done = subprocess.run(command, env=os.environ | platform.env, input=content, capture_output=True)
    return done.returncode, done.stderr.decode()


def follow_the_manual(platform, program, folder):
    blocks = re.findall(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    [functions], [commands] = ([block for block in blocks if words in block] for words in ("db=$POLYAXON", program))
    path = os.pathsep.join([str(Path(find_program("pg_dump")).parent), str(Path(sys.executable).parent), os.defpath])
    env = os.environ | platform.env | {"PATH": path, "DJANGO_SETTINGS_MODULE": "polyaxon.server.core.settings"}
    subprocess.run(["sh", "-ec", functions + commands], env=env, cwd=folder, check=True)


@pytest.mark.extended
def test_an_embedded_store_moves_into_a_production_server_that_runs(own_platform):
    production, backup = own_platform(production=True), STORE.archive.read_bytes()
    production.run("true")  # so that every part has read the installation's name
    production.client.delete_project(production.client.me()["default_project"])

    status, words = restore_from_input(production, backup)
    assert status == 2
    assert "already has accounts, such as ada. With --force" in words
    assert restore_from_input(production, backup, "--force") == (0, "")

    production.env["POLYAXON_TOKEN"] = STORE.facts["tokens"]["ada"]
    STORE.assert_is_served_at(production.client.url)
    again = production.end_of(production.client.restart(1)["id"])
    assert (again["id"], again["status"], again["metrics"]["loss"]) == (8, "succeeded", 1 / 600)  # 7 was deleted
    status, words = restore_from_input(production, backup, "--force")
    assert status == 2
    assert "already holds projects" in words
    assert production.logs(1, "worker-0") == "rank 1 is done ✓\n"


@pytest.mark.parametrize("store", committed_stores(), ids=lambda store: store.archive.name)
def test_the_store_of_each_version_moves_whole_into_postgresql_and_a_bucket(on_postgres, s3, store):
    platform = on_postgres(POLYAXON_STORAGE_URL=s3.new_url(), **s3.env)
    platform.home.make()
    platform.home.token_file.write_text(store.facts["tokens"]["ada"])

    assert platform.json("server", "restore", store.archive)["warnings"] == []

    store.assert_is_served_at(platform.client.url)


@pytest.mark.extended
def test_a_move_that_fails_leaves_database_and_storage_empty(on_postgres, own_platform):
    platform, source = on_postgres(), own_platform()
    STORE.unpack_as(source.home)
    rows(source.home.database, "UPDATE metrics_series SET job = job || hex(zeroblob(40))")  # too long for its column
    source.json("server", "backup", "too-long.tar.gz")

    for content, cause in [
        (b"", "The input is empty"),
        (STORE.archive.read_bytes()[:-1], "The input is cut short"),
        (
            (source.folder / "too-long.tar.gz").read_bytes(),
            "PostgreSQL refuses a row of metrics_series: value too long",
        ),
    ]:
        status, words = restore_from_input(platform, content)
        assert status == 2, words
        assert cause in words, words

    with psycopg.connect(platform.env["POLYAXON_DATABASE_URL"]) as connection:
        assert connection.execute("SELECT count(*) FROM accounts_user").fetchone() == (0,)
    assert list(Path(platform.env["POLYAXON_STORAGE_URL"].removeprefix("file://")).glob("*/*")) == []


@pytest.mark.extended
def test_the_manuals_commands_back_up_and_restore_postgresql(on_postgres, tmp_path):
    original, restored = on_postgres(), on_postgres()
    original.json("server", "restore", STORE.archive)
    for platform in (original, restored):
        platform.home.make()
        platform.home.token_file.write_text(STORE.facts["tokens"]["ada"])
    running = original.client.submit("other", "{version: 1, kind: experiment, run: {cmd: 'echo begun; sleep 600'}}")[
        "id"
    ]
    original.until_logged(running, "begun")
    before = content_of(original.client)
    later = Path(original.env["POLYAXON_STORAGE_URL"].removeprefix("file://"), "logs/50/1/master-0.log")
    later.parent.mkdir(parents=True)
    later.write_text("of an experiment that began between the dump and the copy of the storage")
    assert manage(restored, "migrate").returncode == 0  # as the chart has done

    follow_the_manual(original, "pg_dump", tmp_path)
    original.close()
    follow_the_manual(restored, "pg_restore", tmp_path)

    after = content_of(restored.client)
    stopped, _ = after["experiments"].pop(), before["experiments"].pop()
    assert after == before
    assert (stopped["record"]["status"], stopped["log"][0]["text"]) == ("stopped", "begun")
    new = restored.run("true")
    assert (new["id"], new["status"]) == (51, "succeeded")
