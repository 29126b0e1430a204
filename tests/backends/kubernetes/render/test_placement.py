"""Affinities and spread constraints of two runs of one file."""

import pytest

from polyaxon.backends.kubernetes.render.placement import PREFERRED, REQUIRED
from tests.backends.kubernetes.render.test_objects import first_pod, manifests_of
from tests.support.batches import job_spec, jobset, replicated

SET = "jobset.sigs.k8s.io/jobset-name"


def expression(key, operator, *values):
    return {"labelSelector": {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}}


@pytest.mark.parametrize(
    ("selects", "run"),
    [
        ({"labelSelector": {"matchLabels": {"job-name": "demo-a-0"}}}, "7"),
        (expression("batch.kubernetes.io/job-name", "In", "demo-b-0"), "7"),
        (expression(SET, "In", "demo"), "7"),
        ({"labelSelector": {}, "matchLabelKeys": [SET]}, "7"),
        (expression(SET, "NotIn", "demo"), None),
        ({"labelSelector": {"matchLabels": {"job-name": "another"}}}, None),
        ({"labelSelector": {"matchLabels": {"app": "cache"}}}, None),
    ],
)
def test_only_a_selector_of_the_jobs_own_pods_is_confined_to_the_run(selects, run):
    term = {"topologyKey": "kubernetes.io/hostname", **selects}
    written = {
        "affinity": {
            "podAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": term}]},
            "podAntiAffinity": {REQUIRED: [term]},
        },
        "topologySpreadConstraints": [{"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **term}],
    }

    pod = first_pod(manifests_of(jobset(replicated("a", job_spec(pod=written)), replicated("b"))))["spec"]

    terms = [
        pod["affinity"]["podAffinity"][PREFERRED][0]["podAffinityTerm"],
        *pod["affinity"]["podAntiAffinity"][REQUIRED],
        *pod["topologySpreadConstraints"],
    ]
    assert [term["labelSelector"].get("matchLabels", {}).get("polyaxon/experiment") for term in terms] == [run] * 3
