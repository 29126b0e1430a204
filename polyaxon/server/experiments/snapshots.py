"""Receives code snapshots, and forgets those that nothing uses."""

import contextlib
import hashlib
import tarfile
import tempfile
import zlib
from collections import Counter
from datetime import timedelta
from pathlib import Path, PurePosixPath
from typing import IO

from django.conf import settings
from django.utils import timezone

from polyaxon.injob.folder import Entry, leads_out
from polyaxon.injob.room import writing_to
from polyaxon.injob.snapshot import MOST_FILES, megabytes, too_large
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.models import Snapshot, storage
from polyaxon.server.refusals import Refused

KEPT_UNUSED = timedelta(hours=1)
"""Long enough for the submission that follows an upload."""
HEADERS = MOST_FILES * 1024
"""Room for what an archive adds to its files."""


def offer(user: User, digest: str) -> Snapshot | None:
    """The snapshot, if it is here already; it then stays for the submission that follows."""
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
    unused = Snapshot.objects.filter(experiments=None, offered_at__lt=timezone.now() - KEPT_UNUSED)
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
    sizes: Counter[str] = Counter()
    links: set[PurePosixPath] = set()
    folders: set[PurePosixPath] = set()
    total = 0
    try:
        with tarfile.open(archive, "r|gz") as members:
            for count, member in enumerate(members, start=1):
                name = PurePosixPath(member.name)
                sizes[member.name] += member.size
                if (total := total + member.size) > settings.MAX_CODE_BYTES:  # the rest may unpack to any size
                    raise Refused(f"The snapshot's start alone {too_large(sizes, settings.MAX_CODE_BYTES)}")
                if count > MOST_FILES:
                    raise Refused(f"The snapshot holds more than {MOST_FILES:,} files.")
                if not (member.isfile() or member.isdir() or member.issym()):
                    raise Refused(f"{member.name!r} in the snapshot is no file, folder or symbolic link.")
                leaves = name.is_absolute() or ".." in name.parts or not links.isdisjoint([name, *name.parents])
                if leaves or (member.issym() and (name in folders or leads_out(str(name), member.linkname))):
                    raise Refused(f"{member.name!r} in the snapshot leads out of its folder.")
                folders.update(name.parents)
                if member.issym():
                    links.add(name)
    except (tarfile.TarError, zlib.error, EOFError) as error:
        raise Refused(f"The snapshot is not a .tar.gz archive: {error}.") from None
