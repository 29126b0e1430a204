"""From a submission until all pods run, beside creating the same objects directly, and beside plain pods."""

import asyncio
import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from pathlib import Path

from benchmarks.on_cluster import api_of, installation
from benchmarks.results import Result, medians
from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.client.parallel import PARALLEL_CALLS
from polyaxon.backends.kubernetes.client.streams import Streams
from polyaxon.backends.kubernetes.naming import Object
from tests.rig.waiting import wait_until
from tests.support.platform import polyaxonfile
from tests.support.production import Production

CASES = [(4, 1.25, 5), (64, 1.1, 2)]
"""Pods, the target, and rounds."""
PATIENCE = 300
KINDS = "services,configmaps,secrets,pods"


def measure(folder: Path) -> Iterator[Result]:
    with installation(folder) as platform:
        Race(platform, 2).submitted()  # each process imports much at its first task
        for size, target, rounds in CASES:
            race, work = Race(platform, size), f"Submit until {size} pods run"
            ours, direct, plain = medians(race.submitted, race.direct, race.plain, rounds=rounds)
            yield Result(work, ours, "creating the same manifests", direct, "s", at_most=target)
            yield Result(work, ours, "plain pods", plain, "s")


class Race:
    """Each side is timed by the same watch, and leaves the nodes empty."""

    def __init__(self, platform: Production, size: int) -> None:
        self._platform, self._size, self._api = platform, size, api_of(platform)
        self._objects: list[Object] = []

    def submitted(self) -> float:
        client, submitted = self._platform.client, {}
        project, content = client.me()["default_project"], polyaxonfile("sleep 600", workers=self._size - 1)
        took = self._until_all_run(lambda: submitted.update(client.submit(project, content)))
        self._platform.until(submitted["id"], lambda seen: seen["status"] == "running")
        made = self._platform.kubectl("get", KINDS, "-l", naming.EXPERIMENT, "-o", "json")
        client.stop(submitted["id"])
        assert self._platform.end_of(submitted["id"], PATIENCE)["status"] == "stopped"
        # Under another installation's name, the platform leaves the copies alone.
        own_name = json.loads(made)["items"][0]["metadata"]["labels"][naming.INSTALLATION]
        self._objects = [_as_sent(item) for item in json.loads(made.replace(own_name, "directly"))["items"]]
        return took

    def direct(self) -> float:
        """With the objects of the last submission."""
        shared, pods = self._objects[: -self._size], self._objects[-self._size :]
        assert [item["kind"] for item in shared] == ["Service", "ConfigMap", "Secret"]
        return self._created(shared, pods)

    def plain(self) -> float:
        """One container of the same image, and no volume."""
        image = self._objects[-1]["spec"]["containers"][0]["image"]
        container = {"name": "main", "image": image, "command": ["sleep", "600"]}
        pod = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [container], "restartPolicy": "Never"}}
        pod["spec"]["automountServiceAccountToken"] = False
        return self._created([pod | {"metadata": {"name": f"plain-{number}"}} for number in range(self._size)])

    def _created(self, *stages: list[Object]) -> float:
        def create() -> None:
            with ThreadPoolExecutor(PARALLEL_CALLS) as pool:
                for stage in stages:
                    list(pool.map(self._api.create, stage))

        took = self._until_all_run(create)
        self._platform.kubectl("delete", "--raw", f"{self._api.path('pods')}?gracePeriodSeconds=1")
        wait_until(lambda: not self._api.list_metadata("pods", {}), "the pods' end", PATIENCE)
        self._platform.kubectl("delete", KINDS, "-l", naming.EXPERIMENT)
        return took

    def _until_all_run(self, begin: Callable[[], None]) -> float:
        async def watch() -> None:
            running = set()
            async with aclosing(Streams(self._api)) as streams, aclosing(streams.changes("pods", {})) as changes:
                async for pod, _ in changes:
                    states = [status["state"] for status in pod["status"].get("containerStatuses", [])]
                    if states and all("running" in state for state in states):
                        running.add(pod["metadata"]["name"])
                    if len(running) == self._size:
                        return

        async def race() -> float:
            began = time.perf_counter()
            await asyncio.wait_for(asyncio.gather(watch(), asyncio.to_thread(begin)), PATIENCE)
            return time.perf_counter() - began

        assert not self._api.list_metadata("pods", {})
        time.sleep(1 + self._size / 16)  # the kubelets still tidy up after the last side
        return asyncio.run(race())


def _as_sent(item: Object) -> Object:
    """Without what the cluster has added."""
    item.pop("status", None)
    item.get("spec", {}).pop("nodeName", None)
    return item | {"metadata": {key: item["metadata"][key] for key in ("name", "labels")}}
