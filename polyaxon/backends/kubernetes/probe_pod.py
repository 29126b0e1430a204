"""A short-lived pod that finds out whether an experiment's helper would start and reach the server."""

import asyncio
import contextlib
import inspect
import secrets
import time
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from polyaxon.agent.tunnel import DOCK_PORT
from polyaxon.backends.base import Rejected, Unavailable
from polyaxon.backends.kubernetes import naming, probe_script
from polyaxon.backends.kubernetes.client.api import CONNECT_TIMEOUT, Api
from polyaxon.backends.kubernetes.client.forwarding import forward
from polyaxon.backends.kubernetes.client.streams import Streams
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.kubernetes.naming import Object
from polyaxon.backends.kubernetes.observe import pods
from polyaxon.backends.kubernetes.observe.reports import HOPELESS_IMAGE, IMAGE_TROUBLE
from polyaxon.backends.kubernetes.render import helper

LABEL = "polyaxon/doctor"
PATIENCE = 120
"""Seconds, in which a node may have to be added and the image pulled."""
TUNNEL_PATIENCE = 10
LEFT_OVER_AFTER = timedelta(minutes=10)

Kind = Literal["image", "python", "start", "dns", "network", "tls", "answer", "host", "tunnel"]
SCRIPTS_KINDS: tuple[Kind, ...] = ("dns", "network", "tls", "answer", "host")


class Trouble(NamedTuple):
    kind: Kind
    cause: str


def send_scout(api: Api, config: ClusterConfig) -> Trouble | None:
    """It calls the `job_api_url`. Without one we call the pod instead, as a tunnel does."""
    name = f"plx-doctor-{secrets.token_hex(4)}"
    _remove_leftovers(api)
    try:
        api.create(_manifest(name, config))
        return _follow(api, name, has_url=bool(config.job_api_url))
    finally:
        with contextlib.suppress(Rejected, Unavailable):  # then its deadline ends it, and a later scout removes it
            api.delete("pods", name, grace_period=0)


def _remove_leftovers(api: Api) -> None:
    for pod in api.list("pods", {"labelSelector": LABEL}):
        if datetime.now(UTC) - datetime.fromisoformat(pod["metadata"]["creationTimestamp"]) > LEFT_OVER_AFTER:
            api.delete("pods", pod["metadata"]["name"], grace_period=0)


def _manifest(name: str, config: ClusterConfig) -> Object:
    # Network policies take it for an experiment's pod. With no attempt, the watches and the orphans' sweep do not.
    labels = {naming.INSTALLATION: config.installation, naming.EXPERIMENT: "0", naming.JOB: "doctor-0", LABEL: "true"}
    container = {
        "name": naming.HELPER,
        "image": config.helper_image,
        "imagePullPolicy": config.image_pull_policy,
        "command": ["python3", "-c", inspect.getsource(probe_script), config.job_api_url or str(DOCK_PORT)],
        "resources": helper.RESOURCES,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    spec = {
        "restartPolicy": "Never",
        "activeDeadlineSeconds": PATIENCE + 60,
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "containers": [container],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}, "spec": spec}


def _follow(api: Api, name: str, has_url: bool) -> Trouble | None:
    deadline = time.monotonic() + PATIENCE
    while found := api.list("pods", {"fieldSelector": f"metadata.name={name}"}):
        state = pods.container_state(pod := found[0], naming.HELPER)
        waiting = state.get("waiting", {})
        if "terminated" in state:
            return _trouble_in(state["terminated"])
        if "running" in state and not has_url:
            return asyncio.run(_call(api, name))
        if waiting.get("reason") in (*IMAGE_TROUBLE, *HOPELESS_IMAGE):
            return Trouble("image", waiting.get("message") or waiting["reason"])
        if pods.is_finished(pod) or time.monotonic() > deadline:
            words = (part.get("message") for part in (pod["status"], pods.condition(pod, "PodScheduled"), waiting))
            stage = waiting.get("reason") or pod["status"].get("phase")
            return Trouble("start", next(filter(None, words), f"it is still {stage} after {PATIENCE} s"))
        time.sleep(0.25)
    return Trouble("start", "someone else deleted it")


def _trouble_in(end: Object) -> Trouble | None:
    if not end["exitCode"]:
        return None
    last_line = end.get("message", "").strip().rpartition("\n")[2] or f"exit code {end['exitCode']}"
    said, _, cause = last_line.partition(": ")
    return next((Trouble(kind, cause) for kind in SCRIPTS_KINDS if kind == said), Trouble("python", last_line))


async def _call(api: Api, name: str) -> Trouble | None:
    async with contextlib.aclosing(Streams(api)) as streams:
        deadline = time.monotonic() + TUNNEL_PATIENCE
        while time.monotonic() < deadline:  # the script may not listen yet
            try:
                with await forward(streams, name, DOCK_PORT) as line:
                    line.setblocking(False)
                    heard = asyncio.get_running_loop().sock_recv(line, len(probe_script.GREETING))
                    if await asyncio.wait_for(heard, CONNECT_TIMEOUT):
                        return None
            except (Rejected, Unavailable, OSError) as error:
                return Trouble("tunnel", str(error) or "the line stayed silent")
            await asyncio.sleep(0.25)
    return Trouble("tunnel", "the line closed each time")
