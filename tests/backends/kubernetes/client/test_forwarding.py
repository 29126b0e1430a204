import asyncio
import contextlib
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from polyaxon.backends.kubernetes.client import forwarding


@pytest.fixture(autouse=True)
def quick_pings(monkeypatch):
    monkeypatch.setattr(forwarding, "PING_EVERY", 0.2)


def read_from(pod):
    """All that arrives from an API server which, after the channels' first messages, does what `pod` does."""

    async def serve(request):
        await (line := web.WebSocketResponse(autoping=False)).prepare(request)
        for channel in (b"\0", b"\1"):
            await line.send_bytes(channel + b"PP")
        await pod(line)
        return line

    async def read():
        async with RawTestServer(serve) as server, aiohttp.ClientSession() as session:
            streams = SimpleNamespace(
                api=SimpleNamespace(path=lambda *parts: "/"),
                websocket=lambda *_: session.ws_connect(server.make_url("/")),
            )
            reader, writer = await asyncio.open_connection(sock=await forwarding.forward(streams, "pod", 80))
            with contextlib.closing(writer):
                return await asyncio.wait_for(reader.read(), 30)

    return asyncio.run(read())


def test_a_quiet_line_stays_while_its_pings_are_answered():
    async def pod(line):
        for _ in range(4):
            await line.pong((await line.receive()).data)
        await line.send_bytes(b"\0late")

    assert read_from(pod) == b"late"


def test_a_line_whose_pings_go_unanswered_ends():
    async def pod(line):
        await line.send_bytes(b"\0early")
        async for _ in line:
            pass

    assert read_from(pod) == b"early"
