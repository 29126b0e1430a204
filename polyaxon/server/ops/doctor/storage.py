"""Checks that what the server stores in takes a file, gives it back, and has room."""

import io
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings

from polyaxon.agent.files.disk_full import DISK_FULL_ERRNOS
from polyaxon.agent.files.folder import Entry, Folder
from polyaxon.agent.files.store import Store
from polyaxon.server.experiments.models import storage
from polyaxon.server.ops.doctor.findings import Finding, failed, note, ok

FULL_BELOW = 100 * 2**20
LOW_BELOW = 2 * 2**30
MAKE_ROOM = "Enlarge the disk, delete experiments, or set POLYAXON_LOG_RETENTION and POLYAXON_OUTPUTS_RETENTION."


def stores() -> Iterator[Finding]:
    if address := settings.STORAGE_BUCKET:
        yield _bucket(storage().files, address.bucket)
    yield _folder(settings.STORAGE_ROOT, "POLYAXON_HOME" if address else "POLYAXON_STORAGE_URL")
    if settings.OUTPUTS_VOLUME and (outputs := settings.OUTPUTS_VOLUME.folder):
        if Path(outputs).is_dir():
            yield _folder(Path(outputs), "POLYAXON_OUTPUTS_FOLDER")
        else:
            advice = f"Mount the claim {settings.OUTPUTS_VOLUME.pvc} there, or change POLYAXON_OUTPUTS_FOLDER."
            yield failed(f"The outputs' folder {outputs} does not exist.", advice)


def _bucket(store: Store, name: str) -> Finding:
    try:
        _write_read_and_delete(store)
    except OSError as error:
        advice = "Check POLYAXON_STORAGE_URL and the AWS_* variables. The key must list, get, put and delete objects."
        return failed(f"A test file failed: {error}", advice)
    return ok(f"Wrote, read and deleted a file in the bucket {name}.")


def _folder(path: Path, setting: str) -> Finding:
    free = shutil.disk_usage(next(folder for folder in (path, *path.parents) if folder.exists())).free
    room = f"{free / 2**30:.1f} GiB" if free >= 2**30 else f"{free // 2**20} MiB"
    try:
        _write_read_and_delete(Folder(path))
    except OSError as error:
        advice = f"Let the server's user write there, or change {setting}."
        return failed(
            f"A test file in {path} failed: {error}", MAKE_ROOM if error.errno in DISK_FULL_ERRNOS else advice
        )
    if free < LOW_BELOW:
        return (failed if free < FULL_BELOW else note)(f"Only {room} are free in {path}.", MAKE_ROOM)
    return ok(f"Wrote, read and deleted a file in {path}; {room} are free.")


def _write_read_and_delete(store: Store) -> None:
    name, content = f"doctor-{secrets.token_hex(8)}", secrets.token_bytes(4096)
    store.put(Entry(name, len(content)), io.BytesIO(content))
    try:
        with store.open(name)[1] as stored:
            if stored.read() != content:
                raise OSError("it came back changed")
    finally:
        store.remove(name)
