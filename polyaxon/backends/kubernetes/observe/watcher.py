"""Turns the pod and event watches into wake-ups, and keeps a collector on each started pod."""

import asyncio
import contextlib
import json
import logging

from polyaxon.agent.files.disk_full import why_no_room
from polyaxon.backends.base import Attempt, Listener
from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.client.streams import Streams
from polyaxon.backends.kubernetes.logs.collector import Collector
from polyaxon.backends.kubernetes.logs.secret_values import HiddenValues, none_hidden, secrets_of
from polyaxon.backends.kubernetes.logs.uploader import LogUploader
from polyaxon.backends.kubernetes.naming import Object
from polyaxon.backends.kubernetes.observe import pods
from polyaxon.backends.kubernetes.observe.debouncer import Debouncer
from polyaxon.backends.kubernetes.observe.reports import is_uneventful
from polyaxon.storage.layout import Storage

logger = logging.getLogger(__name__)

LAST_WORDS = 20
"""Seconds for which a deleted pod's log stream may go on."""


class Watcher:
    def __init__(
        self,
        streams: Streams,
        installation: str,
        storage: Storage,
        listener: Listener,
        answering_nodes: dict[str, str],
        hidden_values: HiddenValues = none_hidden,
    ) -> None:
        self._streams, self._installation, self._storage, self._listener = streams, installation, storage, listener
        self._answering_nodes, self._debouncer = answering_nodes, Debouncer(listener)
        self._hidden_values = hidden_values
        self._collecting: dict[str, tuple[Collector, asyncio.Task[None]]] = {}
        self._couriers: dict[str, LogUploader] = {}
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        async with contextlib.aclosing(self._streams), self._tasks:
            self._tasks.create_task(self._watch_warnings())
            async for pod, is_gone in self._streams.changes("pods", naming.selector(self._installation)):
                try:
                    self._on_pod(pod, is_gone)
                except Exception:
                    name = pod["metadata"]["name"]
                    logger.exception("Could not handle a change to the pod %s", name, extra=naming.log_fields(pod))

    async def _watch_warnings(self) -> None:
        query = {"fieldSelector": "type=Warning,involvedObject.kind=Pod"}
        async for event, is_gone in self._streams.changes("events", query):
            ours = naming.parse_pod_name(self._installation, event["involvedObject"].get("name", ""))
            if ours and not is_gone:
                attempt, job = ours
                self._listener.warned(attempt, f"{job}: {event.get('reason')}: {event.get('message')}")

    def _on_pod(self, pod: Object, is_gone: bool) -> None:
        attempt, job, uid = naming.attempt_of(pod), naming.incarnation_of(pod), pod["metadata"]["uid"]
        if uid not in self._couriers:
            self._couriers[uid] = LogUploader(self._storage, attempt, job)
        uploader = self._couriers.pop(uid) if is_gone else self._couriers[uid]
        if uid not in self._collecting and pods.has_log(pod):
            log, secrets = self._storage.job_log(*attempt, job), secrets_of(pod, self._installation)
            collector = Collector(self._streams, pod, log, secrets, self._hidden_values)
            self._collecting[uid] = collector, self._tasks.create_task(self._collect(collector, uploader, attempt, job))
        if uid in self._collecting and (is_gone or pods.exit_of(pod, naming.MAIN)):
            self._collecting[uid][0].container_ended.set()
        if uid in self._collecting and is_gone:
            self._tasks.create_task(self._let_go(*self._collecting.pop(uid), uploader))
        if pods.has_log(pod) and not (is_gone or pods.node_is_silent(pod)):
            self._answering_nodes[uid] = pod["spec"]["nodeName"]
        else:
            self._answering_nodes.pop(uid, None)
        self._debouncer.note(pod, is_gone)
        if pods.disruption(pod):
            self._tasks.create_task(self._keep_last_sight(pod, uploader))
        else:
            self._debouncer.announce(attempt.experiment, is_urgent=is_gone or not is_uneventful(pod))

    async def _keep_last_sight(self, pod: Object, uploader: LogUploader) -> None:
        """Only that tells an eviction from a deletion, and the pod may go in a second."""
        kept = {"metadata": pod["metadata"] | {"managedFields": []}, "status": pod["status"]}
        kept["spec"] = {"nodeName": pod["spec"].get("nodeName")}
        try:
            with contextlib.suppress(FileNotFoundError):  # the experiment was deleted
                await uploader.keep_last_sight(json.dumps(kept))
        except Exception:
            name = pod["metadata"]["name"]
            logger.exception("Could not store the last sight of the pod %s", name, extra=naming.log_fields(pod))
        self._listener.changed(naming.attempt_of(pod).experiment)

    async def _collect(self, collector: Collector, uploader: LogUploader, attempt: Attempt, job: str) -> None:
        while True:
            try:
                async with uploader.shipping():
                    await collector.collect()
            except FileNotFoundError:  # the experiment was deleted
                return
            except Exception as error:
                if no_room := why_no_room(error):
                    self._listener.warned(attempt, f"{job}: its log waits on the node, since {no_room}")
                pk = attempt.experiment
                logger.exception("Could not store a log of experiment %s; trying again", pk, extra={"experiment": pk})
                await asyncio.sleep(5)
            else:
                self._listener.changed(attempt.experiment)
                return

    async def _let_go(self, collector: Collector, task: asyncio.Task[None], uploader: LogUploader) -> None:
        with contextlib.suppress(OSError):
            try:
                await asyncio.wait_for(task, LAST_WORDS)
            except TimeoutError:
                async with uploader.shipping():
                    collector.abandon()
