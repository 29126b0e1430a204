"""What the server must be allowed to do in the cluster; the chart's roles and docs/concepts/backends.md agree."""

import json
from typing import NamedTuple

from polyaxon.backends.kubernetes.client.api import NETWORK_POLICIES, Api

REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class Right(NamedTuple):
    verbs: tuple[str, ...]
    resource: str
    is_cluster_wide: bool = False
    loss: str | None = None
    """An optional right has one: what happens without it."""
    group: str = ""

    def __str__(self) -> str:
        return f"{', '.join(self.verbs)} {self.resource}" + " (cluster-wide)" * self.is_cluster_wide


RIGHTS = (
    Right(("list", "watch", "create", "patch", "delete"), "pods"),
    Right(("get",), "pods/log"),
    Right(("get", "create"), "pods/portforward"),
    Right(("list", "create", "delete"), "services"),
    Right(("list", "create", "delete"), "configmaps"),
    Right(("create", "delete"), "secrets"),
    Right(("list", "watch"), "events"),
    Right(("get",), "secrets", loss="the values of the catalogue's secrets are not masked in logs"),
    Right(("list",), "nodes", is_cluster_wide=True, loss="experiments are admitted by quota alone"),
    Right(("list",), "pods", is_cluster_wide=True, loss="admission does not count the pods of other namespaces"),
    Right(("get",), "nodes/proxy", is_cluster_wide=True, loss="CPU and memory use are not sampled"),
)
FOR_NETWORK_POLICIES = Right(("create", "delete"), NETWORK_POLICIES, group="networking.k8s.io")


def lacking(api: Api, namespace: str, *, network_policies: bool) -> list[Right]:
    """Each with only the verbs that the cluster denies."""
    return [
        right._replace(verbs=denied)
        for right in (*RIGHTS, *[FOR_NETWORK_POLICIES] * network_policies)
        if (denied := tuple(verb for verb in right.verbs if not _may(api, namespace, verb, right)))
    ]


def _may(api: Api, namespace: str, verb: str, right: Right) -> bool:
    resource, _, subresource = right.resource.partition("/")
    where = "" if right.is_cluster_wide else namespace
    asked = {"verb": verb, "group": right.group, "resource": resource, "subresource": subresource, "namespace": where}
    answer = api.call("POST", REVIEWS, body={"spec": {"resourceAttributes": asked}})
    return bool(json.loads(answer)["status"]["allowed"])
