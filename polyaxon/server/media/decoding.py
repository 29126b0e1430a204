"""Turns the bytes of a user's file into text."""

from charset_normalizer import from_bytes

ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]
"""What programs and spreadsheets write. Among all that exist, a short file would be guessed wrong."""


def decode(content: bytes) -> str:
    return str(from_bytes(content, cp_isolation=ENCODINGS, threshold=1).best() or "")
