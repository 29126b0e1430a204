"""Keeps a connection open from the server to each pod that has no route to it; `agent.tunnel` is the other end."""

import asyncio
import contextlib
import logging

from polyaxon.agent.tunnel import ANSWER, CALL, TUNNEL_PORT
from polyaxon.backends.base import Rejected, Unavailable
from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.client.forwarding import BLOCK, forward
from polyaxon.backends.kubernetes.client.streams import Streams
from polyaxon.backends.kubernetes.observe import pods

logger = logging.getLogger(__name__)

MAX_BACKOFF = 2


class Tunnels:
    def __init__(self, streams: Streams, installation: str, server: tuple[str, int]) -> None:
        self._streams, self._installation, self._server = streams, installation, server
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        query = naming.selector(self._installation)
        query["labelSelector"] += f",{naming.TUNNEL}"
        served: dict[str, asyncio.Task[None]] = {}
        async with self._tasks:
            async for pod, is_gone in self._streams.changes("pods", query):
                name = pod["metadata"]["name"]
                if is_gone or "running" not in pods.container_state(pod, naming.HELPER):
                    if name in served:
                        served.pop(name).cancel()
                elif name not in served:
                    served[name] = self._tasks.create_task(self._serve_pod(name, naming.log_fields(pod)))

    async def _serve_pod(self, pod: str, log_fields: dict[str, int]) -> None:
        pause = 0.05
        while True:
            try:
                await self._accept(pod)
                pause = 0.05
            except (Unavailable, Rejected, OSError) as error:
                if isinstance(error, Rejected):
                    logger.warning("No tunnel to the pod %s: %s", pod, error, extra=log_fields)
                await asyncio.sleep(pause := min(pause * 1.5, MAX_BACKOFF))

    async def _accept(self, pod: str) -> None:
        """Waits for a client in the pod, and connects it to the server."""
        tunnel = await forward(self._streams, pod, TUNNEL_PORT)
        from_pod, to_pod = await asyncio.open_connection(sock=tunnel, limit=BLOCK)
        try:
            if await from_pod.read(1) != CALL:
                raise ConnectionError("the line has closed")
            from_server, to_server = await asyncio.open_connection(*self._server, limit=BLOCK)
        except BaseException:
            to_pod.close()
            raise
        to_pod.write(ANSWER)
        self._tasks.create_task(_copy_stream(from_pod, to_server))
        self._tasks.create_task(_copy_stream(from_server, to_pod))


async def _copy_stream(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with contextlib.closing(target), contextlib.suppress(OSError):
        while block := await source.read(BLOCK):
            target.write(block)
            await target.drain()
