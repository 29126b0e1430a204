"""The ASGI layer that takes a request's scheme from X-Forwarded-Proto, when the proxy's address is not known."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from polyaxon.server.services.exchange import Receive, Send

Application = Callable[[dict[str, Any], Receive, Send], Awaitable[None]]


@dataclass(frozen=True)
class ForwardedScheme:
    """Anyone is believed: a client that claims TLS gains nothing by it."""

    application: Application

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        if dict(scope.get("headers", ())).get(b"x-forwarded-proto", b"").strip() in (b"https", b"wss"):
            scope = {**scope, "scheme": "wss" if scope["type"] == "websocket" else "https"}
        await self.application(scope, receive, send)
