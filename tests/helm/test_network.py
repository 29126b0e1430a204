"""Who can connect to whom, by the policies that the chart and the server render. Nothing is connected to."""

import ipaddress
from dataclasses import replace
from typing import NamedTuple

import pytest
import yaml

from tests.backends.kubernetes.render.test_manifests import CONFIG, rendered
from tests.helm.release import IMAGE, helm
from tests.support.platform import polyaxonfile

pytestmark = [pytest.mark.cluster, pytest.mark.extended]

EXPERIMENTS = "ml-experiments"
METADATA = ["169.254.169.254", "169.254.170.23", "168.63.129.16", "100.100.100.200", "fd00:ec2::254", "fd20:ce::254"]


class End(NamedTuple):
    """A pod, or with no namespace a machine outside the cluster."""

    address: str
    namespace: str | None = None
    labels: dict = {}


API = End("10.1.0.2", "platform", {"app.kubernetes.io/instance": "ml", "app.kubernetes.io/component": "api"})
DATABASE = End("10.1.0.3", "platform", API.labels | {"app.kubernetes.io/component": "postgresql"})


class Network:
    """Evaluates policies as the Kubernetes reference describes them."""

    def __init__(self, cluster, **values):
        result = helm(cluster, "template", "--namespace", "platform", "ml", values=IMAGE | {"networkPolicies": values})
        assert result.returncode == 0, result.stderr
        self.objects = list(filter(None, yaml.safe_load_all(result.stdout)))
        [settings] = [item["data"] for item in self.objects if item["metadata"]["name"] == "ml-settings"]
        is_on = settings["POLYAXON_NETWORK_POLICIES"] == "true"
        self.config = replace(CONFIG, namespace=EXPERIMENTS, network_policies=is_on)

    def start(self, experiment, project):
        manifests, pods = rendered(polyaxonfile("true", workers=1), (experiment, 1), None, self.config, project=project)
        self.objects += manifests.shared()
        labels = [pod["metadata"]["labels"] for pod in pods.values()]
        return [End(f"10.2.{experiment}.{n}", EXPERIMENTS, found) for n, found in enumerate(labels)]

    def allows(self, source, target, port):
        return self._lets(source, "egress", "to", target, port) and self._lets(target, "ingress", "from", source, port)

    def _lets(self, pod, direction, key, other, port):
        policies = [
            item["spec"]
            for item in self.objects
            if item["kind"] == "NetworkPolicy"
            and item["metadata"].get("namespace", "platform") == pod.namespace
            and direction.title() in item["spec"]["policyTypes"]
            and selects(item["spec"]["podSelector"], pod.labels)
        ]
        return not policies or any(
            (not rule.get("ports") or port in [found["port"] for found in rule["ports"]])
            and (not rule.get(key) or any(is_peer(peer, pod.namespace, other) for peer in rule[key]))
            for policy in policies
            for rule in policy.get(direction, [])
        )


def is_peer(peer, home, end):
    if block := peer.get("ipBlock"):
        whole, *holes = map(ipaddress.ip_network, [block["cidr"], *block.get("except", [])])
        address = ipaddress.ip_address(end.address)
        return address in whole and not any(address in hole for hole in holes)
    spaces = peer.get("namespaceSelector", {"matchLabels": {"kubernetes.io/metadata.name": home}})
    is_there = end.namespace and selects(spaces, {"kubernetes.io/metadata.name": end.namespace})
    return is_there and selects(peer.get("podSelector", {}), end.labels)


def selects(selector, labels):
    is_wanted = {"Exists": True, "DoesNotExist": False}
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        (term["key"] in labels) == is_wanted[term["operator"]] for term in selector.get("matchExpressions", [])
    )


def test_by_default_a_pod_reaches_its_project_the_api_and_the_world_but_no_other_project_and_no_metadata(cluster):
    network = Network(cluster)
    (master, worker), (sibling, _), (stranger, _) = network.start(1, 5), network.start(2, 5), network.start(3, 6)
    cache, registry = End("10.2.9.9", EXPERIMENTS, {"app": "cache"}), End("10.3.0.1", "registry")

    wanted = [(worker, 2222), (sibling, 29500), (cache, 6379), (API, 8000), (registry, 5000)]
    wanted += [(End("192.0.2.1"), 443), (End("2001:db8::1"), 443), (End("169.254.20.10"), 53)]
    assert [end for end, port in wanted if not network.allows(master, end, port)] == []
    unwanted = [(stranger, 2222), (DATABASE, 5432), *((End(address), 80) for address in METADATA)]
    assert [end for end, port in unwanted if network.allows(master, end, port)] == []
    assert [network.allows(end, master, 2222) for end in (stranger, registry, cache)] == [False, False, True]


def test_an_operators_own_rules_open_no_metadata_address_unless_they_name_it(cluster):
    rules = [
        {"ports": [{"port": 80}]},
        {"ports": [{"port": 443}], "to": [{"ipBlock": {"cidr": "0.0.0.0/0", "except": ["192.0.2.0/24"]}}]},
        {"to": [{"ipBlock": {"cidr": "169.254.170.23/32"}}]},
    ]
    network = Network(cluster, experimentsEgress=rules, experimentsFrom=[{"namespaceSelector": {}}])
    master, _ = network.start(1, 5)

    def reached(port):
        return [found for found in [*METADATA, "192.0.2.1", "198.51.100.1"] if network.allows(master, End(found), port)]

    assert reached(80) == ["169.254.170.23", "192.0.2.1", "198.51.100.1"]
    assert reached(443) == ["169.254.170.23", "198.51.100.1"]
    assert reached(22) == ["169.254.170.23"]
    assert network.allows(End("10.3.0.1", "monitoring"), master, 9090)


def test_without_policies_the_server_makes_none_and_may_make_none(cluster):
    network = Network(cluster, enabled=False)
    network.start(1, 5)

    assert "networkpolic" not in str(network.objects).lower()
