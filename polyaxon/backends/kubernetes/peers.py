"""Tells whether a connection may come from a pod of the experiments' namespace."""

from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.client.api import Api

LIVE = "status.phase!=Succeeded,status.phase!=Failed"
"""The field selector for pods that have not ended. An ended pod still shows its address, which another may have."""


def may_be_a_job(api: Api, address: str) -> bool:
    """Whether an address may be that of an experiment's pod. Raises Rejected or Unavailable if that is unknown."""
    # A container runs before its pod's address is reported. This is asked first, so that no pod slips between the two.
    unreported = _has_job(api, f"status.podIP=,spec.nodeName!=,{LIVE}")
    with_the_address = f"status.podIP={address},{LIVE}"
    if _has_job(api, with_the_address):
        return True
    if not unreported:
        return False
    holders = api.list_everywhere("pods", {"fieldSelector": with_the_address, "resourceVersion": "0"})
    return not holders or any(naming.INSTALLATION in pod["metadata"].get("labels", {}) for pod in holders)


def _has_job(api: Api, fields: str) -> bool:
    return bool(api.list_metadata("pods", {"labelSelector": naming.INSTALLATION, "fieldSelector": fields}))
