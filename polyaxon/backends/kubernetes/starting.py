"""Creates a gang's objects, with its pods fitted to what this cluster and namespace demand."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from polyaxon.backends.base import Gang, Rejected
from polyaxon.backends.kubernetes import apparmor, naming
from polyaxon.backends.kubernetes.client.api import Api, resource_of
from polyaxon.backends.kubernetes.client.parallel import in_parallel
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.kubernetes.naming import Object
from polyaxon.backends.kubernetes.outputs_owner import hand_over
from polyaxon.backends.kubernetes.pod_security import PodSecurity
from polyaxon.backends.kubernetes.quotas.accounting import Accounting
from polyaxon.backends.kubernetes.quotas.rules import read_rules
from polyaxon.backends.kubernetes.render import queues
from polyaxon.backends.kubernetes.render.manifests import Manifests
from polyaxon.backends.kubernetes.runtime_class import RuntimeClasses
from polyaxon.backends.kubernetes.schedulers import kueue, volcano


def start(api: Api, config: ClusterConfig, security: PodSecurity, gang: Gang, jobs: Collection[str]) -> None:
    plain, accounting = Manifests(gang, config), Accounting(read_rules(api), config)
    manifests = plain.under(security.policy(plain))
    for predecessor in gang.predecessors(jobs):  # its sidecars may still hold its resources and its host name
        api.delete("pods", name := naming.pod_name(config.installation, gang.attempt, predecessor), 1)
        if queues.kueue_queues(gang.plan.spec):
            kueue.make_way(api, name)
    in_parallel(api.create, _missing(api, manifests))
    pods = _fitted(api, accounting, gang, map(manifests.pod, gang.replicas(jobs)))
    group = queues.pod_group(gang, config)
    if group and not volcano.create_group(api, group, accounting.requests(gang.plan)):
        pods = map(volcano.without_group, pods)
    hand_over(gang.outputs, manifests.other_users)
    try:
        in_parallel(api.create, pods)
    except Rejected:
        if not security.has_changed(manifests):
            raise
        start(api, config, security, gang, jobs)


def _missing(api: Api, manifests: Manifests) -> list[Object]:
    """Returns the shared objects that are yet to be made. A quota would count one again, or refuse it if it is full."""
    query, made = naming.selector(manifests.config.installation, manifests.gang.attempt), set()
    for resource in naming.LISTED:
        with suppress(Rejected):  # then creating it says which right is missing
            made |= {(resource, item["metadata"]["name"]) for item in api.list_metadata(resource, query)}

    def exists(resource: str, name: str) -> bool:
        return (
            (resource, name) in made if resource in naming.LISTED else bool(made) and api.could_delete(resource, name)
        )

    return [item for item in manifests.shared() if not exists(resource_of(item), item["metadata"]["name"])]


def _fitted(api: Api, accounting: Accounting, gang: Gang, pods: Iterable[Object]) -> Iterable[Object]:
    if accounting.rules:
        pods = map(accounting.fitting(gang.plan).pod, pods)
    classes = RuntimeClasses(api)
    pods = (classes.fitted(pod, gang.admission.nodes.get(naming.job_of(pod))) for pod in pods)
    return (apparmor.fitted(api, pod, gang.container.apparmor_profile) for pod in pods)
