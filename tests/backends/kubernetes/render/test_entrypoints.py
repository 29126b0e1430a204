"""What `wandb` gets in a container that runs its image's entrypoint."""

import pytest

from polyaxon.backends.base import Attempt, Gang, Outputs
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.kubernetes.render.manifests import Manifests
from tests.backends.test_nvidia import manifest, plan_of, values


def pod_of(text):
    plan, config = plan_of(text), ClusterConfig("abcd", "ml", "i", "h", job_api_url="http://api")
    return Manifests(Gang(Attempt(7, 1), plan, Outputs("key")), config).pod(plan.replicas[0])


@pytest.mark.parametrize(
    ("main", "mode", "path"),
    [
        ({}, ["offline"], []),
        ({"env": [{"name": "WANDB_PROJECT", "value": "p"}]}, ["offline"], []),
        ({"env": [{"name": "WANDB_MODE", "value": "online"}]}, ["online"], []),
        ({"env": [{"name": "WANDB_API_KEY", "valueFrom": {"secretKeyRef": {"name": "a", "key": "k"}}}]}, [], []),
        ({"envFrom": [{"secretRef": {"name": "a"}}]}, [], []),
        ({"volumeMounts": [{"name": "key", "mountPath": "/key"}]}, [], []),
        ({"args": ["--wandb-key=k"]}, [], []),
        ({"env": [{"name": "PYTHONPATH", "value": "/app"}]}, [], ["/polyaxon/agent/startup:/app"]),
        ({"env": [{"name": "PYTHONPATH", "value": ""}]}, [], ["/polyaxon/agent/startup"]),
        ({"command": ["a"]}, [], []),
    ],
)
def test_it_gets_the_hooks_on_its_own_path_or_else_is_offline_unless_it_may_have_an_account(main, mode, path):
    pod = pod_of(manifest(main, volumes=[{"name": "key", "secret": {"secretName": "key"}}]))

    assert (values(pod, "WANDB_MODE")["pytorch"], values(pod, "PYTHONPATH")["pytorch"]) == (mode, path)
