"""Names the registry's repository to which a project's images are pushed."""

import hashlib
import re
from typing import NamedTuple

PLAIN_NAME = re.compile(r"[a-z0-9]+([._-][a-z0-9]+)*")
BY_DIGEST = re.compile(r"[\w.:/-]{1,400}@sha256:[0-9a-f]{64}", re.ASCII)


class Repository(NamedTuple):
    name: str
    has_tls: bool

    @property
    def host(self) -> str:
        return self.name.partition("/")[0]


def repository_of(prefix: str, project: str) -> Repository:
    """Returns the project's repository. A name that registries refuse gets `__` and a hash, which no plain name has."""
    if not PLAIN_NAME.fullmatch(project):
        words = re.findall(r"[a-z0-9]+", project.lower())
        project = f"{'-'.join(words)}__{hashlib.sha256(project.encode()).hexdigest()[:12]}"
    place = re.sub(r"^https?://", "", prefix).rstrip("/")
    return Repository(f"{place}/{project}", has_tls=not prefix.startswith("http://"))
