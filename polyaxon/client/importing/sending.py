"""Sends records and files to our server. Any request may be repeated, so a lost server is waited for."""

import json
import os
import tarfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from polyaxon.agent.files import archive
from polyaxon.agent.files.folder import Entry, parts_of
from polyaxon.client.importing.artifacts import Tree
from polyaxon.client.importing.source import Unreadable
from polyaxon.client.routes import project_path
from polyaxon.client.transport import Json, Transport

MAX_BODY_BYTES = 15 << 20
MAX_RECORDS = 50
"""In one request, and so in one transaction, for which other writers of an embedded server wait."""


@dataclass
class Target:
    client: Transport
    project: str
    query: Json
    outputs_retention: float | None = None

    def records(self, kind: str, records: Sequence[Json]) -> list[Json]:
        """Returns the server's answer to each record. One that it refused has an `error`."""
        body = json.dumps({"records": records}).encode()
        if len(records) > MAX_RECORDS or (len(body) > MAX_BODY_BYTES and len(records) > 1):
            half = len(records) // 2
            return self.records(kind, records[:half]) + self.records(kind, records[half:])
        if len(body) > MAX_BODY_BYTES:
            return [{"error": f"it has over {MAX_BODY_BYTES >> 20} MiB of params, tags and datasets"}]
        request = {"content": body, "headers": {"Content-Type": "application/json"}, "params": self.query}
        answer = self.client._retrying(partial(self.client._json, "POST", self.route(kind), timeout=600, **request))
        self.outputs_retention = answer["outputs_retention"]
        return list(answer["results"])

    def route(self, ending: str) -> str:
        return f"{project_path(self.project)}import/{ending}/"

    def stored_outputs(self, pk: int) -> dict[str, Json]:
        listing = partial(self.client._results, f"experiments/{pk}/outputs/")
        return self.client._retrying(lambda: {file["path"]: file for file in listing()})

    def archive(self, route: str, query: Json, blocks: Callable[[], Iterator[bytes]]) -> None:
        request = {"params": query, "headers": {"Content-Type": "application/x-tar"}, "timeout": 3600}
        self.client._retrying(lambda: self.client._request("POST", route, content=blocks(), **request))


@dataclass
class Upload:
    """Some files of a tree as a tar stream. One that cannot be read is left out and named, unless all must come."""

    tree: Tree
    entries: Sequence[Entry]
    is_all_or_nothing: bool = False
    failed: dict[str, object] = field(default_factory=dict)

    def send(self, post: Callable[[Callable[[], Iterator[bytes]]], None]) -> None:
        while True:
            try:
                return post(self._blocks)
            except _Torn:
                if self.is_all_or_nothing:
                    return None

    def _blocks(self) -> Iterator[bytes]:
        for entry in (entry for entry in self.entries if entry.path not in self.failed):
            is_begun = False
            try:
                parts_of(entry.path)
                with self.tree.open(entry.path) as content:
                    size = content.seek(0, os.SEEK_END)
                    content.seek(0)
                    is_begun = True
                    yield archive.header_of(entry._replace(size=size))
                    yield from archive.blocks(content, size, "it")
                    yield bytes(-size % tarfile.BLOCKSIZE)
            except (OSError, Unreadable, archive.Changed) as error:
                self.failed[entry.path] = error
                if is_begun or self.is_all_or_nothing:
                    raise _Torn from None
        yield bytes(2 * tarfile.BLOCKSIZE)


class _Torn(Exception):
    """Breaks off a request, of which the server then stores nothing."""


def in_parts(items: Iterable[Any], most: int) -> Iterator[list[Any]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, most)), [])
