"""Turns the bytes that an editor saved into text."""

import json

from polyaxon.formats.core.limits import FILE_TOO_LARGE, MAX_FILE_BYTES
from polyaxon.spec.problems import InvalidSpec, Problem, Source


def decode(name: str, content: bytes) -> Source:
    """Returns the text of a file in UTF-8, UTF-16 or UTF-32, without its byte order mark."""
    if len(content) > MAX_FILE_BYTES:
        raise InvalidSpec([Problem(FILE_TOO_LARGE, name)])
    try:
        return Source(name, content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        message = f"the byte 0x{error.object[error.start]:02x} is not {error.encoding.upper()}; save the file as UTF-8"
        raise InvalidSpec([Problem(message, name, line)]) from None
