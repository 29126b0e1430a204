"""Follows the file, or the folder of events, that a workload names as the source of its metrics."""

from __future__ import annotations

import json
import os
import re
import stat
import time
from collections.abc import Iterator, Sequence
from typing import IO, Any

from .event_files import EventFiles
from .finding import EVENTS, LogFinder
from .summaries import Media

VIA = "collected"
BLOCK = 1 << 20
MAX_LINE = 32 << 10
"""The most text that a pattern sees at once. A longer line is cut at a space."""
SAMPLE = 4096
PIECES = re.compile(rb"[^\r\n]{1,%d}(?![^\r\n ])|[^\r\n]{%d}" % (MAX_LINE, MAX_LINE))


class MetricFile:
    def __init__(self, kind: str, path: str, names: Sequence[str], shown: str) -> None:
        """Takes the path at which this process finds it, and as `shown` the one that the user wrote."""
        self._kind, self._path, self._names, self._shown = kind, path, names, shown
        self._lines, self._finder = GrowingFile(path), LogFinder(path)
        self._events = EventFiles(time.time(), lambda _, words: self._warn(f"has an event file that {words}"))
        self._sizes: dict[str, int] = {}
        self._warnings: list[str] = []
        self._is_found = False

    def read(self, *, final: bool) -> Iterator[dict[str, Any]]:
        """Yields the spool's records for what is new. Text goes as it is, since only the server has RE2."""
        try:
            yield from self._from_events(final) if self._kind == "events" else self._from_lines(final)
        except FileNotFoundError:
            pass
        except OSError as error:
            self._warn(f"cannot be read: {error.strerror}")
        if final:
            if not (self._is_found or self._warnings):
                self._warn("has no event file" if self._kind == "events" else "was not written")
            yield from ({"warning": f"{self._shown}, where its metrics are read, {words}"} for words in self._warnings)

    def _from_lines(self, final: bool) -> Iterator[dict[str, Any]]:
        for block in self._lines.read(final=final):
            if self._kind == "json":
                yield from filter(None, map(self._from_json, filter(bytes.strip, block.splitlines())))
                continue
            for piece in PIECES.findall(block):
                text = piece.decode(errors="replace")
                if not self._names or any(name in text for name in self._names):
                    yield {"text": text, "time": time.time()}
        self._is_found = True

    def _from_json(self, line: bytes) -> dict[str, Any] | None:
        try:
            found = json.loads(line)
        except (ValueError, RecursionError):
            found = None
        if not isinstance(found, dict):
            self._warn("has lines that are not JSON objects, which are left out")
            return None
        values = {name: found[name] for name in self._names or found if type(found.get(name)) in (int, float, str)}
        return {"via": VIA, "time": time.time(), "metrics": values} if values else None

    def _from_events(self, final: bool) -> Iterator[dict[str, Any]]:
        sizes = {path: os.lstat(path).st_size for path in self._finder.find() if EVENTS in os.path.basename(path)}
        changed = {path: size for path, size in sizes.items() if self._sizes.get(path) != size}
        self._sizes, self._is_found = sizes, self._is_found or bool(sizes)
        for folder, (moment, step, tag, content) in self._events.read(changed, final=final):
            as_written = self._shown + folder[len(self._path) :]
            names = [name for name in self._names if _is_named(name, as_written, tag)] if self._names else [tag]
            if names and not isinstance(content, Media):
                yield {"via": VIA, "time": moment, "step": step, "metrics": dict.fromkeys(names, content)}

    def _warn(self, words: str) -> None:
        if words not in self._warnings and len(self._warnings) < 5:
            self._warnings.append(words)


class GrowingFile:
    """Gives each line once, also of a file that its script writes anew, with or without the earlier lines."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._offset, self._head, self._tail = 0, b"", b""

    def read(self, *, final: bool) -> Iterator[bytes]:
        """Yields blocks of whole lines. A last line with no end may be half a number, so it waits for the job's end."""
        with open(os.open(self._path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            facts = os.fstat(file.fileno())
            if not stat.S_ISREG(facts.st_mode):
                raise OSError(0, "it is not a regular file")
            if not self._goes_on(file):
                self._offset, self._head, self._tail = 0, b"", b""
            while self._offset < facts.st_size:
                file.seek(self._offset)
                block = file.read(BLOCK)
                end = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
                if len(block) == BLOCK:
                    end = end or block.rfind(b" ") + 1 or BLOCK
                elif final:
                    end = len(block)
                if not end:
                    return
                block, self._offset = block[:end], self._offset + end
                self._head, self._tail = (self._head + block)[:SAMPLE], (self._tail + block)[-SAMPLE:]
                yield block

    def _goes_on(self, file: IO[bytes]) -> bool:
        """Says whether the file agrees with what has been read, as far as it goes."""
        head = file.read(len(self._head))
        file.seek(self._offset - len(self._tail))
        return self._head.startswith(head) and self._tail.startswith(file.read(len(self._tail)))


def _is_named(name: str, folder: str, tag: str) -> bool:
    """A name is a tag, or FOLDER/TAG. TensorFlow 1 adds a number or a scope's inner name to a tag."""
    above, _, last = name.rpartition("/")
    is_in_folder = not above or folder.endswith("/" + above.lstrip("/"))
    return tag == name or (is_in_folder and bool(re.fullmatch(rf"{re.escape(last)}(_\d+|/.*)?", tag)))
