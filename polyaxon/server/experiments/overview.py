"""Summarises the cluster: its nodes, accelerators, quotas and queue."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from django.conf import settings

from polyaxon.admission import resource_quotas
from polyaxon.admission.amounts import FIXED_PORTS, RUNNING, Amounts, in_user_units, total
from polyaxon.admission.placement import Node
from polyaxon.backends.base import ClusterSnapshot
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.capacity import Capacity
from polyaxon.server.projects.access import visible_projects


def overview(user: User, snapshot: ClusterSnapshot | None = None) -> dict[str, Any]:
    """Returns the summary, with the quotas and the queue of the user's own projects only."""
    capacity = Capacity(settings.BACKEND, snapshot)
    decided, projects = capacity.decide(), visible_projects(user).in_bulk()
    used: dict[str, Amounts] = {node.name: Counter() for node in capacity.nodes}
    for node in capacity.actual.nodes:
        used[node.name] = node.allocatable - capacity.actual.room[node.name]
    for pod in capacity.snapshot.pod_usage:
        if pod.node in used and pod.node not in capacity.actual.room:
            used[pod.node].update(pod.amounts)
    present = [node for node in capacity.nodes if not node.pool]
    in_order = (capacity.waiting[pk] for pk in [*decided.admitted, *decided.waiting])
    return {
        "backend": settings.BACKEND,
        "note": capacity.snapshot.note,
        "capacity": _shown(total(node.allocatable for node in present)),
        "used": _shown(total(used[node.name] for node in present)),
        "nodes": [_node(node, used[node.name]) for node in present],
        "node_pools": [
            {"name": name, "may_add": count}
            for name, count in Counter(node.pool for node in capacity.nodes if node.pool).items()
        ],
        "accelerators": settings.PROFILE.accelerators(capacity.nodes),
        "tpu_drivers": settings.PROFILE.tpu.drivers,
        "quotas": [
            {
                "project": project.name,
                "quota": project.quota,
                "max_priority": project.max_priority,
                "used": in_user_units(capacity.actual.used[pk]),
            }
            for pk, project in projects.items()
            if project.quota or project.max_priority is not None or capacity.actual.used[pk][RUNNING]
        ],
        "resource_quotas": list(_resource_quotas(capacity)),
        "queue": [
            {
                "position": position,
                "id": e.pk,
                "project": projects[e.project].name,
                "priority": e.priority,
                "message": e.message,
            }
            for position, e in enumerate(in_order, start=1)
            if e.project in projects
        ],
    }


def _resource_quotas(capacity: Capacity) -> Iterator[dict[str, Any]]:
    for quota in capacity.snapshot.namespace.quotas if capacity.snapshot.namespace else ():
        for resource, limit in sorted(quota.hard.items()):
            used = limit - capacity.actual.namespace_room[resource_quotas.charge_key(quota.name, resource)]
            yield {
                "name": quota.name,
                "resource": resource,
                "unit": "MiB" if resource_quotas.is_in_bytes(resource) else None,
                "used": resource_quotas.in_user_units(resource, used),
                "limit": resource_quotas.in_user_units(resource, limit),
            }


def _node(node: Node, used: Amounts) -> dict[str, Any]:
    return {
        "name": node.name,
        "status": node.trouble or "ready",
        "capacity": _shown(node.allocatable),
        "used": _shown(used),
        "labels": node.labels,
        "taints": node.taints,
    }


def _shown(amounts: Amounts) -> dict[str, float]:
    return in_user_units({name: amount for name, amount in amounts.items() if name != FIXED_PORTS})
