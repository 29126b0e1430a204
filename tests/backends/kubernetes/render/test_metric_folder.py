import json

import pytest

from polyaxon.backends.base import Attempt, Gang, Outputs
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.kubernetes.render.manifests import Manifests
from polyaxon.formats.reader import read
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.problems import Source
from tests.support.katib import collector, experiment, job

CONFIG = ClusterConfig("i", "ns", "default", "helper", job_api_url="http://api")
OWN_VOLUME = {
    "volumeMounts": [{"name": "own", "mountPath": "/tmp/"}],
    "pod": {"volumes": [{"name": "own", "emptyDir": {}}]},
}


@pytest.mark.parametrize("keys", [{}, OWN_VOLUME, {"securityContext": {"readOnlyRootFilesystem": True}}])
def test_the_command_and_the_helper_share_one_volume_at_the_files_folder(keys):
    trial = job(["train", "${trialParameters.x}"], **keys)
    document = experiment(trial, metricsCollectorSpec=collector("File", "/tmp/m.log"))
    plan = make_plan(read([Source("f", json.dumps(document))]).spec)

    pod = Manifests(Gang(Attempt(1, 1), plan, Outputs("key")), CONFIG).pod(plan.replicas[0])["spec"]

    main, helper = pod["containers"]
    [volume] = [mount["name"] for mount in main["volumeMounts"] if mount["mountPath"].rstrip("/") == "/tmp"]
    assert {"name": volume, "mountPath": "/polyaxon/metrics"} in helper["volumeMounts"]
    assert {"name": volume, "emptyDir": {}} in pod["volumes"]
    assert json.loads(helper["command"][-1].removeprefix("--metric-file="))["path"] == "/polyaxon/metrics/m.log"
