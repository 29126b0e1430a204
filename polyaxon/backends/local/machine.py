"""Describes this machine as a cluster of one node."""

import os
import socket
import subprocess
from collections import Counter
from functools import cache

import psutil

from polyaxon.admission.amounts import FIXED_PORTS, PODS, UNITS, Amounts, phrase, requested, total
from polyaxon.admission.placement import Demand, Node
from polyaxon.backends.base import ClusterSnapshot
from polyaxon.backends.local.names import LocalNames
from polyaxon.spawners.plan import Plan

MAX_JOBS = 256
SHARED = ("cpu", "memory")
"""The resources of which a gang may ask for more than there is."""
COUNTED = (*SHARED, "gpu", "tpu")


@cache
def cluster_snapshot() -> ClusterSnapshot:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    gpus = _gpus()
    size = {"cpu": cores * UNITS["cpu"], "memory": psutil.virtual_memory().total, "gpu": len(gpus), PODS: MAX_JOBS}
    return ClusterSnapshot([Node(socket.gethostname(), +Counter(size | {FIXED_PORTS: 1}))], gpus=gpus)


def demands(plan: Plan) -> list[Demand]:
    """Returns what a gang needs of this machine. One that wants more cpu or memory than there is takes all of it."""
    need = _need(plan)
    if excess(plan):
        need |= _size() - Counter([FIXED_PORTS])
        need = Counter({name: min(n, _size()[name]) if name in SHARED else n for name, n in need.items()})
    return [Demand(["it"], need + Counter({FIXED_PORTS: int(LocalNames(plan).may_share_ports)}))]


def excess(plan: Plan) -> list[str]:
    need, size = _need(plan), _size()
    return [
        f"it asks for {phrase(name, need[name])} and this machine has {phrase(name, size[name])}, so it runs alone"
        for name in SHARED
        if need[name] > size[name]
    ]


def _need(plan: Plan) -> Amounts:
    asked = total(requested(replica.settings.resources) for replica in plan.replicas)
    return +Counter({PODS: len(plan.replicas), **{name: asked[name] for name in COUNTED}})


def _size() -> Amounts:
    [machine] = cluster_snapshot().nodes or []
    return machine.allocatable


def _gpus() -> list[str]:
    """Returns the GPUs that the server was given, or else the UUIDs of all, on which CUDA and nvidia-smi agree."""
    if (given := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [
            name for name in map(str.strip, given.split(",")) if name.isdigit() or name.startswith(("GPU-", "MIG-"))
        ]
    try:
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        return subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout.split()
    except (OSError, subprocess.SubprocessError):
        return []
