"""The pods of Jobs and JobSets."""

from dataclasses import replace

import pytest

from polyaxon.backends.base import Outputs
from polyaxon.backends.kubernetes.render.helper import Helper
from polyaxon.backends.kubernetes.render.queues import KUEUE_COUNT, KUEUE_GROUP
from polyaxon.spec.attachments import Volume
from polyaxon.spec.workload import KUEUE_LABEL
from tests.backends.kubernetes.render.test_objects import manifests_of
from tests.support.batches import indexed, jobset, replicated

QUEUED = {"labels": {KUEUE_LABEL: "team"}}


@pytest.mark.parametrize(
    ("document", "waits"),
    [
        (indexed(2, 2, metadata=QUEUED), True),
        (indexed(3, 2, metadata=QUEUED), False),
        (jobset(replicated("a"), replicated("b", after={"a": "Ready"}), metadata=QUEUED), False),
    ],
)
def test_a_pod_waits_for_the_whole_gang_only_if_all_of_it_is_to_come_at_once(document, waits):
    manifests = manifests_of(document)

    pod = manifests.pod(manifests.gang.plan.replicas[0])

    labels, annotations = pod["metadata"]["labels"], pod["metadata"]["annotations"]
    assert labels[KUEUE_LABEL] == "team"
    assert (KUEUE_GROUP in labels, KUEUE_COUNT in annotations) == (waits, waits)
    assert ("--size=2" in pod["spec"]["containers"][-1]["command"]) == waits


def test_on_a_shared_volume_the_helper_is_told_the_host_name_that_marks_its_logs():
    manifests = manifests_of(indexed(3, 2))
    gang = replace(manifests.gang, outputs=Outputs("key", Volume(name="shared", pvc="shared")))
    helper = Helper(gang, replace(manifests.config, job_api_url="http://server"))

    assert "--own-host=demo-1" in helper.command(gang.plan.replicas[1], "demo-1.gang", "demo-0.gang", as_sidecar=False)
