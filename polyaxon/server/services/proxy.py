"""The ASGI layer that takes the apps' hosts. No request to one of them reaches Django's routes."""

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
from polyaxon.server.services.access import find_app
from polyaxon.server.services.endpoint import Endpoint
from polyaxon.server.services.request import Exchange, Headers, Receive, Send

if TYPE_CHECKING:
    from polyaxon.server.services.connections import Connections

Verdict = TypeVar("Verdict")

RECHECK_EVERY = 10.0
"""A WebSocket or a download would otherwise outlast its user's rights."""


class AppProxy:
    def __init__(self, platform: Callable[[Any, Any, Any], Awaitable[None]]) -> None:
        self._platform = platform

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        exchange = Exchange(scope, receive, send)
        if "headers" in scope and (app := isolation.app_at(exchange.header("host"))) is not None:
            try:
                await self._serve(app, exchange)
            except errors.Notice as notice:
                await errors.show(notice, exchange)
        elif exchange.is_websocket:
            await send({"type": "websocket.close"})
        else:
            await self._platform(scope, receive, send)

    async def _serve(self, app: int, exchange: Exchange) -> None:
        from polyaxon.server.services.relay import NoAnswer, relay, until_one_ends  # it loads aiohttp

        if isolation.is_from_elsewhere(exchange):
            raise errors.from_elsewhere()
        if exchange.scope["path"] == isolation.ENTRANCE:
            cookie = await _ask(enter, app, exchange)
            await exchange.answer(HTTPStatus.FOUND, [("location", "/"), *cookie, *errors.PRIVATE])
            return
        try:
            endpoint = await _ask(admit, app, exchange)
            await until_one_ends(relay(exchange, endpoint, self.connections), _while_allowed(app, exchange))
        except (NoAnswer, Unavailable):
            raise errors.not_answering(app) from None

    @cached_property
    def connections(self) -> "Connections":
        """Made on first use, since they belong to the running event loop."""
        from polyaxon.server.services.connections import Connections

        return Connections()


def enter(pk: int, exchange: Exchange) -> Headers:
    """Spends a link, and gives the headers that sign its browser in. One that is signed in may open a spent link."""
    ticket = parse_qs(exchange.query).get("ticket", [""])[0]
    if secret := access.begin(pk, ticket):
        return [("set-cookie", isolation.our_cookie(exchange, secret))]
    check(pk, exchange)
    return []


def admit(pk: int, exchange: Exchange) -> Endpoint:
    app, is_script = check(pk, exchange)
    if app.status != Status.RUNNING:
        raise errors.not_running(app)
    if is_script or idle_culler.is_use(app, exchange):
        idle_culler.note_use(app)
    return Endpoint.of(app)


def check(pk: int, exchange: Exchange) -> tuple[Experiment, bool]:
    """Gives the app, and whether it was an API token that opened it."""
    visitor = access.visitor(pk, isolation.our_cookies(exchange))
    if not (user := visitor or _bearer(exchange)):
        raise errors.not_signed_in(pk)
    try:
        return find_app(user, pk), not visitor
    except Http404 as error:
        raise errors.Notice(HTTPStatus.NOT_FOUND, "Not found", str(error)) from None
    except PermissionDenied as error:
        raise errors.Notice(HTTPStatus.FORBIDDEN, "Refused", str(error)) from None


async def _while_allowed(app: int, exchange: Exchange) -> None:
    while True:
        await asyncio.sleep(RECHECK_EVERY)
        try:
            await _ask(check, app, exchange)
        except errors.Notice:
            return


async def _ask(question: Callable[[int, Exchange], Verdict], app: int, exchange: Exchange) -> Verdict:
    """On a thread, which then lets go of the database: a WebSocket may stay for days."""

    def ask() -> Verdict:
        try:
            return question(app, exchange)
        finally:
            connection.close()

    return await asyncio.to_thread(ask)


def _bearer(exchange: Exchange) -> User | None:
    if (secret := token_in(exchange.header("authorization"))) and (found := use_token(secret)):
        return found.user
    return None
