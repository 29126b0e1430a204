"""A request to a service's host, as ASGI hands it over."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Headers = list[tuple[str, str]]
"""HTTP headers, with their names in lower case."""


@dataclass(frozen=True)
class ProxyRequest:
    scope: dict[str, Any]
    receive: Receive
    send: Send
    has_spoken: asyncio.Event = field(default_factory=asyncio.Event)
    """Set by each message that the client sends on a WebSocket."""

    @cached_property
    def headers(self) -> Headers:
        return decoded(self.scope["headers"])

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key == name), "")

    @property
    def is_websocket(self) -> bool:
        return bool(self.scope["type"] == "websocket")

    @property
    def is_secure(self) -> bool:
        return self.scope.get("scheme") in ("https", "wss")

    @property
    def method(self) -> str:
        return str(self.scope.get("method", "GET"))

    @property
    def query(self) -> str:
        return bytes(self.scope["query_string"]).decode("latin-1")

    @property
    def target(self) -> str:
        """The path and the query, escaped as they came."""
        return bytes(self.scope["raw_path"]).decode("latin-1") + (f"?{self.query}" if self.query else "")

    @property
    def is_page_load(self) -> bool:
        """Whether a browser wants a page. It sends Sec-Fetch-Dest only under TLS and on localhost."""
        purpose = self.header("sec-fetch-dest")
        wants_a_page = purpose == "document" if purpose else self.header("accept").startswith("text/html")
        return wants_a_page and self.method == "GET" and not self.is_websocket

    async def start_response(self, status: int, headers: Headers) -> None:
        await self.send({"type": "http.response.start", "status": status, "headers": encoded(headers)})

    async def respond(self, status: int, headers: Headers, body: bytes = b"") -> None:
        """Sends a whole response. To a WebSocket's handshake that is a refusal."""
        prefix = "websocket." if self.is_websocket else ""
        await self.send({"type": f"{prefix}http.response.start", "status": status, "headers": encoded(headers)})
        await self.send({"type": f"{prefix}http.response.body", "body": body})


def decoded(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name.decode("latin-1").lower(), value.decode(errors="replace")) for name, value in headers]


def encoded(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode()) for name, value in headers]
