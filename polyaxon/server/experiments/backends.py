"""This installation's backends."""

import os
import secrets
from functools import cache

from django.conf import settings

from polyaxon.backends.base import Backend, Unavailable
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.local.backend import LocalBackend
from polyaxon.server.core.prepared import with_key
from polyaxon.server.experiments.gangs import hidden_values
from polyaxon.server.experiments.models import Installation, storage


def backend_named(name: str) -> Backend:
    """Local jobs can always be seen to their end; a kubeconfig is read only when POLYAXON_BACKEND says so."""
    if name == "local":
        return local_backend()
    if name != settings.BACKEND:
        raise Unavailable(f"it runs on {name}, which the server reaches only with POLYAXON_BACKEND={name}")
    return _kubernetes()


def local_backend() -> LocalBackend:
    return LocalBackend(settings.HOME.path / "run" / installation_name(), storage(), settings.JOB_API_URL or own_url())


def own_url() -> str | None:
    if not settings.OWN_ADDRESS:
        return None
    host, port = settings.OWN_ADDRESS
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def installation_name() -> str:
    if not (installation := with_key(1, model=Installation).first()):
        installation, _ = Installation.objects.get_or_create(pk=1, defaults={"name": secrets.token_hex(4)})
    return str(installation.name)


def cluster_config(installation: str) -> ClusterConfig:
    return ClusterConfig(
        installation=installation,
        namespace=settings.NAMESPACE,
        default_image=settings.DEFAULT_IMAGE,
        helper_image=settings.HELPER_IMAGE,
        image_pull_policy=settings.IMAGE_PULL_POLICY,
        job_api_url=settings.JOB_API_URL,
        tunnel_to=settings.OWN_ADDRESS,
        node_loss_timeout=settings.NODE_LOSS_TIMEOUT,
        network_policies=settings.NETWORK_POLICIES,
    )


@cache
def _kubernetes() -> Backend:
    # Importing the Kubernetes client takes a second, which the local backend should not pay.
    from polyaxon.backends.kubernetes.backend import KubernetesBackend
    from polyaxon.backends.kubernetes.client.api import Api

    api = Api(settings.NAMESPACE, os.environ.get("KUBECONFIG"))
    return KubernetesBackend(api, cluster_config(installation_name()), storage(), hidden_values)
