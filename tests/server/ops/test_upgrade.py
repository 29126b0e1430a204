"""Stores of earlier versions open under today's code, and those of later ones are refused."""

import hashlib
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from polyaxon.client import ApiError, Client
from polyaxon.server.ops.backup.files import keep_before
from tests.support.stores import committed_stores, manage, rows

SECRETS = {"first": "a1" * 32, "second": "b2" * 32}
# That release had the first migration of each app, and kept its tokens in django-rest-knox's table.
RELEASED = """
import sys
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

apps = "accounts apps catalogue experiments metrics mlflow projects sweeps".split()
model = MigrationExecutor(connection).migrate([(app, "0001_initial") for app in apps]).apps.get_model
with connection.cursor() as cursor:
    cursor.execute("INSERT INTO django_migrations (app, name, applied) VALUES ('knox', '0001_initial', '2025-03-01')")
    cursor.execute(
        "CREATE TABLE knox_authtoken (digest varchar(128) PRIMARY KEY, token_key varchar(25), "
        "user_id bigint REFERENCES accounts_user (id), created timestamptz, expiry timestamptz)"
    )
    for name, digest in map(str.split, sys.stdin):
        user = model("accounts.User").objects.create(username=name, is_superuser=name == "first")
        model("projects.Project").objects.create(name=f"of-{name}", owner=user)
        cursor.execute("INSERT INTO knox_authtoken VALUES (%s, '', %s, '2025-03-01 12:00:00', NULL)", [digest, user.pk])
"""
FROM_THE_FUTURE = "INSERT INTO django_migrations (app, name, applied) VALUES ('metrics', '9999_later', '2099-01-01')"


@pytest.mark.slow
@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def test_tokens_go_on_working_and_owners_keep_their_projects(own_platform, request, database):
    settings = {}
    if database == "postgres":
        settings["POLYAXON_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    platform = own_platform(**settings)
    platform.home.make()
    platform.home.token_file.write_text(SECRETS["first"])
    subprocess.run(
        [sys.executable, "-P", "-m", "polyaxon.server", "shell", "--verbosity=0", "--command", RELEASED],
        input="".join(f"{name} {hashlib.sha512(secret.encode()).hexdigest()}\n" for name, secret in SECRETS.items()),
        env=os.environ
        | platform.env
        | {"POLYAXON_EMBEDDED": "1", "DJANGO_SETTINGS_MODULE": "polyaxon.server.core.settings"},
        text=True,
        check=True,
    )

    second = Client(platform.client.url, SECRETS["second"])

    assert platform.home.token_file.read_text() == SECRETS["first"]
    assert platform.client.me()["username"] == "first"
    assert second.me()["username"] == "second"
    [token] = second.tokens()
    assert (token["name"], token["created_at"][:10], token["expires_at"]) == ("unnamed", "2025-03-01", None)
    assert [(member["username"], member["role"]) for member in second.members("of-second")] == [("second", "admin")]
    with pytest.raises(ApiError, match="There is no project"):
        second.project("of-first")
    copies = list(platform.home.path.glob("before-upgrades/*"))
    assert len(copies) == (database == "sqlite")
    for copy in copies:
        assert rows(copy, "SELECT count(*) FROM knox_authtoken") == [(2,)]
        assert copy.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("store", committed_stores(), ids=lambda store: store.archive.name)
def test_the_store_of_each_version_opens_whole(own_platform, store):
    platform = own_platform()
    store.unpack_as(platform.home)

    store.assert_is_served_at(platform.client.url)

    assert platform.end_of(platform.client.restart(1)["id"])["status"] == "succeeded"


def test_the_embedded_server_refuses_a_newer_store_and_leaves_it_as_it_is(own_platform):
    platform = own_platform()
    committed_stores()[0].unpack_as(platform.home)
    rows(platform.home.database, FROM_THE_FUTURE)
    before = dump(platform.home.database)

    refused = platform.cli("ls")

    assert refused.returncode == 1
    assert len(refused.stderr.splitlines()) == 1
    assert "written by a newer version of Polyaxon" in refused.stderr
    assert "metrics.9999_later" in refused.stderr
    assert dump(platform.home.database) == before


@pytest.mark.services
def test_migrate_refuses_a_newer_database(own_platform, postgres):
    url = postgres.new_database()
    platform = own_platform(POLYAXON_DATABASE_URL=url, POLYAXON_SECRET_KEY="only for tests")
    assert manage(platform, "migrate", "contenttypes").returncode == 0
    with psycopg.connect(url) as connection:
        connection.execute(FROM_THE_FUTURE)

    refused = manage(platform, "migrate")

    assert refused.returncode == 1
    assert "written by a newer version of Polyaxon" in refused.stderr
    with psycopg.connect(url) as connection:
        assert {app for (app,) in connection.execute("SELECT app FROM django_migrations")} == {
            "contenttypes",
            "metrics",
        }


@pytest.mark.slow
def test_a_database_that_cannot_be_copied_is_not_migrated(own_platform):
    platform = own_platform()
    assert manage(platform, "migrate", "contenttypes").returncode == 0
    (platform.home.path / "before-upgrades").write_text("in the way")
    before = dump(platform.home.database)

    refused = platform.cli("server", "start")

    assert refused.returncode == 1
    assert "before-upgrades" in refused.stderr
    assert dump(platform.home.database) == before


def test_three_copies_are_kept_however_often_one_migration_is_tried(tmp_path):
    database = tmp_path / "polyaxon.sqlite3"
    for day, migration in enumerate(["d.1", "c.2", "b.3", "a.4", "a.4", "a.4"], start=1):
        rows(database, f"PRAGMA user_version = {day}")
        os.utime(keep_before(migration, database), (day * 86400, day * 86400))

    kept = {copy.name: rows(copy, "PRAGMA user_version")[0][0] for copy in tmp_path.glob("before-upgrades/*")}
    assert kept == {"c.2.sqlite3": 2, "b.3.sqlite3": 3, "a.4.sqlite3": 6}


def dump(database):
    with closing(sqlite3.connect(database)) as connection:
        return list(connection.iterdump())


def test_a_new_home_gets_the_schema_that_the_migrations_give(own_platform, blank_database):
    platform = own_platform()
    assert platform.json("server", "start")["running"]

    assert schema_of(platform.home.database) == schema_of(blank_database)


def schema_of(database):
    """Without the order of columns and the names of indexes, which depend on the way there."""
    tables = "SELECT t.name, %s FROM sqlite_master t, %s WHERE t.type = 'table'"
    indexed = 'i."unique", i.partial, (SELECT group_concat(name) FROM pragma_index_info(i.name))'
    queries = [
        tables % ('c.name, c.type, c."notnull", c.dflt_value, c.pk', "pragma_table_info(t.name) c"),
        tables % ('k."from", k."table", k."to"', "pragma_foreign_key_list(t.name) k"),
        tables % (indexed, "pragma_index_list(t.name) i"),
        "SELECT app, name FROM django_migrations",
    ]
    return [set(rows(database, query)) for query in queries]
