"""Writes a reader's offsets in several logs as a text that stays short however many of the logs have ended."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from polyaxon.storage.logs import files
from polyaxon.storage.logs.merging import FINISHED

_PART = r"([0-9a-f]{1,12}|z)(x[0-9]{1,9})?"
"""An offset, or `z` for a finished log; then how many logs in a row have it."""
PATTERN = rf"\A{_PART}(\.{_PART})*\Z"


def encode(paths: Sequence[Path], offsets: Sequence[int]) -> str:
    words = ("z" if _is_finished(path, offset) else f"{offset:x}" for path, offset in zip(paths, offsets, strict=False))
    runs = ((word, len(list(same))) for word, same in groupby(words))
    return ".".join(word + f"x{count}" * (count > 1) for word, count in runs) or "0"


def decode(cursor: str, logs: int) -> list[int]:
    """Returns the offsets of that many logs. The cursor must match PATTERN."""
    offsets: list[int] = []
    for part in cursor.split("."):
        word, _, count = part.partition("x")
        offsets += [FINISHED if word == "z" else int(word, 16)] * min(int(count or 1), logs - len(offsets))
    return offsets + [0] * (logs - len(offsets))


def _is_finished(path: Path, offset: int) -> bool:
    # In this order, since a log may grow and be closed between the two looks.
    return offset == FINISHED or (offset > 0 and files.is_closed(path) and offset == files.whole_size(path))
