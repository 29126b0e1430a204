import re
from collections import Counter

import yaml

from polyaxon.admission.placement import Node
from polyaxon.admission.profile import Profile
from polyaxon.formats.reader import read
from polyaxon.spec.problems import Source
from tests.support.paths import ROOT
from tests.support.platform import polyaxonfile

DOCS = ROOT / "docs/concepts/admission.md"
DOCUMENTED = Profile.model_validate(
    yaml.load(re.findall(r"```yaml\n(.*?)```", DOCS.read_text(), re.S)[-1], yaml.BaseLoader)
)


def applied(profile, **environment):
    return profile.apply(read([Source("file", polyaxonfile("true", environment=environment))]).spec).roles[0].default


def test_defaults_fill_in_only_what_the_file_leaves_out():
    settings = applied(DOCUMENTED, resources={"cpu": {"limits": 2}}, tolerations=[{"operator": "Exists"}])

    assert settings.resources.as_json() == {"cpu": {"limits": 2}, "memory": {"requests": 1024}}
    assert (settings.node_selector, settings.tolerations) == ({"pool": "research"}, [{"operator": "Exists"}])


def test_an_administrator_maps_other_accelerators_and_spot_nodes():
    settings = applied(DOCUMENTED, resources={"gpu": {"limits": 1, "type": "mi300x"}}, preemptible=True)

    assert settings.accelerators["gpu"].resource == "amd.com/gpu"
    assert settings.node_selector == {"pool": "research", "gpu": "mi300x", "eks.amazonaws.com/capacityType": "SPOT"}


def test_a_pool_offers_the_nodes_that_are_not_there_yet():
    [pool] = DOCUMENTED.node_pools
    present = [Node("real", Counter({"nvidia.com/gpu": 8}), pool.labels)]

    nodes = present + pool.missing_nodes(present)

    assert (nodes[-1].allocatable["cpu"], nodes[-1].allocatable["memory"]) == (95_000, 1100 * 2**30)
    assert DOCUMENTED.describe_accelerators(nodes) == "32 gpu of type a100 (up to 8 a node)"


def test_a_trial_run_drops_the_default_accelerators_too():
    profile = Profile.model_validate({"defaults": {"resources": {"gpu": {"limits": 1}}}})
    spec = read([Source("file", polyaxonfile("true"))]).spec

    assert [bool(profile.apply(spec, accelerators=a).roles[0].default.resources) for a in (True, False)] == [
        True,
        False,
    ]


def test_another_type_label_replaces_gkes_names():
    profile = Profile.model_validate({"gpu": {"type_label": "model"}})

    assert applied(profile, resources={"gpu": {"limits": 1, "type": "a100"}}).node_selector == {"model": "a100"}
