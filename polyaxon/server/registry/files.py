"""Stores, shares, reads and removes the files of models.

Each content is a blob that is written once. A version therefore cannot change, and it takes a logged model's files
without copying a byte. A blob is removed when no file refers to it.
"""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import PurePosixPath
from typing import IO, Any, NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Left
from django.http import Http404
from django.utils import timezone

from polyaxon.agent.files.folder import BadPath, Entry, parts_of
from polyaxon.agent.files.store import Store
from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.experiments.models import storage
from polyaxon.server.registry.models import Blob, LoggedModel, ModelFile, ModelVersion
from polyaxon.storage.layout import blob_path
from polyaxon.storage.streams import reading_from

MAX_FILES = 10_000
MAX_PATH_BYTES = 1024
RESERVED_FOR = timedelta(days=1)
"""How long the blobs of an upload that was cut short stay, since it may merely be slow."""

Owner = LoggedModel | ModelVersion


class NewFile(NamedTuple):
    """A stored blob, and the path that it is to have in a model."""

    path: str
    blob: Blob
    mode: int = 0o644


def upload(path: str, content: IO[bytes], size: int | None, mode: int = 0o644) -> NewFile:
    """Stores a file's content. Call it outside a transaction, so that a crash leaves a row that names the blob."""
    check_path(path)
    blob, count = Blob.objects.create(size=size or 0, reserved_until=timezone.now() + RESERVED_FOR), 0

    def read(most: int) -> bytes:
        nonlocal count
        count += len(block := content.read(most))
        return block

    try:
        storage().models.put(Entry(blob_path(blob.key), blob.size), reading_from(read))
        if size is None:
            blob.size = count
            blob.save(update_fields=["size"])
        elif count != size:
            raise Conflict(f"{path!a} has {count:,} bytes in place of {size:,}: it changed, or was cut short.")
    except BaseException:
        discard([NewFile(path, blob)])
        raise
    return NewFile(path, blob, mode)


@contextlib.contextmanager
def copied(source: Store, paths: dict[str, str]) -> Iterator[list[NewFile]]:
    """Uploads files from a store, given each one's path there by its path in the model. Those left unused go again."""
    check_count(len(paths))
    files: list[NewFile] = []
    try:
        for path, there in paths.items():
            entry, content = source.open(there)
            with content:
                files.append(upload(path, content, entry.size, entry.mode))
        yield files
    finally:
        discard(files)


def attach(owner: Owner, files: Iterable[NewFile]) -> None:
    """Gives a model the files, in place of any that have their paths. Call it with the model's row locked."""
    column = "version" if isinstance(owner, ModelVersion) else "logged_model"
    rows = [ModelFile(path=file.path, blob=file.blob, mode=file.mode, **{column: owner}) for file in files]
    ModelFile.objects.bulk_create(
        rows, batch_size=500, update_conflicts=True, unique_fields=[column, "path"], update_fields=["blob", "mode"]
    )
    Blob.objects.filter(pk__in=owner.files.values("blob")).exclude(reserved_until=None).update(reserved_until=None)


def put(model: LoggedModel, path: str, content: IO[bytes], size: int | None) -> None:
    """Stores a file of a logged model. Versions keep the file that it replaces."""
    file = upload(path, content, size)
    try:
        with transaction.atomic():
            lock(model)
            if _below(model, path).exists():
                raise Conflict(f"The file was not saved: {path!a} is a folder.")
            if clash := model.files.filter(path__in=list(map(str, PurePosixPath(path).parents))).first():
                raise Conflict(f"The file was not saved: {clash.path!a} is a file.")
            check_count(model.files.exclude(path=path).count() + 1)
            release(model.files.filter(path=path))
            attach(model, [file])
    except BaseException:
        discard([file])
        raise


@transaction.atomic
def remove(model: LoggedModel, path: str = "") -> None:
    """Removes a file or a folder of a logged model, or all of its files."""
    lock(model)
    release(_below(model, path) | model.files.filter(path=path))


def shared(owner: Owner, folder: str = "") -> list[NewFile]:
    """Returns the files at or below a path, for another model. They stay until the transaction has ended."""
    lock(owner)
    files = (_below(owner, folder) | owner.files.filter(path=folder)).select_related("blob")
    start = len(folder) + bool(folder)
    return [NewFile(file.path[start:] or PurePosixPath(file.path).name, file.blob, file.mode) for file in files]


def lock(owner: Owner) -> None:
    rows: QuerySet[Any] = (
        LoggedModel.objects.filter(deleted=False) if isinstance(owner, LoggedModel) else ModelVersion.objects.all()
    )
    if not rows.select_for_update(no_key=True).filter(pk=owner.pk).values("pk"):
        raise Http404(f"The model {owner} has been deleted.")


def release(files: QuerySet[ModelFile]) -> None:
    """Deletes the files. Once that is committed, it removes the blobs that no other model has."""
    if keys := list(files.values_list("blob", flat=True)):
        files.delete()
        transaction.on_commit(lambda: _remove_if_unused(keys), robust=True)


def discard(files: Iterable[NewFile]) -> None:
    """Removes those of these uploads that no model has taken."""
    with contextlib.suppress(OSError):  # then `remove_unused` does
        _remove_if_unused([file.blob.key for file in files])


def remove_unused() -> None:
    """Removes the blobs that a crash, or a storage that was away, has left behind."""
    unused = Blob.objects.filter(Q(reserved_until=None) | Q(reserved_until__lt=timezone.now()), files=None)
    _remove_if_unused(list(unused.values_list("pk", flat=True)))


def check_path(path: str) -> None:
    try:
        parts_of(path)
        if len(path.encode()) > MAX_PATH_BYTES:
            raise Refused(f"The path that starts with {path[:60]!a} is over the limit of {MAX_PATH_BYTES:,} bytes.")
    except (BadPath, UnicodeError):
        raise Refused(f"{path[:200]!a} is not a path inside a model.") from None


def check_count(count: int) -> None:
    if count > MAX_FILES:
        raise Refused(f"A model has at most {MAX_FILES:,} files, and this one would have {count:,}.")


@dataclass(frozen=True)
class Reader:
    """A model's files as they were when it was made. It makes no query, so a download can go on in another thread."""

    files: dict[str, ModelFile]

    @classmethod
    def of(cls, owner: Owner, path: str = "") -> "Reader":
        """Reads the list of the files at or below a path."""
        found = (_below(owner, path) | owner.files.filter(path=path)).select_related("blob")
        return cls({file.path: file for file in sorted(found, key=lambda file: file.path)})

    def entries(self) -> list[Entry]:
        return [self.entry(path) for path in self.files]

    def entry(self, path: str) -> Entry:
        if not (file := self.files.get(path)):
            raise FileNotFoundError(path)
        return Entry(path, file.blob.size, mode=file.mode)

    def open(self, path: str) -> tuple[Entry, IO[bytes]]:
        return self.entry(path), storage().models.open(blob_path(self.files[path].blob_id))[1]


def _below(owner: Owner, folder: str) -> QuerySet[ModelFile]:
    start = folder and f"{folder}/"
    # SQLite's `startswith` ignores case.
    inside = owner.files.alias(start=Left("path", len(start) or 1)).filter(start=Value(start))
    return owner.files.filter(pk__in=inside.values("pk")) if folder else owner.files.all()


def _remove_if_unused(keys: list[str]) -> None:
    """Removes the content before the row, so that a removal that is cut short is done again."""
    for start in range(0, len(keys), 500):
        for blob in Blob.objects.filter(pk__in=keys[start : start + 500], files=None):
            storage().models.remove(blob_path(blob.key))
            blob.delete()
