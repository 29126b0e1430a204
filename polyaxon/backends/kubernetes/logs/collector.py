"""Follows one pod's log into its file, for as long as the pod lives."""

import asyncio
import contextlib
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from polyaxon.agent.files.disk_full import writing_to
from polyaxon.backends.base import Rejected, Unavailable
from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.client.api import NotFound
from polyaxon.backends.kubernetes.client.streams import Streams
from polyaxon.backends.kubernetes.logs.copier import FILES_OVERLAP, LogCopy, shifted, unstamp
from polyaxon.backends.kubernetes.logs.secret_values import HiddenValues, none_hidden, read_secrets
from polyaxon.backends.kubernetes.naming import MAIN, Object
from polyaxon.backends.kubernetes.observe import pods
from polyaxon.storage.files import try_to_lock
from polyaxon.storage.logs import files, records
from polyaxon.storage.logs.masking import maskable_values
from polyaxon.storage.logs.records import Record

# Seconds of silence after which a stream counts as dead, or as having reached the end of a rotated file.
QUIET_JOB = 300
QUIET_AFTER_THE_END = 30
QUIET_OLD_FILE = 5
LAST_PASS_TIMEOUT = 60
MAX_BACKOFF = 8
NEVER_ROTATED_BEFORE = 10
LOOK_EVERY = 2
MIN_ROTATION_INTERVAL = 8
"""Seconds within which at most one rotation happens: kubelet checks the files' sizes every 10 s."""
NEVER_ROTATED_BELOW = 256 * 1024
ROTATED_WITHIN = 30
"""Seconds after the last line for which we look for a rotation. A quiet or small log costs no call."""


class Collector:
    def __init__(
        self, streams: Streams, pod: Object, path: Path, secrets: list[str], hidden_values: HiddenValues = none_hidden
    ) -> None:
        self._streams, self._secrets = streams, secrets
        self._own_values = partial(hidden_values, naming.attempt_of(pod))
        self._hidden: frozenset[bytes] = frozenset()
        self._sources, self._path = LogStreams(streams, pod, path), path
        self._caught_up = False
        self._unended: list[Record] = []
        # An image's own entrypoint prints no greeting, so only its youth shows that no line was rotated away.
        started = pods.started_at(pod)
        is_young = started is not None and time.time() - started.timestamp() < NEVER_ROTATED_BEFORE
        self._sees_the_beginning = is_young and "command" not in pods.container_spec(pod, MAIN)
        self.container_ended = asyncio.Event()

    async def collect(self) -> None:
        """Copies the log until it is complete, and closes it. Cancelling leaves it open, for the next monitor."""
        with writing_to(self._path.parent), self._path.open("ab") as log:
            while not try_to_lock(log):
                await asyncio.sleep(1)
            if not files.is_closed(self._path):
                log.truncate(files.whole_size(self._path))  # a crash may have torn the last record
                await self._load_secrets(log)
                _close(log, await self._follow(log))

    def abandon(self) -> None:
        with self._path.open("ab") as log:
            if try_to_lock(log) and not files.is_closed(self._path):
                log.truncate(files.whole_size(self._path))
                _close(log, "the pod was removed while its node did not answer")

    async def _load_secrets(self, log: BinaryIO) -> None:
        self._hidden, caveat = await read_secrets(self._streams, self._secrets)
        self._hidden |= maskable_values(value.encode() for value in await self._own_values())
        if caveat:
            note = records.note(caveat)
            if not any(first.text == note.text for _, first in islice(files.forwards(self._path), 1)):
                _append(log, [note])

    async def _follow(self, log: BinaryIO) -> str | None:
        """Follows the log to its end. Returns what went wrong if the end could not be read, or else None."""
        give_up_at, follows_on, pause = None, self._sees_the_beginning, 0.0
        while True:
            is_last_pass, began = self.container_ended.is_set(), time.monotonic()
            try:
                async with self._sources.opened(follow=not is_last_pass, follows_on=follows_on):
                    while self._sources.waiting:
                        await self._copy_first_stream(log, is_last_pass)
                        await self._sources.waiting.popleft().aclose()
            except NotFound:
                return None if self._caught_up else "the pod was deleted before it was read"
            except (Unavailable, Rejected, ValueError) as error:
                if is_last_pass:
                    give_up_at = give_up_at or time.monotonic() + LAST_PASS_TIMEOUT
                    if isinstance(error, Rejected) or time.monotonic() > give_up_at:
                        return None if self._caught_up else str(error)
                failed_at_once = time.monotonic() - began < MAX_BACKOFF
                follows_on, pause = False, min(max(2 * pause * failed_at_once, 1), MAX_BACKOFF)
                await (asyncio.sleep(1) if is_last_pass else self._wait_for_end(pause))
                continue
            if is_last_pass:
                return None
            await self._wait_for_end(pause := 1)
            follows_on = self._caught_up and self._sources.missed_no_file

    async def _wait_for_end(self, at_most: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.container_ended.wait(), at_most)

    async def _copy_first_stream(self, log: BinaryIO, is_last_pass: bool) -> None:
        waiting = self._sources.waiting
        copy = LogCopy(self._path, follows_on=waiting[0].follows_on, hidden=self._hidden)
        # No limit until it brings a line, so that a silent job costs no call. TCP finds a dead connection.
        silence, max_silence = 0, math.inf
        while (chunk := await waiting[0].read(QUIET_OLD_FILE)) != b"":
            silence = 0 if chunk else silence + QUIET_OLD_FILE
            if silence and len(waiting) > 1:
                break
            if silence >= (QUIET_AFTER_THE_END if self.container_ended.is_set() else max_silence):
                raise Unavailable("the node sent nothing")
            if batch := copy.feed(chunk or b""):
                self._caught_up, max_silence = False, QUIET_JOB
                if (boundary := self._sources.boundary) and batch[-1].stamp >= boundary:
                    # Kubelet has moved this stream on by itself, and may have jumped a file.
                    return self._store(log, (record for record in batch if record.stamp < boundary))
                self._store(log, batch)
        if len(waiting) > 1:
            return self._store(log, copy.finish(records.PIECE))
        self._caught_up = self._caught_up or copy.is_caught_up
        # A line without a newline is held back: a later pass may read more of it, or only an empty new file.
        if copy.ends_in_mid_line:
            self._unended = copy.finish(records.LINE)
        elif is_last_pass:
            self._unended += copy.finish(records.LINE)
        return self._store(log, self._unended) if is_last_pass else None

    def _store(self, log: BinaryIO, batch: Iterable[Record]) -> None:
        self._unended = []  # the batch has that line, or comes after it
        _append(log, batch)


@dataclass
class LogStream:
    chunks: AsyncIterator[bytes]
    follows_on: bool
    """Whether no file can lie between the one before and this one."""
    first_stamp: bytes = b""

    def __post_init__(self) -> None:
        self._next = asyncio.create_task(self._fetch())

    async def read(self, timeout: float) -> bytes | None:
        """Returns the next chunk: None if nothing came in time, and no bytes at the end."""
        if not (await asyncio.wait([self._next], timeout=timeout))[0]:
            return None
        chunk = self._next.result()
        self._next = asyncio.create_task(self._fetch())
        return chunk

    async def aclose(self) -> None:
        self._next.cancel()
        await asyncio.gather(self._next, return_exceptions=True)

    async def _fetch(self) -> bytes:
        return await anext(self.chunks, b"")


class LogStreams:
    """Keeps a stream open on each of a container's log files.

    Kubelet serves only the newest file, and a follower may stay on the old one after a rotation. But an open stream
    keeps its file readable. So each new file gets a stream at once, which waits its turn, and no line is lost.
    """

    def __init__(self, streams: Streams, pod: Object, path: Path) -> None:
        self._streams, self._route, self._path = streams, streams.api.path("pods", pod["metadata"]["name"], "log"), path
        self._container = naming.container_in(pod, MAIN)
        self.waiting: deque[LogStream] = deque()
        self._sure_at = time.monotonic()

    @contextlib.asynccontextmanager
    async def opened(self, *, follow: bool, follows_on: bool) -> AsyncIterator[None]:
        self._sure_at = time.monotonic()
        self.waiting.append(LogStream(self._chunks(follow=follow), follows_on))
        rotation_watch = asyncio.create_task(self._watch_rotation())
        try:
            yield
        finally:
            rotation_watch.cancel()
            while self.waiting:
                await self.waiting.pop().aclose()

    @property
    def missed_no_file(self) -> bool:
        return time.monotonic() - self._sure_at < MIN_ROTATION_INTERVAL

    @property
    def boundary(self) -> bytes | None:
        """The time from which on lines belong to a later stream than the first."""
        later = (stream.first_stamp for stream in list(self.waiting)[1:] if stream.first_stamp)
        return next((shifted(stamp, FILES_OVERLAP) for stamp in later), None)

    async def _watch_rotation(self) -> None:
        known = None
        while True:
            await asyncio.sleep(LOOK_EVERY)
            with contextlib.suppress(Unavailable, Rejected, OSError):
                if self._may_have_rotated():
                    known = self._first_stored_stamp() if known is None else known
                    if (first := await self._first_stamp()) != known:
                        self.waiting.append(LogStream(self._chunks(follow=True), self.missed_no_file, first))
                        known = first
                self._sure_at = time.monotonic()

    def _may_have_rotated(self) -> bool:
        facts = self._path.stat()
        is_busy = time.time() - facts.st_mtime < ROTATED_WITHIN or len(self.waiting) > 1
        return is_busy and facts.st_size > NEVER_ROTATED_BELOW

    def _first_stored_stamp(self) -> bytes:
        return next((record.stamp for _, record in files.forwards(self._path) if record.flag != records.NOTE), b"")

    async def _first_stamp(self) -> bytes:
        """Returns the time of the first line of the newest log file, which identifies that file."""
        query = {"container": self._container, "timestamps": "true", "limitBytes": "64"}
        head = b"".join([chunk async for chunk in self._streams.chunks(self._route, query, MIN_ROTATION_INTERVAL)])
        return unstamp(head)[0]

    def _chunks(self, *, follow: bool) -> AsyncIterator[bytes]:
        query = {"container": self._container, "timestamps": "true", "follow": str(follow).lower()}
        if since := LogCopy(self._path).since:
            query["sinceTime"] = since
        return self._streams.chunks(self._route, query, read_timeout=None)


def _close(log: BinaryIO, trouble: str | None) -> None:
    notes = [records.note(f"the end of this log may be missing: {trouble}")] if trouble else []
    last = (record for _, record in islice(files.backwards(Path(log.name)), 1))
    newline = [Record(record.stamp, records.LINE) for record in last if record.flag == records.PIECE]
    _append(log, [*newline, *notes, Record(records.stamp_now(), records.END)])


def _append(log: BinaryIO, batch: Iterable[Record]) -> None:
    log.write(b"".join(map(bytes, batch)))
    log.flush()
