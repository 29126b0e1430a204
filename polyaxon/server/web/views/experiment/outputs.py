"""The outputs tab: a tree that is open along the chosen path, and a preview of what is there."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any
from urllib.parse import urlencode

from polyaxon.agent.files.folder import Entry
from polyaxon.agent.files.store import Store
from polyaxon.server.api.views.artifacts import PREVIEW_BYTES, inline_type, readable, with_link
from polyaxon.server.artifacts.outputs import OutOfSight, local_path, store_of
from polyaxon.server.media import sandbox, tables
from polyaxon.server.web.views.experiment.base import ExperimentPage
from polyaxon.storage.links import follow

MAX_THUMBNAILS = 24
MAX_THUMBNAIL_BYTES = 5 * 2**20
MAX_IMAGE_BYTES = 50 * 2**20
PAGE = 200
MAX_COUNTED = 200
PAST_ALL_NAMES = "\U0010ffff"


@dataclass
class Child:
    name: str
    is_folder: bool
    files: int = 0
    size: int = 0
    modified: float = 0

    @property
    def is_counted(self) -> bool:
        return self.files <= MAX_COUNTED

    @property
    def cursor(self) -> str:
        """The path after which a listing goes on."""
        return f"{self.name}/{PAST_ALL_NAMES}" if self.is_folder else self.name


@dataclass(frozen=True)
class FileRow:
    label: str
    link: str
    depth: int
    path: str = ""
    child: Child | None = None
    """The file or folder; None for a link to another page of the listing."""
    is_open: bool = False
    target: str = ""
    """For a symbolic link, where it leads."""


class OutputsPage(ExperimentPage):
    template_name = "web/experiment/outputs.html"
    tab = "outputs"

    def content(self, pk: int) -> dict[str, Any]:
        self.path = self.request.GET.get("path", "").strip("/")
        self.pages = dict(zip(self.request.GET.getlist("in"), self.request.GET.getlist("after"), strict=False))
        if self.experiment.outputs.expired_at:
            return {}
        try:
            self.store = store_of(self.experiment.outputs)
            rows = list(self._rows(self.store, "", 0))
            chosen = self._file(self.store) or self._folder(rows)
        except (OutOfSight, ConnectionError) as error:
            return {"trouble": str(error)}
        return {"rows": rows, "path": self.path, "place": local_path(self.experiment), **chosen}

    def _rows(self, store: Store, folder: str, depth: int) -> Iterator[FileRow]:
        after = self.pages.get(folder, "")
        found = list(islice(children(store, after), PAGE + 1))
        if after:
            yield FileRow("Back to the first…", self._link(folder, **{folder: ""}), depth)
        for child in sorted(found[:PAGE], key=lambda child: not child.is_folder):
            name = readable(child.name)
            path = posixpath.join(folder, name)
            if not child.is_folder and not child.size and (link := self._link_at(path)) is not None:
                if not Entry(path, link=link).leads_out:
                    goal = readable(follow(path, self._link_at).target or path)
                    yield FileRow(
                        name, self._link("" if goal == "." else goal), depth, path, child, target=readable(link)
                    )
                continue
            is_open = child.is_folder and f"{self.path}/".startswith(f"{path}/")
            yield FileRow(
                name, self._link(folder if is_open and path == self.path else path), depth, path, child, is_open
            )
            if is_open:
                yield from self._rows(store.below(child.name), path, depth + 1)
        if len(found) > PAGE:
            yield FileRow("More…", self._link(folder, **{folder: readable(found[PAGE - 1].cursor)}), depth)

    def _link_at(self, path: str) -> str | None:
        return with_link(self.store, Entry(path)).link

    def _link(self, path: str, /, **pages: str) -> str:
        query = [("path", path)]
        for folder, after in (self.pages | pages).items():
            query += [("in", folder), ("after", after)] if after else []
        return f"?{urlencode(query, safe='/')}"

    def _file(self, store: Store) -> dict[str, Any]:
        try:
            entry, content = store.open(self.path)
        except OSError as error:
            if isinstance(error, ConnectionError):
                raise
            return {}
        with content:
            start = content.read(PREVIEW_BYTES)
        viewer = "table" if tables.is_table(self.path, start) else "page" if sandbox.is_sandboxed(self.path) else None
        return {
            "file": entry,
            "modified_at": datetime.fromtimestamp(min(max(entry.modified, 0), 2**37), UTC),
            "is_image": _is_image(self.path) and entry.size <= MAX_IMAGE_BYTES,
            "is_audio": (inline_type(self.path) or "").startswith("audio/"),
            "viewer": viewer if entry.size and self.request.GET.get("show") != "text" else None,
            "other_view": viewer,
            "link": self._link(self.path),
            "text": None if b"\0" in start else start.decode(errors="replace"),
            "shown_bytes": len(start),
        }

    def _folder(self, rows: list[FileRow]) -> dict[str, Any]:
        if self.path and not any(row.is_open and row.path == self.path for row in rows):
            return {"is_missing": True}
        files = [row for row in rows if row.child and not row.child.is_folder and row.child.size <= MAX_THUMBNAIL_BYTES]
        here = [row for row in files if posixpath.dirname(row.path) == self.path and not row.target]
        images = [row for row in here if _is_image(row.path)]
        return {"images": images[:MAX_THUMBNAILS], "has_more_images": len(images) > MAX_THUMBNAILS}


def children(folder: Store, after: str = "") -> Iterator[Child]:
    """Yields a folder's files and subfolders. A large subfolder is not counted to its end, to keep this quick."""
    entries, child = folder.entries(after), None
    while entry := next(entries, None):
        name, slash, _ = entry.path.partition("/")
        if not child or child.name != name:
            if child:
                yield child
            child = Child(name, is_folder=bool(slash), modified=entry.modified)
        child.files, child.size = child.files + 1, child.size + entry.size
        if child.files == MAX_COUNTED + 1:
            entries = folder.entries(child.cursor)
    if child:
        yield child


def _is_image(path: str) -> bool:
    return (inline_type(path) or "").startswith("image/")
