"""Gathers the variables that go with a submission: those that are named, and the process's own."""

import io
import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from polyaxon.backends.registry import capabilities
from polyaxon.home import Home

MAX_FILE_SIZE = 1 << 20
PLATFORM_VARIABLES = re.compile("POLYAXON_(?!EXPERIMENT_INFO$).*")
"""The variables that are not sent, as they hold credentials. The exception tells the server that a job submits."""
NOT_UTF8 = re.compile("[\ud800-\udfff]")


def collect_variables(assignments: Iterable[str], files: Iterable[Path]) -> dict[str, str]:
    """Merges the files from left to right, and then the `NAME=VALUE` texts. A bare name takes this process's value.

    It raises ValueError, whose text quotes no value.
    """
    found: dict[str, str] = {}
    for path in files:
        found |= _read(path)
    for name, has_value, value in (assignment.partition("=") for assignment in assignments):
        found[name] = value if has_value else _from_environment(name)
    return found


def is_own_local_server(url: str) -> bool:
    """Says whether this is the user's own embedded server, with the local backend."""
    server = Home.from_environment().running_server()
    if not server or not capabilities(server.backend).same_machine:
        return False
    return url in (server.url, server.url.replace("//127.0.0.1:", "//localhost:"))


def submitter_environment(warn: Callable[[str], None]) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name and not PLATFORM_VARIABLES.fullmatch(name)}
    if undecodable := [name for name, value in env.items() if NOT_UTF8.search(value) or not name.isprintable()]:
        warn(f"these variables are not UTF-8 text, and stay behind: {', '.join(map(ascii, undecodable))}")
    return {name: value for name, value in env.items() if name not in undecodable}


def _from_environment(name: str) -> str:
    if name not in os.environ:
        raise ValueError(f"--env: {name[:80]!r} is not set here; export it, or write NAME=VALUE.")
    return os.environ[name]


def _read(path: Path) -> dict[str, str]:
    from dotenv.parser import parse_stream  # slow to import, so only when there is a file

    try:
        with path.expanduser().open("rb") as file:
            content = file.read(MAX_FILE_SIZE + 1)
        if len(content) > MAX_FILE_SIZE:
            raise ValueError(f"--env-file {path} is over 1 MiB.")
        text = content.decode(json.detect_encoding(content))
    except (OSError, UnicodeError) as error:  # the latter would quote the content
        why = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise ValueError(f"--env-file {path} cannot be read: {why}.") from None
    found = {}
    for entry in parse_stream(io.StringIO(text, newline=None)):
        written = entry.original.string
        line = entry.original.line + written[: len(written) - len(written.lstrip())].count("\n")
        # A line that is a bare word may be a stray piece of a secret, so it is not quoted.
        if entry.error or (entry.key and entry.value is None and entry.key not in os.environ):
            raise ValueError(f"{path}:{line}: write NAME=VALUE, or the name of a variable that is set here.")
        if entry.key:
            found[entry.key] = os.environ[entry.key] if entry.value is None else entry.value
    return found
