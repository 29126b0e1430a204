"""Loads an embedded store's backup into PostgreSQL, in one transaction, beside an API and a monitor that run."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from django.apps import apps
from django.core.management import call_command
from django.db import connection, connections, transaction
from django.db.models import AutoField, Model

from polyaxon.home import Home
from polyaxon.server.accounts.models import User
from polyaxon.server.catalogue.models import Entry
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.models import Experiment, Installation
from polyaxon.server.ops import schema
from polyaxon.server.ops.backup import restore
from polyaxon.server.ops.backup.archive import BackupSummary, Reader
from polyaxon.server.ops.backup.files import scratch_folder
from polyaxon.server.ops.backup.restore import orphaned_pod_warnings, unpacked
from polyaxon.server.projects.models import Project

SOURCE = "backup"
RUNTIME_APPS = {"scheduler", "operations"}
"""The apps whose rows are not restored. Like the installation's name, they belong to the running server."""
ROWS_AT_ONCE = 200


def restore_into_postgresql(backup: Reader, force: bool) -> BackupSummary:
    if connection.vendor != "postgresql":
        raise Refused("POLYAXON_DATABASE_URL must name a PostgreSQL database, or not be set.")
    psycopg.connect(**connection.get_connection_params()).close()  # the pool's error would say only that it waited
    schema.refuse_newer_store()
    if schema.pending_migrations():
        call_command("migrate", verbosity=0, skip_checks=True)
    _check_empty(force)
    report, models = BackupSummary(), _moved_models()
    with scratch_folder(Path(tempfile.gettempdir()), "polyaxon-restore-") as folder:
        staged = Home(folder)
        with unpacked(backup, staged, report), _as_source(staged.database), transaction.atomic():
            with connection.cursor() as cursor:
                cursor.execute(f"LOCK TABLE {', '.join(map(_table, models))} IN EXCLUSIVE MODE")
            _check_empty(force)  # the files may have taken hours
            for model in models:
                _replace_rows(model)
            report.warnings += orphaned_pod_warnings(SOURCE)
            report.experiments, report.unfinished = Experiment.objects.count(), restore.stop_unfinished()
            restore.skip_stored_ids()
    return report


def _check_empty(force: bool) -> None:
    if Project.objects.exists() or Entry.objects.exists():
        raise Refused(
            "The database already holds projects or catalogue entries, which not even --force replaces. "
            "Restore into an empty database."
        )
    if not force and (user := User.objects.first()):
        raise Refused(
            f"The database already has accounts, such as {user}. With --force the backup's accounts replace them, "
            "and their passwords and tokens stop working."
        )


def _moved_models() -> list[type[Model]]:
    return [
        model
        for model in apps.get_models(include_auto_created=True)
        if model._meta.app_label not in RUNTIME_APPS and model is not Installation and not model._meta.proxy
    ]


@contextmanager
def _as_source(database: Path) -> Iterator[None]:
    sqlite = {"ENGINE": "django.db.backends.sqlite3", "NAME": database, "OPTIONS": {}}
    connections.settings[SOURCE] = connection.settings_dict | sqlite
    try:
        yield
    finally:
        connections[SOURCE].close()


def _replace_rows(model: type[Model]) -> None:
    """Replaces a table's rows by COPY; bulk_create would reset `created_at`. Foreign keys are checked at commit."""
    fields = model._meta.concrete_fields
    columns = ", ".join(connection.ops.quote_name(str(field.column)) for field in fields)
    rows = model._base_manager.using(SOURCE).order_by("pk").values_list(*(field.attname for field in fields))
    try:
        with connection.cursor() as cursor:
            cursor.execute(f"DELETE FROM {_table(model)}")
            with cursor.copy(f"COPY {_table(model)} ({columns}) FROM STDIN") as copy:
                for row in rows.iterator(ROWS_AT_ONCE):
                    values = zip(fields, row, strict=True)
                    copy.write_row([field.get_db_prep_save(value, connection) for field, value in values])
            cursor.execute(f"ANALYZE {_table(model)}")
    except psycopg.DataError as error:  # SQLite holds to no lengths or ranges
        cause = " ".join(str(error).split())
        raise Refused(f"PostgreSQL refuses a row of {model._meta.db_table}: {cause}") from None
    if isinstance(model._meta.pk, AutoField):
        schema.continue_ids_after(model, _last_id_given(model))


def _last_id_given(model: type[Model]) -> int:
    """Returns the backup's last id for the model. Its row may be deleted, and yet be named in the audit trail."""
    with connections[SOURCE].cursor() as cursor:
        cursor.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = %s", [model._meta.db_table])
        return int(cursor.fetchone()[0])


def _table(model: type[Model]) -> str:
    return connection.ops.quote_name(model._meta.db_table)
