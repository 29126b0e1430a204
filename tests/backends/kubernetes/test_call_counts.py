"""Calls to the API server, and looks at a gang, do not grow with the pods."""

import asyncio
from types import SimpleNamespace

import pytest

from polyaxon.backends.base import Attempt, Unavailable
from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.backend import KubernetesBackend
from polyaxon.backends.kubernetes.client.api import Api
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.kubernetes.logs import collector
from polyaxon.backends.kubernetes.observe.watcher import DEBOUNCE_SECONDS, Watcher
from polyaxon.storage.layout import Storage
from tests.backends.kubernetes.client.test_streams import against, listing

START = "2030-01-01T00:00:00Z"
RUNNING, CREATING = {"running": {"startedAt": START}}, {"waiting": {"reason": "ContainerCreating"}}
NO_IMAGE = {"waiting": {"reason": "ErrImagePull"}}
ATTEMPT = Attempt(7, 1)


def pod(index, main, helper=RUNNING, conditions=(), **metadata):
    labels = naming.labels("test", ATTEMPT) | {naming.JOB: f"worker-{index}"}
    statuses = [{"name": name, "image": "i", "state": state} for name, state in [("main", main), ("helper", helper)]]
    return {
        "metadata": {"name": f"pod-{index}", "uid": str(index), "labels": labels, **metadata},
        "spec": {"nodeName": f"node-{index % 2}", "containers": [{"name": "main", "command": []}]},
        "status": {"containerStatuses": statuses, "conditions": conditions},
    }


class Streams:
    """Plays changes to pods. Each log stream gives `lines` and then nothing, unless there is a `fault`."""

    api = Api("test")

    def __init__(self, pods=(), lines=b"", fault=None):
        self.pods, self.lines, self.fault, self.calls = pods, lines, fault, 0

    async def changes(self, resource, query):
        for changed in self.pods if resource == "pods" else ():
            yield changed, False
        await asyncio.Event().wait()

    async def chunks(self, path, query, read_timeout):
        self.calls += 1
        if self.fault:
            raise self.fault
        if self.lines:
            yield self.lines
        await asyncio.Event().wait()

    async def aclose(self):
        pass


def play(work, seconds):
    """On a clock that jumps to the next timer."""

    async def main():
        loop, now = asyncio.get_running_loop(), [0.0]
        loop.time, select = lambda: now[0], loop._selector.select

        def jump(timeout):
            now[0] += timeout or 0
            return select(0)

        loop._selector.select = jump
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(work, seconds)

    asyncio.run(main())


def test_one_call_tells_which_of_a_thousand_pods_simply_run(tmp_path):
    ended = {"terminated": {"exitCode": 1}}
    silent = [{"type": "Ready", "status": "False"}, {"type": "ContainersReady", "status": "True"}]
    odd = [pod(0, ended), pod(1, CREATING), pod(2, RUNNING, ended), pod(3, RUNNING, conditions=silent)]
    odd += [pod(4, RUNNING, deletionTimestamp=START)]
    answer = listing(1, *odd, *(pod(index, RUNNING) for index in range(5, 1000)))

    def use(api):
        backend = KubernetesBackend(api, ClusterConfig("test", "test", "i", "i"), Storage(tmp_path))
        return asyncio.to_thread(backend.steady_jobs)

    steady, calls = against([answer], tmp_path, use)

    assert steady == {(ATTEMPT, f"worker-{index}") for index in range(5, 1000)}
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("last", "seconds", "looks"),
    [
        (RUNNING, 1, 1),
        (RUNNING, 60, 1),
        (NO_IMAGE, 1, 1),
        (CREATING, 1, 0),
        (CREATING, DEBOUNCE_SECONDS + 1, 1),
    ],
)
def test_the_start_of_a_gang_costs_one_look_which_its_end_or_trouble_brings_at_once(tmp_path, last, seconds, looks):
    changes = [pod(index, CREATING) for index in range(64)] + [pod(index, RUNNING) for index in range(63)]
    storage, told, nodes = Storage(tmp_path), [], {}
    storage.begin_logs(*ATTEMPT)
    watcher = Watcher(Streams([*changes, pod(63, last)]), "test", storage, SimpleNamespace(changed=told.append), nodes)

    play(watcher.run(), seconds)

    assert told == [7] * looks
    assert set(nodes.values()) == {"node-0", "node-1"}


@pytest.mark.parametrize(
    ("lines", "fault", "calls"),
    [
        (b"", None, 1),
        (b"2030-01-01T00:00:00.000000000Z one line\n", None, 2),
        (b"", Unavailable("no route to the node"), 3 + 1200 // collector.MAX_BACKOFF),
    ],
)
def test_twenty_minutes_of_a_quiet_or_failing_log_cost_few_calls(tmp_path, lines, fault, calls):
    streams = Streams(lines=lines, fault=fault)

    play(collector.Collector(streams, pod(0, RUNNING), tmp_path / "log", []).collect(), 1200)

    assert streams.calls == calls
