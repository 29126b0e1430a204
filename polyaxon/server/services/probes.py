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
from polyaxon.server.services.relay import NO_ANSWER, Connections

Answer = TypeVar("Answer")

TIMEOUT = 5
MAX_RESPONSE_BYTES = 1 << 20
NEVER = timedelta(days=36500)
PARSE_ERRORS = (ValueError, KeyError, TypeError, OverflowError, RecursionError)
"""The errors that a malformed answer raises. The user's program is on the port, and may say anything."""


def answers(endpoint: Endpoint) -> bool:
    return bool(_probe_all(_answers, [endpoint])[0])


def idle_times(notebooks: Sequence[Endpoint]) -> list[timedelta | None]:
    """Returns how long each one's kernels and terminals have been idle; None for one that does not say."""
    return _probe_all(_idle_time, notebooks)


async def _answers(endpoint: Endpoint) -> bool:
    async with await _get(endpoint, "/"):
        return True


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
