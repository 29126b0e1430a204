"""What a kubeconfig says holds for calls and for streams alike."""

import asyncio
import json
from contextlib import aclosing

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from polyaxon.backends.kubernetes.client.api import Api
from polyaxon.backends.kubernetes.client.streams import Streams

PLUGIN_API = "client.authentication.k8s.io/v1"


def requests_of(tmp_path, configure):
    """The requests of one call and two streams. `configure` turns the server's URL into a cluster and a user."""
    seen = []

    async def handle(request):
        seen.append(request)
        return web.json_response({"items": []})

    async def main():
        async with RawTestServer(handle) as server:
            cluster, user = configure(str(server.make_url("")))
            config = {
                "current-context": "fake",
                "contexts": [{"name": "fake", "context": {"cluster": "fake", "user": "fake"}}],
                "clusters": [{"name": "fake", "cluster": cluster}],
                "users": [{"name": "fake", "user": user}],
            }
            (tmp_path / "kubeconfig").write_text(json.dumps(config))
            api = Api("test", str(tmp_path / "kubeconfig"))
            await asyncio.to_thread(api.list, "pods", {})
            async with aclosing(Streams(api)) as streams:
                for _ in range(2):
                    assert [chunk async for chunk in streams.chunks(api.path("pods"), {}, 30)]

    asyncio.run(main())
    return seen


def test_a_plugins_token_that_has_expired_is_fetched_again(tmp_path):
    status = {"token": "token-%s", "expirationTimestamp": "2020-01-01T00:00:00Z"}
    credential = json.dumps({"apiVersion": PLUGIN_API, "kind": "ExecCredential", "status": status})
    plugin = {"apiVersion": PLUGIN_API, "command": "sh", "args": ["-c", f"printf '{credential}' $$"]}

    requests = requests_of(tmp_path, lambda url: ({"server": url}, {"exec": plugin}))

    tokens = {request.headers["Authorization"] for request in requests}
    assert len(tokens) == 3
    assert all(token.startswith("Bearer token-") for token in tokens)


def test_every_request_goes_through_the_clusters_proxy(tmp_path):
    """The server is its own proxy, and a request to a proxy has the whole URL as its target."""
    requests = requests_of(tmp_path, lambda url: ({"server": url, "proxy-url": url}, {"token": "secret"}))

    targets = [request.raw_path for request in requests]
    assert targets == [f"http://{requests[0].headers['Host']}/api/v1/namespaces/test/pods"] * 3
