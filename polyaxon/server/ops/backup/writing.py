"""Writes the embedded store into one archive. It only reads, so it suits a store of any version, and one in use."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings

from polyaxon.agent.files import store
from polyaxon.agent.files.archive import is_too_long, too_long
from polyaxon.agent.files.folder import Folder
from polyaxon.home import DATABASE, Home
from polyaxon.lifecycle.statuses import FINAL_STATUSES
from polyaxon.server.core.errors import Refused
from polyaxon.server.ops.backup import archive
from polyaxon.server.ops.backup.archive import BackupSummary
from polyaxon.server.ops.backup.files import copy_database, publish, scratch_folder
from polyaxon.storage.layout import blob_path

ROWS = "SELECT id, status, outputs_key, outputs_seed FROM experiments_experiment ORDER BY id"
ON_VOLUMES = "SELECT count(*) FROM experiments_experiment WHERE json_type(resolved_attachments, '$.outputs') = 'object'"


def back_up(home: Home, target: Path) -> BackupSummary:
    if not home.database.is_file():
        raise Refused(f"There is nothing to back up: {home.path} has no database. Is POLYAXON_HOME right?")
    _check_target(target)
    report, address = BackupSummary(), settings.STORAGE_BUCKET
    bucket = f"s3://{address.bucket}/{address.prefix}".rstrip("/") if address else None
    if bucket:
        report.warnings.append(
            f"Code, logs, outputs and models are not in the archive. They are in {bucket}; copy that too."
        )
    with scratch_folder(target.parent, ".polyaxon-backup-") as scratch:
        database, partial = Path(scratch, DATABASE), Path(scratch, "archive")
        manifest = archive.Manifest(made_at=datetime.now(UTC), bucket=bucket)
        # The database first: files are stored before the rows that speak of them, so all of those are there by now.
        copy_database(home.database, database)
        folders = _folders_to_back_up(database, report)
        blobs = _blobs(database)
        partial.touch(0o600)
        with partial.open("wb") as file, archive.writing(file, manifest) as writer:
            writer.add_private(DATABASE, database)
            database.unlink()
            for name in archive.SECRETS:
                with suppress(FileNotFoundError):
                    writer.add_private(name, home.path / name)
            for prefix in () if bucket else folders:
                _add_folder(writer, prefix, report)
            _add_models(writer, [] if bucket else blobs, report)
        publish(partial, target)
    if report.experiments and not report.files and not bucket:
        report.warnings.append(f"{settings.STORAGE_ROOT} has no code, logs or outputs. Is POLYAXON_STORAGE_URL right?")
    return report


def _check_target(target: Path) -> None:
    if not target.parent.is_dir():
        raise Refused(f"There is no folder {target.parent}.")
    if target.exists() and not (target.is_file() and _is_a_backup(target)):
        raise Refused(f"{target} exists and is not a backup, so it is not replaced. Choose another name.")


def _is_a_backup(path: Path) -> bool:
    with suppress(Refused), path.open("rb") as file, archive.reading(file, path.name):
        return True
    return not path.stat().st_size  # such as mktemp makes


def _folders_to_back_up(database: Path, report: BackupSummary) -> list[str]:
    """Returns the folders that the database refers to. A later run's logs would pass to the next with its id."""
    with closing(sqlite3.connect(database)) as connection:
        folders = dict.fromkeys(_folders(connection, report))
        if count := connection.execute(ON_VOLUMES).fetchone()[0]:
            report.warnings.append(f"Outputs on volumes are not in the archive; experiments that have such: {count}.")
    return list(folders)


def _folders(connection: sqlite3.Connection, report: BackupSummary) -> Iterator[str]:
    yield from (f"code/{user}" for (user,) in connection.execute("SELECT user_id FROM experiments_snapshot"))
    for pk, status, *keys in connection.execute(ROWS):
        report.experiments += 1
        if status not in FINAL_STATUSES:
            report.unfinished.append(pk)
        yield f"logs/{pk}"
        yield from (f"outputs/{key}" for key in keys if key)


def _blobs(database: Path) -> list[str]:
    """Returns the keys of the models' files. A store from before the registry has no such table."""
    with closing(sqlite3.connect(database)) as connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'registry_modelfile'").fetchone():
            return []
        return [key for (key,) in connection.execute("SELECT DISTINCT blob_id FROM registry_modelfile ORDER BY 1")]


def _add_models(writer: archive.Writer, blobs: list[str], report: BackupSummary) -> None:
    folder, missing = Folder(settings.STORAGE_ROOT / "models"), 0
    for key in blobs:
        try:
            entry, content = folder.open(blob_path(key))
        except FileNotFoundError:
            missing += 1
            continue
        except PermissionError as error:
            raise Refused(f"{error.filename!r} in {folder.path} cannot be read: {error.strerror}.") from None
        with content:
            writer.add(entry._replace(path=f"{archive.STORAGE}models/{entry.path}"), content)
        report.files += 1
        report.bytes += entry.size
    if missing:
        report.warnings.append(f"Files of models are not in the archive, having gone from the storage: {missing:,}.")


def _add_folder(writer: archive.Writer, prefix: str, report: BackupSummary) -> None:
    is_outputs = prefix.startswith("outputs/")
    # As the server reads them: only in outputs are the links not to be trusted.
    folder = Folder(settings.STORAGE_ROOT, prefix) if is_outputs else Folder(settings.STORAGE_ROOT / prefix)
    left_out = []
    try:
        for listed in folder.entries():
            if is_too_long(f"{archive.STORAGE}{prefix}/{listed.path}"):  # a restore would refuse the whole archive
                left_out.append(listed.path[:100])
                continue
            try:
                entry, content = store.read(folder, listed.path) if is_outputs else folder.open(listed.path)
            except FileNotFoundError:  # a job has just removed it
                continue
            with content:
                writer.add(entry._replace(path=f"{archive.STORAGE}{prefix}/{entry.path}"), content)
                if is_outputs and entry.link is None and os.fstat(content.fileno()).st_mtime != entry.modified:
                    report.warnings.append(f"{prefix}/{entry.path} changed while it was read; its copy may be torn.")
            report.files += 1
            report.bytes += entry.size
    except PermissionError as error:
        raise Refused(f"{error.filename!r} in {folder.path} cannot be read: {error.strerror}.") from None
    if left_out:
        others = f", as are {len(left_out) - 1:,} more" if left_out[1:] else ""
        report.warnings.append(f"Not all of {prefix} is in the archive: {too_long(left_out[0])}{others}.")
