"""Finds the files that a user's Dockerfile copies. Its RUN lines see no others."""

import json
import posixpath
import re
from collections.abc import Iterator

from polyaxon.builds.recipe import in_code
from polyaxon.builds.selection import DockerIgnore, Selection

COMMENT_OR_BLANK = re.compile(r"^[ \t]*(#.*)?\r?\n", re.MULTILINE)
CONTINUATION = re.compile(r"\\[ \t]*\r?\n")
OTHER_ESCAPE = re.compile(r"^\s*#\s*escape\s*=", re.MULTILINE | re.IGNORECASE)
INSTRUCTION = re.compile(r"\s*(?:(?i:ONBUILD)\s+)?(?P<name>\w+)\s+(?P<flags>(?:--\S+\s+)*)(?P<rest>.*)")
NOT_LITERAL = re.compile(r"""[$\\"']""")


def take_sources(selection: Selection, dockerfile: str, context: str, ignored: DockerIgnore) -> bool:
    """Selects the files that the Dockerfile copies by literal paths, and returns whether it copies no others."""
    selection.take(dockerfile)
    if (text := selection.text(dockerfile)) is None or OTHER_ESCAPE.search(text):
        return False
    sources = list(_sources(text))
    literal = [source for source in sources if not NOT_LITERAL.search(source)]
    for source in literal:
        # As in Docker, neither `/` nor `..` leads above the context.
        inside = in_code("." + posixpath.normpath(f"/{source.lstrip('/')}"), context)
        for path in selection.matching(inside):
            selection.take_all(path, ignored)
    return literal == sources


def _sources(text: str) -> Iterator[str]:
    lines = CONTINUATION.sub("", COMMENT_OR_BLANK.sub("", text)).splitlines()
    for found in filter(None, map(INSTRUCTION.match, lines)):
        name, flags = found["name"].upper(), found["flags"].split()
        if name in ("COPY", "ADD") and not any(flag.startswith("--from=") for flag in flags):
            yield from _arguments(found["rest"])[:-1]
        elif name == "RUN":
            yield from _bind_mount_sources(flags)


def _arguments(text: str) -> list[str]:
    try:
        listed = json.loads(text)
    except (ValueError, RecursionError):
        listed = None
    return list(map(str, listed)) if isinstance(listed, list) else text.split()


def _bind_mount_sources(flags: list[str]) -> Iterator[str]:
    for flag in flags:
        if flag.startswith("--mount="):
            options = dict(option.partition("=")[::2] for option in flag.removeprefix("--mount=").split(","))
            if options.get("type", "bind") == "bind" and "from" not in options:
                yield options.get("source") or options.get("src") or "."
