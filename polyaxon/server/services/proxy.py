"""The ASGI proxy for the services' hosts, and its access checks. No request to one reaches Django's routes."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import parse_qs

from django.core.exceptions import PermissionDenied
from django.db import connection
from django.http import Http404

from polyaxon.backends.base import Unavailable
from polyaxon.lifecycle.statuses import Status
from polyaxon.server.accounts.models import User
from polyaxon.server.accounts.tokens import token_in, use_token
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.services import access, errors, idle_culler, isolation
from polyaxon.server.services.access import find_service
from polyaxon.server.services.endpoint import Endpoint
from polyaxon.server.services.request import Headers, ProxyRequest, Receive, Send

if TYPE_CHECKING:
    from polyaxon.server.services.relay import Connections

Result = TypeVar("Result")

RECHECK_EVERY = 10.0
"""The seconds between checks of access, so that a WebSocket or a download does not outlast its user's rights."""
RECORD_EVERY = 2.0


class ServiceProxy:
    def __init__(self, platform: Callable[[Any, Any, Any], Awaitable[None]]) -> None:
        self._platform = platform

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        request = ProxyRequest(scope, receive, send)
        if "headers" in scope and (service := isolation.service_at(request.header("host"))) is not None:
            try:
                await self._serve(service, request)
            except errors.ProxyError as error:
                await errors.show(error, request)
        elif request.is_websocket:
            await send({"type": "websocket.close"})
        else:
            await self._platform(scope, receive, send)

    async def _serve(self, service: int, request: ProxyRequest) -> None:
        from polyaxon.server.services.relay import NoAnswer, relay, until_one_ends  # it loads aiohttp

        if request.scope["path"] == isolation.PING:  # the same for every id, so it tells nothing
            await request.respond(HTTPStatus.NO_CONTENT, errors.PRIVATE)
            return
        if isolation.is_cross_origin(request):
            raise errors.cross_origin()
        if request.scope["path"] == isolation.ENTRANCE:
            cookie = await _in_thread(enter, service, request)
            await request.respond(HTTPStatus.FOUND, [("location", "/"), *cookie, *errors.PRIVATE])
            return
        try:
            endpoint = await _in_thread(admit, service, request)
        except Unavailable:
            raise errors.not_answering(service) from None
        if endpoint.base_path and request.scope["path"] == "/" and request.is_page_load:
            await request.respond(
                HTTPStatus.FOUND, [("location", endpoint.base_path + request.target), *errors.PRIVATE]
            )
            return
        watchers = [_while_allowed(service, request)]
        if endpoint.service and request.is_websocket:
            watchers.append(_record_messages(service, request))
        try:
            await until_one_ends(relay(request, endpoint, self.connections), *watchers)
        except (NoAnswer, Unavailable) as error:
            raise errors.not_answering(service, endpoint.silence(error.__cause__)) from None

    @cached_property
    def connections(self) -> "Connections":
        """The pool of connections, made on first use since it belongs to the running event loop."""
        from polyaxon.server.services.relay import Connections

        return Connections()


def enter(pk: int, request: ProxyRequest) -> Headers:
    """Spends a link, and gives the headers that sign its browser in. One that is signed in may open a spent link."""
    ticket = parse_qs(request.query).get("ticket", [""])[0]
    if secret := access.redeem_link(pk, ticket):
        return [("set-cookie", isolation.our_cookie(request, secret))]
    check(pk, request)
    return []


def admit(pk: int, request: ProxyRequest) -> Endpoint:
    service, is_script = check(pk, request)
    if service.status != Status.RUNNING:
        raise errors.not_running(service)
    if is_script or idle_culler.is_use(service, request):
        idle_culler.record_use(service)
    return Endpoint.of(service)


def check(pk: int, request: ProxyRequest) -> tuple[Experiment, bool]:
    """Returns the service, and whether an API token opened it. Raises ProxyError if the caller may not."""
    visitor = access.user_with_cookie(pk, isolation.our_cookies(request))
    if not (user := visitor or _bearer(request)):
        raise errors.not_signed_in(pk)
    try:
        return find_service(user, pk), not visitor
    except Http404 as error:
        raise errors.ProxyError(HTTPStatus.NOT_FOUND, "Not found", str(error)) from None
    except PermissionDenied as error:
        raise errors.ProxyError(HTTPStatus.FORBIDDEN, "Refused", str(error)) from None


async def _while_allowed(service: int, request: ProxyRequest) -> None:
    while True:
        await asyncio.sleep(RECHECK_EVERY)
        try:
            await _in_thread(check, service, request)
        except errors.ProxyError:
            return


async def _record_messages(service: int, request: ProxyRequest) -> None:
    """Counts what the client sends on a WebSocket as use. A program such as Streamlit gets its clicks no other way."""
    while await request.has_spoken.wait():
        request.has_spoken.clear()
        try:
            await _in_thread(admit, service, request)
        except errors.ProxyError:
            return
        await asyncio.sleep(RECORD_EVERY)


async def _in_thread(function: Callable[[int, ProxyRequest], Result], service: int, request: ProxyRequest) -> Result:
    """Calls a function on a thread, and then closes its database connection: a WebSocket may stay for days."""

    def call() -> Result:
        try:
            return function(service, request)
        finally:
            connection.close()

    return await asyncio.to_thread(call)


def _bearer(request: ProxyRequest) -> User | None:
    if (secret := token_in(request.header("authorization"))) and (found := use_token(secret)):
        return found.user
    return None
