"""From the bytes that an editor saved to text."""

import codecs

from polyaxon.formats.core.limits import FILE_TOO_LARGE, MAX_FILE_BYTES
from polyaxon.formats.core.reading import Source
from polyaxon.spec.problems import InvalidSpec, Problem


def decode(name: str, content: bytes) -> Source:
    if len(content) > MAX_FILE_BYTES:
        raise InvalidSpec([Problem(FILE_TOO_LARGE, name)])
    encoding = _encoding(content)
    try:
        return Source(name, content.decode(encoding).removeprefix("\ufeff"))
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, "replace").count("\n") + 1
        message = f"the byte 0x{content[error.start]:02x} is not {encoding.upper()}; save the file as UTF-8"
        raise InvalidSpec([Problem(message, name, line)]) from None


def _encoding(content: bytes) -> str:
    """By the byte order mark, or else by the zero bytes around the first character, which is ASCII."""
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if content.startswith(codecs.BOM_UTF16_LE) or content[1:2] == b"\0":
        return "utf-16-le"
    if content.startswith((codecs.BOM_UTF16_BE, b"\0")):
        return "utf-16-be"
    return "utf-8"
