"""The pod and the network policy of a user's own web program."""

import json

import pytest

from polyaxon.backends.base import Attempt, Gang, Outputs
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.kubernetes.render.manifests import Manifests
from tests.backends.test_nvidia import plan_of

CONFIG = ClusterConfig("abcd", "ml", "i", "h", job_api_url="http://api", network_policies=True)


def objects_of(**container):
    run = {"kind": "service", "ports": [8501], "container": {"image": "i", "command": ["serve"], **container}}
    plan = plan_of(json.dumps({"version": 1.1, "kind": "component", "run": run}))
    rendered = Manifests(Gang(Attempt(7, 1), plan, Outputs("key")), CONFIG).without_secrets()
    return {item["kind"]: item for item in rendered}


def variables_of(**container):
    main = objects_of(**container)["Pod"]["spec"]["containers"][0]
    return {variable["name"]: variable.get("value") for variable in main["env"]}


def test_its_network_policy_admits_no_pod():
    rules = objects_of()["NetworkPolicy"]["spec"]

    assert (rules["policyTypes"], rules["ingress"]) == (["Ingress"], [])


def test_it_is_told_its_port_but_its_own_variables_stay():
    variables = variables_of(env=[{"name": "PORT", "value": "1"}])

    assert [variables[name] for name in ("POLYAXON_SERVICE_PORT", "STREAMLIT_SERVER_PORT", "PORT")] == [
        "8501",
        "8501",
        "1",
    ]


@pytest.mark.parametrize(
    ("container", "guard"), [({}, "loopback"), ({"livenessProbe": {"tcpSocket": {"port": 8501}}}, None)]
)
def test_it_is_kept_to_the_loopback_unless_kubelet_probes_it(container, guard):
    assert variables_of(**container).get("POLYAXON_PRIVATE_PORT") == guard
