"""Probes whether services answer and are idle, for callers that have no event loop."""

import asyncio
import json
import threading
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, TypeVar

import aiohttp

from polyaxon.server.services.endpoint import Endpoint
from polyaxon.server.services.isolation import PING
from polyaxon.server.services.relay import NO_ANSWER, Connections

Answer = TypeVar("Answer")

TIMEOUT = 5
MAX_RESPONSE_BYTES = 1 << 20
NEVER = timedelta(days=36500)
PARSE_ERRORS = (ValueError, KeyError, TypeError, OverflowError, RecursionError)
"""The errors that a malformed answer raises. The user's program is on the port, and may say anything."""


def silence(endpoint: Endpoint) -> str:
    """Returns a sentence on why it does not answer, or nothing if it does."""
    why = _probe_all(_silence, [endpoint])[0]
    return endpoint.silence(None) if why is None else why


def idle_times(notebooks: Sequence[Endpoint]) -> list[timedelta | None]:
    """Returns how long each one's kernels and terminals have been idle; None for one that does not say."""
    return _probe_all(_idle_time, notebooks)


async def _silence(endpoint: Endpoint) -> str:
    try:
        # Any status will do. The front page of a user's program may be slow, or do something.
        async with await _get(endpoint, PING if endpoint.service else "/"):
            return ""
    except NO_ANSWER as error:
        return endpoint.silence(error)


async def _idle_time(endpoint: Endpoint) -> timedelta:
    kernels, now = await _listing(endpoint, "/api/kernels")
    if any(kernel["execution_state"] == "busy" for kernel in kernels):
        return timedelta()
    try:
        terminals, now = await _listing(endpoint, "/api/terminals")
    except aiohttp.ClientResponseError:  # they can be turned off
        terminals = []
    times = [now - datetime.fromisoformat(item["last_activity"]) for item in [*kernels, *terminals]]
    return max(min([NEVER, *times]), timedelta())


async def _listing(endpoint: Endpoint, path: str) -> tuple[Any, datetime]:
    """Returns a JSON list and the time on the notebook's own clock, which need not agree with ours."""
    async with await _get(endpoint, path) as response:
        response.raise_for_status()
        content = b""
        while len(content) < MAX_RESPONSE_BYTES and (piece := await response.content.readany()):
            content += piece
        return json.loads(content), parsedate_to_datetime(response.headers["date"])


async def _get(endpoint: Endpoint, path: str) -> aiohttp.ClientResponse:
    url, headers = _connections().url(endpoint, path), [("host", "localhost"), *endpoint.credentials]
    return await _connections().session.get(url, headers=headers, allow_redirects=False)


def _probe_all(probe: Callable[[Endpoint], Awaitable[Answer]], upstreams: Sequence[Endpoint]) -> list[Answer | None]:
    async def ask(endpoint: Endpoint) -> Answer | None:
        try:
            return await asyncio.wait_for(probe(endpoint), TIMEOUT)
        except (*NO_ANSWER, *PARSE_ERRORS):
            return None

    with _starting:
        loop = _loop()
    asked = [asyncio.run_coroutine_threadsafe(ask(endpoint), loop) for endpoint in upstreams]
    return [answer.result() for answer in asked]


_starting = threading.Lock()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """Returns the probes' one event loop, since a backend keeps connections for each loop that has called it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


@cache
def _connections() -> Connections:
    return Connections()
