"""The hooks in a container that runs its image's entrypoint."""

import pytest

from polyaxon.backends.base import Attempt, Gang, Outputs
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.kubernetes.render.manifests import Manifests
from tests.backends.test_nvidia import manifest, plan_of, values


def pod_of(text):
    plan, config = plan_of(text), ClusterConfig("abcd", "ml", "i", "h", job_api_url="http://api")
    return Manifests(Gang(Attempt(7, 1), plan, Outputs("key")), config).pod(plan.replicas[0])


@pytest.mark.parametrize(
    ("env", "path"),
    [
        ([], []),
        ([{"name": "PYTHONPATH", "value": "/app"}], ["/polyaxon/agent/startup:/app:/polyaxon/library"]),
        ([{"name": "PYTHONPATH", "value": ""}], ["/polyaxon/agent/startup:/polyaxon/library"]),
    ],
)
def test_they_join_only_a_path_that_the_pod_sets_and_an_account_in_the_image_stays_online(env, path):
    pod = pod_of(manifest({"env": env}))

    assert (values(pod, "PYTHONPATH")["pytorch"], values(pod, "WANDB_MODE")["pytorch"]) == (path, [])
