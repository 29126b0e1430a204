"""The ASGI layer that takes the apps' hosts. No request to one of them reaches Django's routes."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, TypeVar

from django.db import connection

from polyaxon.backends.base import Unavailable
from polyaxon.server.services import gate, hosts, isolation, pages
from polyaxon.server.services.exchange import Exchange, Receive, Send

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
        if "headers" in scope and (app := hosts.app_at(exchange.header("host"))) is not None:
            try:
                await self._serve(app, exchange)
            except pages.Notice as notice:
                await pages.show(notice, exchange)
        elif exchange.is_websocket:
            await send({"type": "websocket.close"})
        else:
            await self._platform(scope, receive, send)

    async def _serve(self, app: int, exchange: Exchange) -> None:
        from polyaxon.server.services.relay import NoAnswer, relay, until_one_ends  # it loads aiohttp

        if isolation.is_from_elsewhere(exchange):
            raise pages.from_elsewhere()
        if exchange.scope["path"] == hosts.ENTRANCE:
            cookie = await _ask(gate.enter, app, exchange)
            await exchange.answer(HTTPStatus.FOUND, [("location", "/"), *cookie, *pages.PRIVATE])
            return
        try:
            endpoint = await _ask(gate.admit, app, exchange)
            await until_one_ends(relay(exchange, endpoint, self.connections), _while_allowed(app, exchange))
        except (NoAnswer, Unavailable):
            raise pages.not_answering(app) from None

    @cached_property
    def connections(self) -> "Connections":
        """Made on first use, since they belong to the running event loop."""
        from polyaxon.server.services.connections import Connections

        return Connections()


async def _while_allowed(app: int, exchange: Exchange) -> None:
    while True:
        await asyncio.sleep(RECHECK_EVERY)
        try:
            await _ask(gate.check, app, exchange)
        except pages.Notice:
            return


async def _ask(question: Callable[[int, Exchange], Verdict], app: int, exchange: Exchange) -> Verdict:
    """On a thread, which then lets go of the database: a WebSocket may stay for days."""

    def ask() -> Verdict:
        try:
            return question(app, exchange)
        finally:
            connection.close()

    return await asyncio.to_thread(ask)
