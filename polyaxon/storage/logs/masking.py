"""Hides secrets' values in log records. A text keeps its length, so a long line is cut as it would be without."""

from collections.abc import Iterable

from polyaxon.storage.logs.records import PIECE, Record

MIN_SECRET_LENGTH = 6
"""The shortest value to mask. Hiding `true` or `5432` would garble a log, and give the value away."""


def maskable_values(values: Iterable[bytes]) -> frozenset[bytes]:
    """Returns the lines of the values that are long enough to mask. A record holds one line at most."""
    lines = (line.strip() for value in values for line in value.splitlines())
    return frozenset(line for line in lines if len(line) >= MIN_SECRET_LENGTH)


class Mask:
    """Masks one stream of records. A piece of a line is held back while it may end in the start of a value."""

    def __init__(self, values: frozenset[bytes]) -> None:
        self._values = values
        self._held: list[Record] = []
        self._undecided = b""  # the end of what is held, as it was written

    def apply(self, batch: list[Record]) -> list[Record]:
        if not self._values or not (self._held or self._concerns(batch)):
            return batch
        return [ready for record in batch for ready in self._add(record)]

    def release(self) -> list[Record]:
        held, self._held, self._undecided = self._held, [], b""
        return held

    def undecided(self, text: bytes) -> int:
        """Returns how many bytes at the end of a text are the start of a value."""
        longest = 0
        for value in self._values:
            at = max(0, len(text) - len(value) + 1)
            while (at := text.find(value[:1], at)) >= 0 and not value.startswith(text[at:]):
                at += 1
            longest = max(longest, len(text) - at if at >= 0 else 0)
        return longest

    def _concerns(self, batch: list[Record]) -> bool:
        text = b"\n".join(record.text for record in batch)
        return any(value in text for value in self._values) or any(record.flag == PIECE for record in batch)

    def _add(self, record: Record) -> list[Record]:
        written, records = self._undecided + record.text, [*self._held, record]
        shown = bytearray(b"".join(each.text for each in records))
        shift = len(shown) - len(written)
        for value in self._values:
            at = -1
            while (at := written.find(value, at + 1)) >= 0:
                shown[shift + at : shift + at + len(value)] = b"*" * len(value)

        undecided = self.undecided(written) if record.flag == PIECE else 0
        self._held, self._undecided = [], written[len(written) - undecided :]
        ready: list[Record] = []
        end = 0
        for each in records:
            start, end = end, end + len(each.text)
            (ready if end <= len(shown) - undecided else self._held).append(each._replace(text=bytes(shown[start:end])))
        return ready
