"""Faults of the API server that a real one cannot be made to show."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from polyaxon.backends.base import Rejected, Unavailable
from polyaxon.backends.kubernetes.client import api
from polyaxon.backends.kubernetes.client.streams import Streams

EXPIRED = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old resource version"}


def pod(name, version):
    return {"metadata": {"uid": name, "resourceVersion": str(version)}}


def answer(status, body):
    async def handle(request):
        return web.Response(status=status, text=body if isinstance(body, str) else json.dumps(body) + "\n")

    return handle


def listing(version, *pods):
    return answer(200, {"metadata": {"resourceVersion": str(version)}, "items": pods})


async def silence(request):
    await web.StreamResponse().prepare(request)
    await asyncio.Event().wait()


def against(script, tmp_path, use):
    """Runs `use(api)` against a server that gives the script's answers in order. Gives its result and the queries."""
    queries = []

    async def handle(request):
        queries.append(dict(request.query))
        return await (script.pop(0) if script else silence)(request)

    async def main():
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", handle)
        async with Server(app) as server:
            config = {
                "current-context": "fake",
                "contexts": [{"name": "fake", "context": {"cluster": "fake"}}],
                "clusters": [{"name": "fake", "cluster": {"server": str(server.make_url(""))}}],
            }
            (tmp_path / "kubeconfig").write_text(json.dumps(config))
            return await use(api.Api("test", str(tmp_path / "kubeconfig")))

    return asyncio.run(main()), queries


def first_changes(count):
    async def use(connection):
        streams = Streams(connection, watch_seconds=1)
        changes = streams.changes("pods", {})
        seen = [await anext(changes) for _ in range(count)]
        await changes.aclose()
        await streams.aclose()
        return [(change.item["metadata"]["uid"], change.is_gone) for change in seen]

    return use


@pytest.mark.parametrize(
    "fault",
    [
        answer(410, EXPIRED),
        answer(200, {"type": "ERROR", "object": EXPIRED}),
        answer(429, {"message": "slow down"}),
        answer(503, "<html>Bad gateway</html>"),
        answer(200, "not JSON\n"),
        silence,
    ],
    ids=["410", "410 inside 200", "429", "503", "garbage", "silence"],
)
def test_after_any_fault_the_watch_lists_again_and_reports_what_it_missed(tmp_path, fault):
    before, after = listing(1, pod("same", 1), pod("gone", 1)), listing(7, pod("same", 1), pod("new", 6))
    script = [before, fault, answer(500, ""), after, answer(200, {"type": "DELETED", "object": pod("new", 8)})]

    seen, queries = against(script, tmp_path, first_changes(5))

    assert seen == [("same", False), ("gone", False), ("gone", True), ("new", False), ("new", True)]
    assert queries[-1]["resourceVersion"] == "7"


def test_a_watch_that_ends_in_time_goes_on_from_its_bookmark(tmp_path):
    events = [{"type": "BOOKMARK", "object": pod("", 5)}, {"type": "ADDED", "object": pod("a", 6)}]

    seen, queries = against([listing(1), *(answer(200, event) for event in events)], tmp_path, first_changes(1))

    assert seen == [("a", False)]
    assert [query.get("resourceVersion") for query in queries] == [None, "1", "5"]


@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        (answer(429, {"message": "slow down"}), Unavailable, "429: slow down"),
        (answer(502, "Bad gateway"), Unavailable, "502: Bad gateway"),
        (answer(403, {"message": "exceeded quota: gpus"}), Unavailable, "exceeded quota"),
        (answer(403, {"message": "pods is forbidden"}), Rejected, "pods is forbidden"),
        (answer(422, {"message": "spec.affinity: Invalid"}), Rejected, "spec.affinity"),
        (silence, Unavailable, "did not answer"),
    ],
)
def test_a_call_tells_what_may_pass_from_what_will_not(tmp_path, monkeypatch, fault, error, words):
    monkeypatch.setattr(api, "READ_TIMEOUT", 0.5 if fault is silence else 60)

    with pytest.raises(error, match=words):
        against([fault], tmp_path, lambda connection: asyncio.to_thread(connection.create, {"kind": "Pod"}))
