"""Carries one request, or one WebSocket, between a client and a service. It holds a piece at a time.

aiohttp is slow to load, and most servers never run a service, so this module and `probes` are imported on first use.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine
from http import HTTPStatus
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from polyaxon.backends.base import Unavailable
from polyaxon.server.services import forwarding, isolation
from polyaxon.server.services.endpoint import Endpoint
from polyaxon.server.services.request import Headers, ProxyRequest, decoded

MAX_MESSAGE_BYTES = 64 << 20
NORMAL, GOING_AWAY = 1000, 1001
NO_ANSWER = (Unavailable, aiohttp.ClientError, OSError)
MAX_HEADER_LENGTH = 64 * 1024


class Connections(aiohttp.BaseConnector):
    """Keeps connections for reuse, since on Kubernetes each new one is a call to the API server."""

    def __init__(self) -> None:
        super().__init__(limit=0)
        self._upstreams: dict[str | None, Endpoint] = {}
        self.session = aiohttp.ClientSession(
            connector=self,
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            timeout=aiohttp.ClientTimeout(),
            max_field_size=MAX_HEADER_LENGTH,
            middlewares=[_follow_no_handshake],
        )

    def url(self, endpoint: Endpoint, target: str) -> URL:
        """Returns the URL to request. Its host is never looked up: it names the attempt, to pool connections by."""
        host = f"attempt-{endpoint.attempt.number}.experiment-{endpoint.attempt.experiment}.invalid"
        self._upstreams[host] = endpoint
        path, _, query = target.partition("?")
        return URL.build(scheme="http", host=host, path=endpoint.path_for(path), query_string=query, encoded=True)

    async def _create_connection(self, req: aiohttp.ClientRequest, *args: Any, **options: Any) -> ResponseHandler:
        endpoint = self._upstreams[req.url.host]
        connected = await endpoint.backend.connect(endpoint.attempt, endpoint.job, endpoint.service)
        _, protocol = await asyncio.get_running_loop().create_connection(self._factory, sock=connected)
        return protocol


class NoAnswer(Exception):
    """The service did not answer, and the client has been sent nothing."""


async def relay(request: ProxyRequest, endpoint: Endpoint, connections: Connections) -> None:
    if request.is_websocket:
        await _relay_websocket(request, endpoint, connections)
    else:
        body = _Body(request)
        await until_one_ends(body.read_until_disconnect(), _relay_request(request, body, endpoint, connections))


async def until_one_ends(*parts: Coroutine[Any, Any, None]) -> None:
    tasks = [asyncio.create_task(part) for part in parts]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in ended:
        task.result()


class _Body:
    def __init__(self, request: ProxyRequest) -> None:
        self.exists = bool(request.header("transfer-encoding") or request.header("content-length"))
        self._receive, self._is_spent = request.receive, False
        self._pieces: asyncio.Queue[tuple[bytes, bool]] = asyncio.Queue(maxsize=1)

    async def read_until_disconnect(self) -> None:
        while (message := await self._receive())["type"] == "http.request":
            await self._pieces.put((message.get("body", b""), message.get("more_body", False)))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if self._is_spent:  # aiohttp repeats a PUT whose connection broke, which would save half a file
            raise ConnectionError("the body has been sent already")
        self._is_spent = has_more = True
        while has_more:
            piece, has_more = await self._pieces.get()
            yield piece


def _headers(request: ProxyRequest, endpoint: Endpoint) -> Headers:
    headers = isolation.request_headers(request, endpoint.credentials)
    if not endpoint.service:
        return headers
    return forwarding.with_public_address(headers + forwarding.own_credentials(request), request, endpoint.service)


async def _relay_request(request: ProxyRequest, body: _Body, endpoint: Endpoint, connections: Connections) -> None:
    try:
        response = await connections.session.request(
            request.method,
            connections.url(endpoint, request.target),
            headers=_headers(request, endpoint),
            data=body if body.exists else None,
            allow_redirects=False,
        )
    except NO_ANSWER as error:
        raise NoAnswer from error
    async with response:
        headers = isolation.response_headers(decoded(response.raw_headers))
        if endpoint.service:
            headers = forwarding.with_public_locations(headers, request, endpoint.service)
        await request.start_response(response.status, headers)
        with contextlib.suppress(*NO_ANSWER):  # the answer stays unfinished, so the client sees it break off too
            async for piece in response.content.iter_any():
                await request.send({"type": "http.response.body", "body": piece, "more_body": True})
            await request.send({"type": "http.response.body"})


async def _relay_websocket(request: ProxyRequest, endpoint: Endpoint, connections: Connections) -> None:
    try:
        upstream = await connections.session.ws_connect(
            connections.url(endpoint, request.target),
            headers=_headers(request, endpoint),
            protocols=request.scope.get("subprotocols", ()),
            max_msg_size=MAX_MESSAGE_BYTES,
        )
    except aiohttp.WSServerHandshakeError as error:
        await request.respond(error.status if error.status >= HTTPStatus.BAD_REQUEST else HTTPStatus.BAD_GATEWAY, [])
        return
    except NO_ANSWER as error:
        raise NoAnswer from error
    with contextlib.suppress(*NO_ANSWER):  # either side may leave at any moment
        try:
            await request.send({"type": "websocket.accept", "subprotocol": upstream.protocol})
            await until_one_ends(_to_upstream(request, upstream), _to_client(upstream, request))
        finally:
            code = _sendable(upstream.close_code)
            await upstream.close()
            with contextlib.suppress(RuntimeError):  # how uvicorn says that the client has closed it
                await request.send({"type": "websocket.close", "code": code})


async def _to_upstream(request: ProxyRequest, upstream: aiohttp.ClientWebSocketResponse) -> None:
    while (message := await request.receive())["type"] != "websocket.disconnect":
        request.has_spoken.set()
        if message.get("text") is not None:
            await upstream.send_str(message["text"])
        elif message.get("bytes") is not None:
            await upstream.send_bytes(message["bytes"])


async def _to_client(upstream: aiohttp.ClientWebSocketResponse, request: ProxyRequest) -> None:
    forms = {aiohttp.WSMsgType.TEXT: "text", aiohttp.WSMsgType.BINARY: "bytes"}
    while form := forms.get((message := await upstream.receive()).type):
        await request.send({"type": "websocket.send", form: message.data})


def _sendable(code: int | None) -> int:
    """Returns the close code, or GOING_AWAY in place of one that the protocol does not allow to be sent."""
    return code if code and (code == NORMAL or code in range(1007, 1015) or code in range(3000, 5000)) else GOING_AWAY


async def _follow_no_handshake(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Refuses a redirect of a WebSocket, which `ws_connect` would follow, perhaps into another service."""
    response = await send(request)
    if "upgrade" in request.headers and response.status in range(300, 400):
        response.close()
        raise aiohttp.ClientConnectionError("the service redirected a WebSocket")
    return response
