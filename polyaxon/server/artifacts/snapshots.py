"""Receives code snapshots, and forgets those that nothing uses."""

import contextlib
import gzip
import hashlib
import tarfile
import tempfile
import zlib
from collections import Counter
from datetime import timedelta
from pathlib import Path, PurePosixPath
from typing import IO, cast

from django.conf import settings
from django.utils import timezone

from polyaxon.agent.files.archive import OverLimit, members
from polyaxon.agent.files.disk_full import writing_to
from polyaxon.agent.files.folder import BLOCK, Entry, leads_out
from polyaxon.agent.snapshot import MAX_DEPTH, MAX_FILES, MAX_NAME_BYTES, megabytes, too_large
from polyaxon.server.accounts.models import User
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.models import Snapshot, storage

KEPT_UNUSED = timedelta(hours=1)
"""How long a snapshot that nothing uses is kept, for the submission that follows its upload."""
HEADERS = MAX_FILES * 1024
"""The bytes that an archive may have beyond its files."""


def offer(user: User, digest: str) -> Snapshot | None:
    """Returns the snapshot if it is here already, and keeps it for the submission that follows."""
    user.snapshots.filter(digest=digest).update(offered_at=timezone.now())
    if snapshot := user.snapshots.filter(digest=digest).first():
        with contextlib.suppress(FileNotFoundError):  # then it is sent again
            storage().snapshots(user.pk).entry(snapshot.file_name)
            return snapshot
    return None


def receive(user: User, digest: str, body: IO[bytes]) -> Snapshot:
    with tempfile.TemporaryDirectory() as folder:
        upload = Path(folder, "upload")
        if _copy(body, upload) != digest:
            raise Refused("The archive's SHA-256 is not the one in the URL.")
        _check_members(upload)
        facts = {"size": upload.stat().st_size, "offered_at": timezone.now()}
        with upload.open("rb") as content:
            storage().snapshots(user.pk).put(Entry(Snapshot(digest=digest).file_name, upload.stat().st_size), content)
    return Snapshot.objects.update_or_create(user=user, digest=digest, defaults=facts)[0]


def forget_unused() -> None:
    unused = Snapshot.objects.filter(experiments=None, model_versions=None, offered_at__lt=timezone.now() - KEPT_UNUSED)
    for snapshot in unused:
        if unused.filter(pk=snapshot.pk).delete()[0]:
            storage().snapshots(snapshot.user_id).remove(snapshot.file_name)


def _copy(body: IO[bytes], target: Path) -> str:
    sha256 = hashlib.sha256()
    with writing_to(target.parent.parent), target.open("wb") as file:
        while block := body.read(1 << 20):
            sha256.update(block)
            file.write(block)
            if file.tell() > settings.MAX_CODE_BYTES + HEADERS:
                file.flush()
                _check_members(target)  # to name the files
                raise Refused(f"The snapshot is over the limit of {megabytes(settings.MAX_CODE_BYTES)}.")
    return sha256.hexdigest()


def _check_members(archive: Path) -> None:
    listing = _Listing()
    try:
        with gzip.open(archive) as stream:
            for member, _ in members(cast(IO[bytes], stream)):
                listing.add(member)
            if len(stream.read(BLOCK)) == BLOCK:  # a build unpacks all of the stream
                raise Refused("The snapshot goes on after the end of its archive.")
    except OverLimit as error:
        raise Refused(f"In the snapshot, {error}.") from None
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise Refused(f"The snapshot is not a .tar.gz archive: {error}.") from None


class _Listing:
    """A snapshot's members so far. It refuses the first that is unsafe or over a limit."""

    def __init__(self) -> None:
        self._sizes: Counter[str] = Counter()
        self._links: set[str] = set()
        self._folders: set[str] = set()
        self._count = self._bytes = self._name_bytes = 0

    def add(self, member: tarfile.TarInfo) -> None:
        name = PurePosixPath(member.name)
        if len(name.parts) > MAX_DEPTH:
            raise Refused(
                f"In the snapshot, the path that starts with {member.name[:60]!a} is over the limit of "
                f"{MAX_DEPTH} folders deep."
            )
        if not (member.isfile() or member.isdir() or member.issym()):
            raise Refused(f"{member.name!r} in the snapshot is no file, folder or symbolic link.")
        path, parents = str(name), set(map(str, name.parents))
        leaves = name.is_absolute() or ".." in name.parts or not self._links.isdisjoint([path, *parents])
        if leaves or (member.issym() and (path in self._folders or leads_out(path, member.linkname))):
            raise Refused(f"{member.name!r} in the snapshot leads out of its folder.")
        self._tally(member, [folder for folder in parents - self._folders - {"."} if folder not in self._sizes])
        self._folders |= parents
        if member.issym():
            self._links.add(path)

    def _tally(self, member: tarfile.TarInfo, implied_folders: list[str]) -> None:
        self._sizes[member.name] += member.size
        self._bytes += member.size
        self._count += 1 + len(implied_folders)
        extras = [key + value for key, value in member.pax_headers.items() if key not in tarfile.PAX_FIELDS]
        self._name_bytes += sum(map(len, [member.name, member.linkname, *implied_folders, *extras]))
        if self._bytes > settings.MAX_CODE_BYTES:  # the rest may unpack to any size
            raise Refused(f"The snapshot's start alone {too_large(self._sizes, settings.MAX_CODE_BYTES)}")
        if self._count > MAX_FILES:
            raise Refused(f"The snapshot holds more than {MAX_FILES:,} files.")
        if self._name_bytes > MAX_NAME_BYTES:
            raise Refused(f"The snapshot's paths together are over the limit of {megabytes(MAX_NAME_BYTES)}.")
