"""Uploads a pod's log and last status to the storage. No call to a bucket runs on the monitor's event loop."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from polyaxon.backends.base import Attempt
from polyaxon.storage.layout import Storage
from polyaxon.storage.shipping import LogShipper

logger = logging.getLogger(__name__)

SHIP_EVERY = 1
THREADS = ThreadPoolExecutor(16, "uploader")
"""The threads for uploads. A bucket that hangs would take the event loop's own threads from the watches."""


class LogUploader:
    """Uploads for one pod, retrying while the bucket is down. Raises FileNotFoundError once the run is deleted."""

    def __init__(self, storage: Storage, attempt: Attempt, job: str) -> None:
        self._storage, self._attempt, self._job = storage, attempt, job
        self._shipper = storage.shipper(*attempt, job) if storage.bucket else None
        self._status_lock = asyncio.Lock()

    async def store_last_status(self, pod: str) -> None:
        if not self._shipper:
            return self._storage.store_last_status(*self._attempt, self._job, pod)
        async with self._status_lock:
            if self._shipper.is_behind:  # the report on such a pod quotes its last lines
                await self._retry(self._shipper.ship)
            return await self._retry(lambda: self._storage.store_last_status(*self._attempt, self._job, pod))

    @contextlib.asynccontextmanager
    async def shipping(self) -> AsyncIterator[None]:
        """Uploads the log while the block runs, and the rest afterwards. The block must end by closing the log."""
        if not self._shipper:
            yield
            return
        await self._retry(self._shipper.take_over)
        regularly = asyncio.create_task(self._ship_regularly(self._shipper))
        try:
            yield
        finally:
            regularly.cancel()
        await self._retry(self._shipper.finish)

    async def _ship_regularly(self, shipper: LogShipper) -> None:
        with contextlib.suppress(FileNotFoundError):
            while True:
                await asyncio.sleep(SHIP_EVERY)
                if shipper.is_behind:
                    await self._retry(shipper.ship)

    async def _retry(self, step: Callable[[], object]) -> None:
        for tries in count():
            try:
                await asyncio.get_running_loop().run_in_executor(THREADS, step)
            except ConnectionError as error:
                if not tries:
                    fields = {"experiment": self._attempt.experiment}
                    logger.warning("Could not store a log; trying until it works: %s", error, extra=fields)
                await asyncio.sleep(1)
            else:
                return
