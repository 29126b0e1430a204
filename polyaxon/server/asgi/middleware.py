"""ASGI middleware: limits on a request's body, and the scheme that a proxy forwards."""

import asyncio
import io
import re
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.sessions.middleware import SessionMiddleware
from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIRequest
from django.db import InterfaceError, OperationalError, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from polyaxon.agent.files.disk_full import writing_to
from polyaxon.agent.snapshot import megabytes
from polyaxon.server.accounts.middleware import scoped_cookies
from polyaxon.server.artifacts.snapshots import HEADERS
from polyaxon.server.core.errors import disk_full_message
from polyaxon.server.integrations.mlflow import errors as mlflow_errors
from polyaxon.server.integrations.mlflow import urls as mlflow_urls
from polyaxon.server.integrations.mlflow.callers import CallerToken
from polyaxon.server.services import isolation
from polyaxon.server.services.request import Message, ProxyRequest, Receive, Send

MAX_ANONYMOUS_BYTES = 1 << 20
"""The largest body without credentials. Django keeps it in memory, so nothing from a stranger reaches the disk."""
LARGE_ROUTE = re.compile(
    r"/api/(?:(?P<code>v1/code/)|v1/experiments/[0-9]+/outputs/\Z|v1/projects/[^/]+/import/files/"
    r"|2\.0/mlflow-artifacts/artifacts/.)"
)
MLFLOW_CODES = {400: "BAD_REQUEST", 401: "UNAUTHENTICATED", 503: "TEMPORARILY_UNAVAILABLE"}
Application = Callable[[dict[str, Any], Receive, Send], Awaitable[None]]


class BodyLimits:
    def __init__(self, inner: Callable[[Any, Any, Any], Awaitable[None]]) -> None:
        self._inner = inner

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        length = _declared_length(scope)
        if length is not None and length <= min(MAX_ANONYMOUS_BYTES, settings.MAX_UPLOAD_BYTES):
            await self._inner(scope, receive, send)
            return
        body = _Body(ProxyRequest(scope, receive, send), length)
        if await body.may_reach(length or 0):
            try:
                with writing_to(Path(tempfile.gettempdir())):
                    await self._inner(scope, body.receive, body.send)
            except OSError as error:
                if not (disk_full := disk_full_message(error)) or body.is_answered:
                    raise
                body.refusal = _Refusal(507, disk_full)
        if body.refusal and not body.is_answered:
            await body.refuse(body.refusal)


@dataclass(frozen=True)
class _Refusal:
    status: int
    sentence: str


class _Body:
    """A body that is large or of unknown length. Once refused, the application is told that the client has left."""

    def __init__(self, request: ProxyRequest, length: int | None) -> None:
        self._exchange, self._length = request, length
        self._is_for_a_service = isolation.service_at(request.header("host")) is not None
        self._is_trusted = self._is_for_a_service  # the proxy reads nothing before it knows who asks
        self._size, self._has_more = 0, True
        self.refusal: _Refusal | None = None
        self.is_answered = False

    async def may_reach(self, size: int) -> bool:
        if size > MAX_ANONYMOUS_BYTES and not self._is_trusted:
            self.refusal = await asyncio.to_thread(_check_sender, self._exchange.scope)
            self._is_trusted = not self.refusal
        self.refusal = self.refusal or _check_size(size, self._exchange.scope["path"], self._is_for_a_service)
        return not self.refusal

    async def receive(self) -> Message:
        message = await self._read()
        if not await self.may_reach(self._size):
            return {"type": "http.disconnect"}
        if self._length is None and not self._has_more:  # without a length, DRF takes a body to be empty
            scope, self._length = self._exchange.scope, self._size
            others = [header for header in scope["headers"] if header[0] != b"content-length"]
            scope["headers"] = [*others, (b"content-length", b"%d" % self._size)]
        return message

    async def send(self, message: Message) -> None:
        self.is_answered = True
        await self._exchange.send(message)

    async def refuse(self, refusal: _Refusal) -> None:
        """Sends the refusal, and discards the rest of the body: most clients read only once they have sent all."""
        is_mlflow = not self._is_for_a_service and re.match(mlflow_urls.PREFIX, self._exchange.scope["path"][1:])
        code = MLFLOW_CODES.get(refusal.status, "RESOURCE_EXHAUSTED")
        answer = (
            mlflow_errors.failure(refusal.status, code, refusal.sentence)
            if is_mlflow
            else JsonResponse({"detail": refusal.sentence})
        )
        headers = [("content-type", "application/json"), ("content-length", str(len(answer.content)))]
        headers += [("www-authenticate", "Bearer")] * (refusal.status == 401)
        await self._exchange.start_response(refusal.status, headers)
        await self._exchange.send({"type": "http.response.body", "body": answer.content, "more_body": True})
        while self._has_more:
            await self._read()
        await self._exchange.send({"type": "http.response.body"})

    async def _read(self) -> Message:
        message = await self._exchange.receive()
        self._size += len(message.get("body", b""))
        self._has_more = message.get("more_body", False)
        return message


@dataclass(frozen=True)
class ForwardedScheme:
    """Takes the scheme from anyone's X-Forwarded-Proto header: a client that claims TLS gains nothing by it."""

    application: Application

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        if dict(scope.get("headers", ())).get(b"x-forwarded-proto", b"").strip() in (b"https", b"wss"):
            scope = {**scope, "scheme": "wss" if scope["type"] == "websocket" else "https"}
        await self.application(scope, receive, send)


def _declared_length(scope: dict[str, Any]) -> int | None:
    """Returns Content-Length, which the HTTP server enforces; or None for a chunked body, whatever it claims."""
    length = 0
    for name, value in scope["headers"] if scope["type"] == "http" else ():
        if name == b"transfer-encoding":
            return None
        if name == b"content-length":
            length = int(value)
    return length


def _check_size(size: int, path: str, is_for_a_service: bool) -> _Refusal | None:
    route = LARGE_ROUTE.match(path)
    if is_for_a_service or (route and not route["code"]):
        most = settings.MAX_UPLOAD_BYTES
        limit = f"{megabytes(most)} for an upload (POLYAXON_MAX_UPLOAD_SIZE)"
    elif route:
        most = settings.MAX_CODE_BYTES + HEADERS
        limit = f"{megabytes(settings.MAX_CODE_BYTES)} for a code snapshot (POLYAXON_MAX_CODE_SIZE)"
    else:
        most = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        limit = f"{most >> 20} MiB"
    return _Refusal(413, f"The request is over the server's limit of {limit}.") if size > most else None


def _check_sender(scope: dict[str, Any]) -> _Refusal | None:
    """Returns a refusal unless the credentials are valid. What they allow is for the route to say."""
    request = ASGIRequest(scope, io.BytesIO())
    try:
        if CallerToken().authenticate(Request(request)) or _has_session(request):
            return None
        return _Refusal(401, f"Without a token or a session, a request may have {MAX_ANONYMOUS_BYTES >> 20} MiB.")
    except AuthenticationFailed as error:
        return _Refusal(401, str(error))
    except DisallowedHost:
        return _Refusal(400, "This host name is not in the server's POLYAXON_ALLOWED_HOSTS.")
    except (OperationalError, InterfaceError):
        return _Refusal(503, "The database is away.")
    finally:
        connection.close()  # an upload may take hours


def _has_session(request: HttpRequest) -> bool:
    def look(request: HttpRequest) -> HttpResponse:
        SessionMiddleware(look).process_request(request)
        return HttpResponse(status=200 if get_user(request).is_active else 401)

    return scoped_cookies(look)(request).status_code == 200
