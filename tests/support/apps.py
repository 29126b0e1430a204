"""The real proxy on a port, a stand-in for an app behind it, and a browser in front."""

import asyncio
import hashlib
import socket
import threading
from contextlib import contextmanager
from datetime import UTC, datetime

import httpx
import uvicorn
from aiohttp import web
from websockets.sync.client import connect

from tests.rig.waiting import wait_until


class Browser:
    """Goes to the loopback for an app's host, as browsers do for ID.localhost."""

    def __init__(self, link, port=None):
        self.link = httpx.URL(link)
        self.host, self.port = self.link.netloc.decode(), port or self.link.port
        self.http = httpx.Client(
            base_url=f"http://127.0.0.1:{self.port}",
            headers={"Host": self.host},
            limits=httpx.Limits(max_keepalive_connections=0),
            trust_env=False,
            verify=False,  # loading the certificates is slow
            timeout=60,
        )

    def open_link(self, **options):
        return self.http.get(self.link.raw_path.decode(), **options)

    def sign_in(self):
        answer = self.open_link()
        assert (answer.status_code, answer.headers["location"]) == (302, "/")
        self.http.headers["Cookie"] = answer.headers["set-cookie"].partition(";")[0]
        return self

    @contextmanager
    def websocket(self, path, origin=None, **options):
        headers = {name: value for name, value in self.http.headers.items() if name in ("cookie", "authorization")}
        options |= {"origin": origin or f"http://{self.host}", "additional_headers": headers}
        with (
            socket.create_connection(("127.0.0.1", self.port)) as line,
            connect(f"ws://{self.host}{path}", sock=line, **options) as websocket,
        ):
            yield websocket


class StandIn:
    """Tells what reached it, and answers as it is told to."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.reset()

    def reset(self):
        self.kernels, self.terminals, self.headers = [], [], []
        self.requests, self.bytes_sent, self.bytes_received, self.has_lost_its_reader = [], 0, 0, False

    async def handle(self, request):
        self.requests.append(request)
        if request.path in ("/api/kernels", "/api/terminals"):
            return web.json_response(self.kernels if request.path == "/api/kernels" else self.terminals)
        if request.path == "/moved":
            raise web.HTTPFound("/echo")
        if request.path == "/echo":
            return await self._echo(request)
        if request.path == "/endless":
            return await self._endless(request)
        digest = hashlib.sha256()
        async for piece in request.content.iter_any():
            digest.update(piece)
            self.bytes_received += len(piece)
        return web.Response(text=digest.hexdigest(), headers=self.headers)

    async def _echo(self, request):
        websocket = web.WebSocketResponse(protocols=["second"])
        await websocket.prepare(request)
        async for message in websocket:
            if message.data == "bye":
                await websocket.close(code=4001)
            else:
                await (websocket.send_str if isinstance(message.data, str) else websocket.send_bytes)(message.data)
        return websocket

    async def _endless(self, request):
        await (response := web.StreamResponse()).prepare(request)
        try:
            while True:
                await response.write(bytes(1 << 16))
                self.bytes_sent += 1 << 16
                await asyncio.sleep(0)
        except ConnectionError:
            self.has_lost_its_reader = True
        return response


def kernel(state="idle", ago=None):
    now = datetime.now(UTC)
    return {"execution_state": state, "last_activity": (now - ago if ago else now).isoformat()}


@contextmanager
def serving(proxy, stand_in, application=None):
    """Gives the port of the proxy, or of an application around it."""
    server = uvicorn.Server(
        uvicorn.Config(application or proxy, lifespan="off", log_config=None, timeout_graceful_shutdown=1)
    )

    async def serve():
        await (runner := web.ServerRunner(web.Server(stand_in.handle), shutdown_timeout=1)).setup()
        await web.SockSite(runner, stand_in.listener).start()
        await server.serve([listener])
        await proxy.connections.session.close()
        await runner.cleanup()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=asyncio.run, args=[serve()], daemon=True)).start()
        wait_until(lambda: server.started, "the proxy")
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()
