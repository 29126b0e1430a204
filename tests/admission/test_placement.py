from collections import Counter
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyaxon.admission.explanations import never_fits
from polyaxon.admission.placement import PREFERRED, REQUIRED, Demand, Node, place
from tests.admission.world import demands_for, nodes_with

NODE = Node("n1", Counter(), {"zone": "a", "cores": "8"}, [{"key": "team", "value": "ml", "effect": "NoSchedule"}])
TOLERANT = [{"operator": "Exists"}]


def on_empty(demands, nodes):
    return place(demands, nodes, {node.name: node.allocatable for node in nodes})


def requiring(*terms):
    rules = [[dict(zip(("key", "operator", "values"), rule, strict=False)) for rule in term] for term in terms]
    return {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": term} for term in rules]}}


@given(st.lists(st.integers(1, 8), min_size=1, max_size=3), st.lists(st.integers(1, 4), min_size=1, max_size=6))
def test_a_small_gang_is_placed_exactly_when_some_way_exists(sizes, gang):
    ways = product(range(len(sizes)), repeat=len(gang))
    exists = any(
        all(sum(n for n, at in zip(gang, way, strict=True) if at == node) <= size for node, size in enumerate(sizes))
        for way in ways
    )

    assert (on_empty(demands_for(*gang), nodes_with(*sizes)) is not None) == exists


@pytest.mark.parametrize(
    ("rules", "allowed"),
    [
        ({}, False),
        ({"tolerations": [{"key": "team", "value": "ml"}]}, True),
        ({"tolerations": [{"key": "team", "value": "web"}]}, False),
        ({"tolerations": [{"key": "team", "operator": "Exists", "effect": "NoExecute"}]}, False),
        ({"tolerations": TOLERANT, "node_selector": {"zone": "b"}}, False),
        ({"tolerations": TOLERANT, "node_affinity": requiring([("zone", "In", ["a"]), ("cores", "Gt", ["4"])])}, True),
        ({"tolerations": TOLERANT, "node_affinity": requiring([("zone", "In", ["a"]), ("cores", "Lt", ["4"])])}, False),
        (
            {"tolerations": TOLERANT, "node_affinity": requiring([("zone", "DoesNotExist")], [("x", "NotIn", ["y"])])},
            True,
        ),
        ({"tolerations": TOLERANT, "node_affinity": {REQUIRED: "nonsense"}}, True),
    ],
)
def test_selectors_affinity_and_taints_follow_kubernetes_rules(rules, allowed):
    assert Demand(["w"], Counter(), **rules).allows(NODE) == allowed


def test_the_users_preference_comes_before_tight_packing():
    wish = {
        "weight": 1,
        "preference": {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node-1"]}]},
    }

    [binding] = on_empty([Demand(["w"], Counter(gpu=1), node_affinity={PREFERRED: [wish]})], nodes_with(1, 8))

    assert binding.node.name == "node-1"


@pytest.mark.parametrize(
    ("demands", "sentence"),
    [
        (demands_for(1, 1, 2), None),
        (demands_for(3), "worker-0 needs 3 gpu, and the most that one node has for it is 2"),
        (demands_for(2, 2, 1), "it needs 5 gpu in all, and its nodes have 4"),
        ([Demand(["w"], Counter(), {"zone": "z"})], "no node matches the node selector (zone=z) of w"),
    ],
)
def test_what_can_never_fit_is_told_why(demands, sentence):
    assert never_fits(demands, nodes_with(2, 2)) == sentence


@pytest.mark.parametrize(
    ("selector", "which"), [({}, "node"), ({"pool": "a"}, "node that matches the node selector (pool=a) of w")]
)
def test_the_taints_in_the_way_are_named_with_what_rules_out_the_other_nodes(selector, which):
    nodes = [
        Node(pool, Counter(), {"pool": pool}, [{"key": key, "effect": "NoSchedule"} for key in ("gpu", "spot")])
        for pool in "ab"
    ]
    demand = Demand(["w"], Counter(), selector, tolerations=[{"key": "spot", "operator": "Exists"}])

    assert never_fits([demand], nodes) == f"every {which} has a taint that w does not tolerate: gpu"
