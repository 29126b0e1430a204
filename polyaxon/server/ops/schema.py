"""Compares the database's schema with this version's migrations, and creates or guards it."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.apps import apps
from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Max, Model

from polyaxon import __version__
from polyaxon.server.core.errors import Refused

RAISE_SQLITE_SEQUENCE = "UPDATE sqlite_sequence SET seq = max(seq, %s) WHERE name = %s"
RETIRED_APPS = {"knox"}
"""The apps that earlier versions installed. Their migrations are unknown to this one, but are not newer."""


class NewerStore(Refused):
    pass


def pending_migrations() -> list[str]:
    """Returns the migrations that this code has and the database lacks."""
    executor = MigrationExecutor(connection)
    return [str(migration) for migration, _ in executor.migration_plan(executor.loader.graph.leaf_nodes())]


def unknown_migrations() -> list[str]:
    """Returns the migrations that the database has and this code lacks."""
    loader = MigrationLoader(connection)
    squashed = {key for migration in loader.disk_migrations.values() for key in migration.replaces}
    unknown = loader.applied_migrations.keys() - loader.disk_migrations.keys() - squashed
    return sorted(f"{app}.{name}" for app, name in unknown if app not in RETIRED_APPS)


def is_blank() -> bool:
    return not MigrationRecorder(connection).has_table()


def create_tables() -> None:
    """Gives a blank SQLite database today's schema in one step. The migrations would copy its tables many times."""
    applied = [MigrationRecorder.Migration(app=app, name=name) for app, name in MigrationLoader(None).graph.nodes]
    with connection.schema_editor() as editor:
        editor.create_model(MigrationRecorder.Migration)
        for model in apps.get_models():
            editor.create_model(model)
        MigrationRecorder.Migration.objects.bulk_create(applied)


@contextmanager
def keeping_used_ids(database: BaseDatabaseWrapper) -> Iterator[None]:
    """Restores SQLite's id counters after the block. Altering a table copies it, which forgets deleted rows' ids."""
    used = []
    if database.vendor == "sqlite" and MigrationRecorder(database).has_table():
        with database.cursor() as cursor:
            used = cursor.execute("SELECT seq, name FROM sqlite_sequence").fetchall()
    try:
        yield
    finally:
        for last, table in used:
            with database.cursor() as cursor:
                cursor.execute(RAISE_SQLITE_SEQUENCE, [last, table])


def continue_ids_after(model: type[Model], used: int) -> None:
    """Makes the next id higher than `used`, than every row's, and than any that this database has given out."""
    table = model._meta.db_table
    if not (used := max(used, model._base_manager.aggregate(last=Max("pk"))["last"] or 0)):
        return
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(
                "SELECT setval(name, greatest(%s, pg_sequence_last_value(name))) "
                "FROM CAST(pg_get_serial_sequence(%s, %s) AS regclass) AS name",
                [used, table, model._meta.pk.column],
            )
        elif not cursor.execute(RAISE_SQLITE_SEQUENCE, [used, table]).rowcount:
            cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, used])


def refuse_newer_store() -> None:
    if unknown := unknown_migrations():
        raise NewerStore(
            f"The database was written by a newer version of Polyaxon than this one, {__version__}, which does not "
            f"know the migration {unknown[0]}. Nothing was changed; install the newer version."
        )
