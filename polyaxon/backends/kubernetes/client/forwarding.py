"""Connections to a port on a pod's loopback, through the API server. They need no route between us and the pod."""

import asyncio
import contextlib
import socket

import aiohttp

from polyaxon.backends.kubernetes.client.streams import Streams

PROTOCOL = "v4.channel.k8s.io"
DATA = b"\0"
"""The channel that carries data. Each message starts with its channel, and the other one carries errors."""
BLOCK = 1 << 18
PING_EVERY = 30

_relays: set[asyncio.Task[None]] = set()


async def forward(streams: Streams, pod: str, port: int) -> socket.socket:
    """Returns a socket that is connected to a pod's port. If nothing listens there, it is at its end at once."""
    route = streams.api.path("pods", pod, "portforward")
    remote = await streams.websocket(route, {"ports": str(port)}, PROTOCOL)
    ours, theirs = socket.socketpair()
    task = asyncio.create_task(_relay(remote, ours))
    _relays.add(task)  # the loop itself keeps no task alive
    task.add_done_callback(_relays.discard)
    return theirs


async def _relay(remote: aiohttp.ClientWebSocketResponse, local: socket.socket) -> None:
    reader, writer = await asyncio.open_connection(sock=local, limit=BLOCK)
    sending, pinging = asyncio.create_task(_send(reader, remote)), asyncio.create_task(_ping(remote))
    try:
        with contextlib.suppress(OSError, aiohttp.ClientError):
            await _receive(remote, writer)
    finally:
        sending.cancel()
        pinging.cancel()
        writer.close()
        await remote.close()


async def _send(reader: asyncio.StreamReader, remote: aiohttp.ClientWebSocketResponse) -> None:
    with contextlib.suppress(OSError, aiohttp.ClientError):
        while block := await reader.read(BLOCK):
            await remote.send_bytes(DATA + block)
    await remote.close()


async def _ping(remote: aiohttp.ClientWebSocketResponse) -> None:
    """Pings regularly. aiohttp's own heartbeat would close a connection whose pong waits behind unread data."""
    with contextlib.suppress(OSError, aiohttp.ClientError):
        while True:
            await asyncio.sleep(PING_EVERY)
            await remote.ping()


async def _receive(remote: aiohttp.ClientWebSocketResponse, writer: asyncio.StreamWriter) -> None:
    announced = set()
    # Each pong starts the time limit anew, so only a dead connection reaches it.
    while (message := await remote.receive(timeout=2 * PING_EVERY)).type is aiohttp.WSMsgType.BINARY:
        channel, content = message.data[:1], message.data[1:]
        if channel not in announced:  # a channel's first message only repeats the port
            announced.add(channel)
        elif channel == DATA:
            writer.write(content)
            await writer.drain()
        else:
            return
