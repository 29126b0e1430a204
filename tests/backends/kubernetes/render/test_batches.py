"""The pods of Jobs and JobSets."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from polyaxon.agent.loggers.sharing import is_from_pod
from polyaxon.agent.startup.polyaxon_hooks import writers
from polyaxon.backends.base import Outputs
from polyaxon.backends.kubernetes.render.helper import Helper
from polyaxon.backends.kubernetes.render.manifests import Manifests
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


def test_no_pod_waits_at_the_barrier_for_one_whose_init_container_may_fail():
    manifests = manifests_of(indexed(2, 2, pod={"initContainers": [{"name": "fetch", "image": "busybox"}]}))

    assert "--size=2" not in manifests.pod(manifests.gang.plan.replicas[0])["spec"]["containers"][-1]["command"]


def test_on_a_shared_volume_a_csv_log_belongs_to_the_completions_pod_that_writes_it(tmp_path, monkeypatch):
    manifests = manifests_of(indexed(3, 2))
    gang = replace(manifests.gang, outputs=Outputs("key", Volume(name="shared", pvc="shared")))
    pod = Manifests(gang, manifests.config).pod(gang.plan.replicas[1])
    env = {variable["name"]: variable.get("value") for variable in pod["spec"]["containers"][0]["env"]}
    monkeypatch.setenv("POLYAXON_SIGNS_LOGS_AS", env["POLYAXON_SIGNS_LOGS_AS"])
    monkeypatch.setenv("POLYAXON_RUN_OUTPUTS_PATH", str(tmp_path))
    lightning = SimpleNamespace(_ExperimentWriter=type("Writer", (), {"__init__": lambda _, log_dir: log_dir.mkdir()}))
    writers.adapt_csv_logger(lightning)

    lightning._ExperimentWriter(log_dir=tmp_path / "version_2")

    log = str(tmp_path / "version_2" / "metrics.csv")
    assert [is_from_pod(log, f"worker-{n}", ["worker"], is_first=n == 0) for n in (0, 1)] == [False, True]
