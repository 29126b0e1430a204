"""HTTP to a service, over the connections that its backend gives.

aiohttp is slow to load, and most servers never run a service. So this module, `relay` and `probes` are imported on
first use.
"""

import asyncio
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from polyaxon.backends.base import Unavailable
from polyaxon.server.services.endpoint import Endpoint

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
        path = f"{endpoint.path_prefix}/{path.removeprefix('/')}"
        return URL.build(scheme="http", host=host, path=path, query_string=query, encoded=True)

    async def _create_connection(self, req: aiohttp.ClientRequest, *args: Any, **options: Any) -> ResponseHandler:
        endpoint = self._upstreams[req.url.host]
        connected = await endpoint.backend.connect(endpoint.attempt, endpoint.job)
        _, protocol = await asyncio.get_running_loop().create_connection(self._factory, sock=connected)
        return protocol


async def _follow_no_handshake(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Refuses a redirect of a WebSocket, which `ws_connect` would follow, perhaps into another service."""
    response = await send(request)
    if "upgrade" in request.headers and response.status in range(300, 400):
        response.close()
        raise aiohttp.ClientConnectionError("the service redirected a WebSocket")
    return response
