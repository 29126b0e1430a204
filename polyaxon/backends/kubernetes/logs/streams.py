"""Keeps a stream open on each of a container's log files.

Kubelet serves only the newest file, and a follower may stay on the old one after a rotation. But an open stream keeps
its file readable. So each new file gets a stream at once, which waits its turn, and a slow reader loses nothing.
"""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from polyaxon.backends.base import Rejected, Unavailable
from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.client.streams import Streams
from polyaxon.backends.kubernetes.logs import copier
from polyaxon.storage.logs import files, records

LOOK_EVERY = 2
MIN_ROTATION_INTERVAL = 8
"""Kubelet checks the files' sizes every 10 s."""
NEVER_ROTATED_BELOW = 256 * 1024
ROTATED_WITHIN = 30
"""Seconds after the last line. A quiet or small log costs no call."""


@dataclass
class LogStream:
    chunks: AsyncIterator[bytes]
    follows_on: bool
    """Whether no file can lie between the one before and this one."""
    first_stamp: bytes = b""

    def __post_init__(self) -> None:
        self._next = asyncio.create_task(self._fetch())

    async def read(self, timeout: float) -> bytes | None:
        """Gives None if nothing came in time, and no bytes at the end."""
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
    def __init__(self, streams: Streams, pod: naming.Object, path: Path) -> None:
        self._streams, self._route, self._path = streams, streams.api.path("pods", pod["metadata"]["name"], "log"), path
        self._container = naming.container_in(pod, naming.MAIN)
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
        return next((copier.shifted(stamp, copier.FILES_OVERLAP) for stamp in later), None)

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
        """It tells the newest file from the others."""
        query = {"container": self._container, "timestamps": "true", "limitBytes": "64"}
        head = b"".join([chunk async for chunk in self._streams.chunks(self._route, query, MIN_ROTATION_INTERVAL)])
        return copier.unstamp(head)[0]

    def _chunks(self, *, follow: bool) -> AsyncIterator[bytes]:
        query = {"container": self._container, "timestamps": "true", "follow": str(follow).lower()}
        if since := copier.LogCopy(self._path).since:
            query["sinceTime"] = since
        return self._streams.chunks(self._route, query, read_timeout=None)
