"""Turns the bytes of a user's file into text: Unicode in any form, or the Windows-1252 in which Excel saves CSV."""

import codecs
import json
import re

NOT_ASCII = re.compile(rb".[\x80-\xff]*", re.DOTALL)


def decode(content: bytes) -> str:
    return content.decode(json.detect_encoding(content), errors="windows-1252")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    found = NOT_ASCII.match(error.object, error.start)
    assert found
    return found[0].decode("cp1252", errors="replace"), max(found.end(), error.end)


codecs.register_error("windows-1252", _as_windows_1252)
