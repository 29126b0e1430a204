"""Parses JSON with `#` and `//` comments and trailing commas. YAML would misread `1e3`, `yes` and tabs."""

import json
import re
from typing import Any

from polyaxon.formats.core.limits import FILE_TOO_LARGE, MAX_DEPTH, MAX_FILE_BYTES
from polyaxon.spec.problems import InvalidSpec, Problem, Source

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|(?:#|//).*")
_STRING_OR_LAST_COMMA = re.compile(rf"({_STRING})(\s*+:)?|,(?=\s*+[\]}}])")


class Map(dict[str, Any]):
    """A JSON object that knows the lines of its keys. Of a key that is written twice, the last value holds."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        self.lines: dict[str, list[int]] = {}
        for numbered, value in pairs:
            line, _, key = numbered.partition(" ")
            self[key] = value
            self.lines.setdefault(key, []).append(int(line))


def load(source: Source) -> Any:
    if len(source.text.encode(errors="replace")) > MAX_FILE_BYTES:
        raise InvalidSpec([Problem(FILE_TOO_LARGE, source.name)])
    text = _STRING_OR_COMMENT.sub(lambda found: found[1] or "", re.sub(r"\r\n?", "\n", source.text))
    line = None
    try:
        return json.loads(_with_numbered_keys(text.removeprefix("\ufeff").rstrip()), object_pairs_hook=Map)
    except json.JSONDecodeError as error:
        line, message = error.lineno, _explain(error)
    except RecursionError:
        message = f"values are nested over {MAX_DEPTH} deep; flatten them"
    except ValueError:
        message = "a number has too many digits; write it as text"
    raise InvalidSpec([Problem(message, source.name, line)])


def _with_numbered_keys(text: str) -> str:
    """Prefixes each key with its line number, which `json` does not report, and removes trailing commas."""
    line, position = 1, 0

    def rewrite(found: re.Match[str]) -> str:
        nonlocal line, position
        line, position = line + text.count("\n", position, found.start()), found.start()
        return f'"{line} {found[0][1:]}' if found[2] else found[1] or ""

    return _STRING_OR_LAST_COMMA.sub(rewrite, text)


def _explain(error: json.JSONDecodeError) -> str:
    if not error.doc:
        return 'the config is empty; write a map such as {"epochs": [2, 3]}'
    rest = re.sub(r'^"\d+ ', '"', error.doc[error.pos :]).split(maxsplit=1)
    where = f"at {rest[0][:20]!r}" if rest else "at the end"
    if "escape" in error.msg:
        advice = "double each backslash"
    elif "delimiter" in error.msg or "Extra" in error.msg or not rest:
        advice = "check the commas, colons and brackets up to here"
    else:
        advice = "put keys and text in double quotes, write true and false in lower case, start comments with # or //"
    return f"not valid JSON {where}: {error.msg.removesuffix(' at').lower()}; {advice}"
