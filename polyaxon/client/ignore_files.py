"""Applies a code folder's ignore files, and finds the credentials that they do not ask for."""

import json
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, Self

from pathspec import GitIgnoreSpec

from polyaxon.agent.files.credentials import has_private_key, is_credential, may_be_a_key

POLYAXON_IGNORE = ".polyaxonignore"
MAX_IGNORE_FILE_BYTES = 2**20


@dataclass(frozen=True)
class IgnoreFile:
    """One ignore file. Paths are relative to the code folder, and a folder's ends in `/`."""

    folder: str
    patterns: GitIgnoreSpec
    includes: dict[str, GitIgnoreSpec]
    """The `!` lines of a .polyaxonignore, by the last part of their path."""

    @classmethod
    def parse(cls, path: str, content: bytes) -> Self:
        """Parses an ignore file. Raises ValueError for a bad pattern."""
        lines = content.decode(json.detect_encoding(content), errors="replace").splitlines()
        name = PurePosixPath(path).name
        includes: dict[str, list[str]] = {}
        for line in lines:
            if line.startswith("!") and name == POLYAXON_IGNORE:
                last_name = re.sub(r"\\(.)", r"\1", PurePosixPath(line[1:].rstrip()).name)
                includes.setdefault(last_name, []).append(line[1:])
        by_name = {last_name: GitIgnoreSpec.from_lines(found) for last_name, found in includes.items()}
        return cls(path.removesuffix(name), GitIgnoreSpec.from_lines(lines), by_name)

    def includes_by_name(self, path: str) -> bool:
        """Returns whether a `!` line names the path, or its folder of credentials. A wildcard names nothing."""
        whole = PurePosixPath(path)
        names = [whole.name, *(folder.name for folder in whole.parents if is_credential(f"{folder}/-"))]
        return path.startswith(self.folder) and any(
            self.includes[name].match_file(path.removeprefix(self.folder)) for name in names if name in self.includes
        )


def is_ignored(path: str, nearest_first: list[IgnoreFile]) -> bool:
    """Returns whether the path is ignored. As in git, the nearest ignore file that matches it decides."""
    verdicts = (file.patterns.check_file(path.removeprefix(file.folder)).include for file in nearest_first)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def unlisted_credentials(archive: IO[bytes]) -> list[str]:
    """Lists the credentials in a .tar.gz that no .polyaxonignore in it asks for. Raises ValueError."""
    found, ignore_files = [], []
    for path, size, content in _files(archive):
        if PurePosixPath(path).name == POLYAXON_IGNORE:
            ignore_files.append(IgnoreFile.parse(path, content.read(MAX_IGNORE_FILE_BYTES)))
        elif is_credential(path) or (may_be_a_key(path, size) and has_private_key(content.read())):
            found.append(path)
    return [path for path in found if not any(file.includes_by_name(path) for file in ignore_files)]


def _files(archive: IO[bytes]) -> Iterator[tuple[str, int, IO[bytes]]]:
    archive.seek(0)
    try:
        with tarfile.open(fileobj=archive, mode="r|gz") as members:
            for member in members:
                if member.isfile() and (content := members.extractfile(member)):
                    yield str(PurePosixPath(member.name)), member.size, content
    except tarfile.TarError:
        return  # the server refuses it, and says why
