"""Makes this installation's backends from its settings, and removes their orphans."""

import logging
import os
import secrets
from collections.abc import Callable
from functools import cache

from django.conf import settings

from polyaxon.backends import kubernetes, local
from polyaxon.backends.base import Attempt, Backend, KeepsLocalFiles, Unavailable
from polyaxon.backends.kubernetes.config import GIT_IMAGE, ClusterConfig
from polyaxon.backends.local.backend import LocalBackend
from polyaxon.backends.registry import capabilities
from polyaxon.server.experiments.gangs import hidden_values
from polyaxon.server.experiments.models import Experiment, Installation, storage

logger = logging.getLogger(__name__)


def backend_named(name: str) -> Backend:
    if not is_reachable(name):
        raise Unavailable(f"it runs on {name}, which the server reaches only with POLYAXON_BACKEND={name}")
    return FACTORIES[name]()


def is_reachable(backend: str) -> bool:
    """Says whether the server can use it: always if it is on this machine, or else if POLYAXON_BACKEND names it."""
    return backend == settings.BACKEND or capabilities(backend).same_machine


def backends_with_local_files() -> list[KeepsLocalFiles]:
    reachable = (backend_named(name) for name in FACTORIES if capabilities(name).same_machine)
    return [backend for backend in reachable if isinstance(backend, KeepsLocalFiles)]


def remove_orphans(backend: Backend, among: set[Attempt] | None = None) -> None:
    """Removes the attempts that exist on a backend and no experiment accounts for, as after a creation timed out."""
    found = among or backend.inventory()  # first: whatever it shows was stored in the database before it was made
    owners = Experiment.objects.filter(pk__in={attempt.experiment for attempt in found}, progress__on_backend=True)
    for orphan in found - {Attempt(*row) for row in owners.values_list("pk", "attempt")}:
        pk = orphan.experiment
        logger.info("Removing what is left of attempt %s of experiment %s", orphan.number, pk, extra={"experiment": pk})
        backend.remove(orphan)


def own_url() -> str | None:
    if not settings.OWN_ADDRESS:
        return None
    host, port = settings.OWN_ADDRESS
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@cache
def installation_name() -> str:
    return Installation.objects.get_or_create(pk=1, defaults={"name": secrets.token_hex(4)})[0].name


def cluster_config(installation: str) -> ClusterConfig:
    return ClusterConfig(
        installation=installation,
        namespace=settings.NAMESPACE,
        default_image=settings.DEFAULT_IMAGE,
        helper_image=settings.HELPER_IMAGE,
        git_image=settings.GIT_IMAGE or GIT_IMAGE,
        image_pull_policy=settings.IMAGE_PULL_POLICY,
        job_api_url=settings.JOB_API_URL,
        tunnel_to=settings.OWN_ADDRESS,
        node_loss_timeout=settings.NODE_LOSS_TIMEOUT,
        network_policies=settings.NETWORK_POLICIES,
    )


def _local() -> Backend:
    return LocalBackend(settings.HOME.path / "run" / installation_name(), storage(), settings.JOB_API_URL or own_url())


@cache
def _kubernetes() -> Backend:
    # Importing the Kubernetes client takes a second, which the local backend should not pay.
    from polyaxon.backends.kubernetes.backend import KubernetesBackend
    from polyaxon.backends.kubernetes.client.api import Api

    api = Api(settings.NAMESPACE, os.environ.get("KUBECONFIG"))
    return KubernetesBackend(api, cluster_config(installation_name()), storage(), hidden_values)


FACTORIES: dict[str, Callable[[], Backend]] = {
    local.CAPABILITIES.name: _local,
    kubernetes.CAPABILITIES.name: _kubernetes,
}
