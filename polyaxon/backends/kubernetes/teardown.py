"""Stops and deletes an attempt's pods, and then its other objects. A refusal is raised, and never taken for done."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from polyaxon.backends.base import Attempt, QuotaExceeded
from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.client.api import NETWORK_POLICIES, Api
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.kubernetes.naming import Object
from polyaxon.backends.kubernetes.observe import pods
from polyaxon.backends.kubernetes.schedulers import kueue
from polyaxon.lifecycle.statuses import Reason

FORCE_AFTER = timedelta(seconds=15)
"""How long past its grace period a deleted pod may stay before it is deleted by force."""


@dataclass(frozen=True)
class Teardown:
    api: Api
    config: ClusterConfig

    @property
    def shared_resources(self) -> list[str]:
        return [*naming.SHARED_OBJECTS, *[NETWORK_POLICIES] * self.config.network_policies]

    def terminate(self, pod: Object) -> None:
        """Stops a pod through activeDeadlineSeconds. Kubelet then keeps the pod, so its log can still be read."""
        name = pod["metadata"]["name"]
        if pods.is_finished(pod) or pods.deletion_deadline(pod):
            return
        if pod["spec"].get("activeDeadlineSeconds") != 1:
            stamp = {"metadata": {"annotations": {naming.STOPPED_AT: datetime.now(UTC).isoformat()}}}
            stamp = {} if pods.exit_of(pod, naming.MAIN) else stamp
            try:
                self.api.patch("pods", name, {"spec": {"activeDeadlineSeconds": 1}} | stamp)
            except QuotaExceeded:  # a deadline moves the pod into the quotas with the scope Terminating
                self.api.patch("pods", name, stamp)
                self.api.delete("pods", name)
        if not pod["spec"].get("nodeName"):  # no kubelet would ever see the deadline
            self.api.delete("pods", name)

    def keep(self, pod: Object) -> None:
        kueue.end_group(self.api, pod)
        self.terminate(pod)  # sidecars may still be running

    def delete(self, pod: Object) -> None:
        kueue.end_group(self.api, pod)
        name, deadline = pod["metadata"]["name"], pods.deletion_deadline(pod)
        # Once the work has ended only sidecars are left. A pod that is being deleted keeps its time to save.
        grace_period = 1 if pods.end_of_work(pod) else pods.grace_period(pod)
        is_lost = pods.disruption(pod) is Reason.NODE_LOST or pods.node_is_silent(pod)
        is_overdue = deadline is not None and datetime.now(UTC) > deadline + FORCE_AFTER
        if not deadline or (is_lost and pod["metadata"]["deletionGracePeriodSeconds"] > grace_period):
            self.api.delete("pods", name, grace_period=grace_period)
        elif is_overdue:
            self.api.delete("pods", name, grace_period=0)
        # Kueue lets go only once every pod has ended, which one without a node never does by itself.
        if is_overdue or not pod["spec"].get("nodeName"):
            kueue.remove_finalizer(self.api, pod)

    def delete_shared(self, resource: str, attempt: Attempt) -> None:
        names = [naming.gang_name(self.config.installation, attempt)]
        if resource in naming.LISTED:  # the file's own, and the scripts of each version that has started a pod
            found = self.api.list_metadata(resource, naming.selector(self.config.installation, attempt))
            names = [item["metadata"]["name"] for item in found]
        for name in names:
            self.api.delete(resource, name)
