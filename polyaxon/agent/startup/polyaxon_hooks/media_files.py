"""Saves another logger's media in the outputs, under the names that `server/media/naming.py` reads."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from pathlib import Path

FOLDER = "logged-media"
MAX_FILES = 10_000
"""A logger may write a histogram of every layer at every step, and each is a file here."""


class MediaFiles:
    def __init__(self, outputs: str, experiment: int | str, attempt: int | str, replica: str) -> None:
        self._outputs, self._source = Path(outputs), f"{experiment}.{attempt}+{replica}"
        self._count = 0

    def save(self, kind: str, name: str, step: int, time: float, extension: str, content: bytes) -> str | None:
        """Saves one piece, or returns a warning."""
        self._count += 1
        if self._count > MAX_FILES:
            return f"only the first {MAX_FILES:,} images, texts and histograms of its logger are shown"
        try:
            folder = self._make_folder(FOLDER, kind, _encoded(name))
            unique = os.urandom(4).hex()
            draft = folder / f".polyaxon-partial-{unique}"
            draft.write_bytes(content)
            draft.rename(folder / f"{step}+{int(time * 1000)}+{self._source}+{unique}.{extension}")
        except (OSError, ValueError, OverflowError) as error:
            return f"the {kind} {name[:100]!a} of its logger was not saved: {getattr(error, 'strerror', error)}"
        return None

    def _make_folder(self, *parts: str) -> Path:
        """Makes folders like the outputs' own, since a pod's helper may be another user than the script."""
        folder, like = self._outputs, self._outputs.stat()
        for part in parts:
            folder = folder / part
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
                with contextlib.suppress(PermissionError):
                    folder.chmod(stat.S_IMODE(like.st_mode) | stat.S_IRWXU)
                    os.chown(folder, like.st_uid, like.st_gid)
        return folder


def _encoded(name: str) -> str:
    return re.sub(r"[%/\\]|\A\.", lambda found: f"%{ord(found[0]):02X}", name)
