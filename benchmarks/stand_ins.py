"""Nodes with nothing behind them. A pod that is placed on one is marked as running, and has a log of one line."""

import asyncio
import contextlib
import json
import ssl
import subprocess
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from aiohttp import web

from benchmarks.on_cluster import api_of
from polyaxon.backends.kubernetes.client.streams import Streams
from polyaxon.backends.kubernetes.logs.copier import GREETING
from polyaxon.backends.kubernetes.naming import Object
from polyaxon.backends.kubernetes.observe.capacity import CPU, MEMORY
from tests.rig.services import free_ports
from tests.rig.waiting import wait_until
from tests.support.production import Production

SELECTOR = {"stand-in": "true"}
SIZE = {"cpu": "128", "memory": "512Gi", "pods": "110"}
GPUS = 4
"""The first node has them."""
HEARTBEAT = 4


class StandIns:
    """One server plays each node's kubelet, on a port for each."""

    def __init__(self, platform: Production, count: int) -> None:
        self._platform, self._api = platform, api_of(platform)
        self._ports = {f"stand-in-{number}": port for number, port in enumerate(free_ports(count))}
        self._pods: dict[int, set[str]] = {port: set() for port in self._ports.values()}
        self._done = threading.Event()
        self.open_logs = 0

    @contextlib.contextmanager
    def joined(self) -> Iterator[None]:
        kubectl, playing = self._platform.kubectl, threading.Thread(target=lambda: asyncio.run(self._play()))
        try:
            for name in self._ports:
                self._api.call("POST", "/api/v1/nodes", body={"metadata": {"name": name, "labels": SELECTOR}})
            playing.start()
            kubectl("wait", "--for=condition=Ready", "nodes", *self._ports, "--timeout=60s")
            wait_until(lambda: "not-ready" not in kubectl("get", "nodes", "-o", "json"), "the stand-in nodes")
            yield
        finally:
            self._done.set()
            if playing.is_alive():
                playing.join()
            kubectl("delete", "nodes", *self._ports, "--ignore-not-found")

    async def _play(self) -> None:
        app = web.Application()
        app.add_routes([web.get("/containerLogs/{pod:.+}", self._log), web.get("/metrics/resource", self._use)])
        runner, tls = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True), _tls(self._platform.folder)
        await runner.setup()
        for port in self._ports.values():
            await web.TCPSite(runner, self._platform.cluster.gateway, port, ssl_context=tls).start()
        async with asyncio.TaskGroup() as tasks:
            starting = tasks.create_task(self._start_pods())
            while not self._done.is_set():
                await asyncio.to_thread(self._beat)
                await asyncio.sleep(HEARTBEAT)
            starting.cancel()
        await runner.cleanup()

    def _beat(self) -> None:
        for number, (name, port) in enumerate(self._ports.items()):
            size = SIZE | ({} if number else {"nvidia.com/gpu": str(GPUS)})
            status = {
                "capacity": size,
                "allocatable": size,
                "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": _now()}],
                "addresses": [{"type": "InternalIP", "address": self._platform.cluster.gateway}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
            }
            self._set_status(f"/api/v1/nodes/{name}", status)

    async def _start_pods(self) -> None:
        async with contextlib.aclosing(Streams(self._api)) as streams:
            async for pod, is_gone in streams.changes(
                "pods", {"fieldSelector": "status.phase=Pending,spec.nodeName!="}
            ):
                name, here = pod["metadata"]["name"], self._pods[self._ports[pod["spec"]["nodeName"]]]
                if not is_gone and name not in here:
                    here.add(name)
                    await asyncio.to_thread(self._set_status, self._api.path("pods", name), _running(pod))

    def _set_status(self, path: str, status: Object) -> None:
        self._api.call("PATCH", f"{path}/status", body={"status": status}, content_type="application/merge-patch+json")

    async def _log(self, request: web.Request) -> web.StreamResponse:
        await (response := web.StreamResponse()).prepare(request)
        await response.write(b"2020-01-01T00:00:00.000000000Z %s\n" % GREETING)
        self.open_logs += 1
        try:
            return await asyncio.Future()
        finally:
            self.open_logs -= 1

    async def _use(self, request: web.Request) -> web.Response:
        namespace, now = json.dumps(self._platform.namespace), time.time_ns() // 10**6
        lines = (
            f'{series}{{container="main",namespace={namespace},pod="{pod}"}} {value} {now}\n'
            for pod in self._pods[request.get_extra_info("sockname")[1]]
            for series, value in ((CPU, now / 1000), (MEMORY, 2**30))
        )
        return web.Response(text="".join(lines))


def _running(pod: Object) -> Object:
    state = {"state": {"running": {"startedAt": _now()}}, "ready": True, "restartCount": 0, "imageID": ""}
    return {
        "phase": "Running",
        "startTime": _now(),
        "conditions": [{"type": kind, "status": "True"} for kind in ("PodScheduled", "ContainersReady", "Ready")],
        "containerStatuses": [{"name": c["name"], "image": c["image"], **state} for c in pod["spec"]["containers"]],
    }


def _tls(folder: Path) -> ssl.SSLContext:
    """The test cluster's API server does not check a kubelet's certificate."""
    options = ["-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=stand-in", "-keyout", "key", "-out", "cert"]
    subprocess.run(["openssl", "req", *options], cwd=folder, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(folder / "cert", folder / "key")
    return tls


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
