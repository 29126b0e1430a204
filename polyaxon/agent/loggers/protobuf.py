"""Reads Protocol Buffers' wire format, since a pod's helper has only the standard library."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any

VARINT, FIXED_64, LENGTH, FIXED_32 = 0, 1, 2, 5
MALFORMED = (ValueError, IndexError, TypeError, AttributeError, OverflowError, struct.error)
"""The errors that come of bytes which are not the message that their reader expects."""


def fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """Yields each field's number, with an integer for a varint and with bytes for any other."""
    at, end = 0, len(message)
    while at < end:
        key, at = _varint(message, at)
        kind = key & 7
        if kind == VARINT:
            number, at = _varint(message, at)
            yield key >> 3, number
            continue
        if kind == LENGTH:
            size, at = _varint(message, at)
        elif kind in (FIXED_64, FIXED_32):
            size = 8 if kind == FIXED_64 else 4
        else:
            raise ValueError("a field is of no known type")
        if at + size > end:
            raise ValueError("a field is cut off")
        yield key >> 3, message[at : at + size]
        at += size


def repeated(message: bytes, number: int) -> list[Any]:
    return [value for found, value in fields(message) if found == number]


def first_integer(field: int | bytes) -> int:
    """Returns a signed varint, or the first of those that are packed together."""
    number = field if isinstance(field, int) else _varint(field, 0)[0]
    return number - (1 << 64) if number >> 63 else number


def floats(packed: bytes, code: str) -> list[float]:
    return [value for (value,) in struct.iter_unpack("<" + code, packed)]


def _varint(message: bytes, at: int) -> tuple[int, int]:
    if message[at] < 0x80:
        return message[at], at + 1
    number = 0
    for count, byte in enumerate(message[at : at + 10]):
        number |= (byte & 0x7F) << (7 * count)
        if byte < 0x80:
            return number, at + count + 1
    raise ValueError("a number does not end")
