"""What the status of a template's pod means. The statuses have the shapes that kubelet gives them."""

from datetime import UTC, datetime, timedelta

import pytest

from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.observe.reports import report_on
from polyaxon.spec.resources import Resources
from polyaxon.storage.logs import files

START, LATER = "2030-01-01T00:00:00Z", "2030-01-01T00:00:10Z"
RUNNING, WAITING = {"running": {"startedAt": START}}, {"waiting": {"reason": "PodInitializing"}}
BAD_IMAGE = {"waiting": {"reason": "InvalidImageName", "message": "no such format"}}


def ended(code, **more):
    return {"terminated": {"exitCode": code, "startedAt": START, "finishedAt": LATER, **more}}


@pytest.fixture
def report(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "is_closed", lambda _: True)

    def on(main, *, init=None, proxy=None, status=None, spec=None, container=None, whole=False):
        """Of the init containers, `native` is a sidecar."""
        init, others = init or {}, {"proxy": proxy} if proxy else {}
        pod = {
            "metadata": {"labels": {naming.JOB: "worker-0", naming.CONTAINER: "train"}},
            "spec": {
                "containers": [{"name": "train", **(container or {})}],
                "initContainers": [{"name": "native", "restartPolicy": "Always"}, {"name": "fetch"}],
                **(spec or {}),
            },
            "status": {
                "startTime": START,
                "initContainerStatuses": [{"name": name, **found} for name, found in init.items()],
                "containerStatuses": [{"name": name, "state": s} for name, s in {"train": main, **others}.items()],
                **(status or {}),
            },
        }
        found = report_on(pod, Resources(), tmp_path / "log", datetime.now(UTC), timedelta(minutes=1))
        return found if whole else (found.status, found.reason, found.message)

    return on


def test_any_containers_impossible_image_fails_the_job_at_once(report):
    failure = ("failed", "image_pull", "worker-0 cannot use its image: no such format")

    assert report(WAITING, init={"fetch": {"state": BAD_IMAGE}}) == report(RUNNING, proxy=BAD_IMAGE) == failure


def test_a_sidecar_that_has_failed_is_shown_while_the_job_goes_on(report):
    message = "in worker-0, the container {} exited with code 5: boom".format
    crash = ended(5, message="starting\nboom\n")
    looping = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": crash}

    assert report(RUNNING, proxy=crash) == ("running", "config_error", message("proxy"))
    assert report(WAITING, init={"native": looping}) == ("starting", "config_error", message("native"))
    assert report(RUNNING, init={"native": looping | {"state": RUNNING}}, proxy=ended(0))[1] == "started"


def test_the_init_container_that_failed_is_blamed_and_not_the_sidecar_that_was_stopped_for_it(report):
    init = {"native": {"state": ended(143)}, "fetch": {"state": ended(137, reason="OOMKilled")}}

    assert report(WAITING, init=init, status={"phase": "Failed"})[2] == (
        "worker-0 could not start: its init container fetch ran out of memory"
    )


def test_an_init_containers_work_and_exit_code_are_reported(report):
    busy = report(WAITING, init={"native": {"state": RUNNING}, "fetch": {"state": RUNNING}})
    failed = report(WAITING, init={"fetch": {"state": ended(4)}}, status={"phase": "Failed"}, whole=True)

    assert busy == ("starting", "started", "worker-0 runs its init container fetch")
    assert (failed.reason, failed.exit_code) == ("config_error", 4)


def test_the_pods_own_deadline_is_named_whatever_the_exit_code(report):
    late = ("failed", "deadline_exceeded", "worker-0 was active for longer than 10 s (its pod's activeDeadlineSeconds)")
    spec = {"activeDeadlineSeconds": 10}

    assert report(ended(143), spec=spec) == report(ended(0), spec=spec) == late
    assert report(WAITING, spec=spec, status={"phase": "Failed", "reason": "DeadlineExceeded"}) == late
    assert report(ended(0), spec={"activeDeadlineSeconds": 11})[0] == "succeeded"


def test_a_command_that_exits_with_0_after_sigterm_has_not_succeeded(report):
    saved = ended(0, message="polyaxon: got SIGTERM\n")

    assert report(saved)[0] == "stopped"
    assert report(saved, container={"livenessProbe": {}}) == (
        "failed",
        "error",
        "worker-0 got SIGTERM and exited with code 0; its livenessProbe may have failed",
    )


def test_a_probe_that_can_kill_is_named_after_a_kill(report):
    container = {"livenessProbe": {}}

    assert report(ended(143), container=container)[2].endswith("by SIGTERM; its livenessProbe may have failed")
    assert report(ended(1), container=container)[2] == "worker-0 exited with code 1"


@pytest.mark.parametrize(("why", "reason"), [({"reason": "ReadinessGatesNotReady"}, "started"), ({}, "node_lost")])
def test_a_readiness_gate_is_no_lost_node(report, why, reason):
    conditions = [{"type": "Ready", "status": "False", **why}, {"type": "ContainersReady", "status": "True"}]

    assert report(RUNNING, status={"conditions": conditions})[1] == reason


def evicted(message, **more):
    return {"phase": "Failed", "reason": "Evicted", "message": message, **more}


@pytest.mark.parametrize(
    "main", [ended(0, message="polyaxon: got SIGTERM"), ended(137, reason="ContainerStatusUnknown")]
)
@pytest.mark.parametrize(
    ("words", "limit"),
    [
        (
            "Pod ephemeral local storage usage exceeds the total limit of containers 1.5Gi. ",
            "it used more than its ephemeral-storage limit of 1.5Gi",
        ),
        (
            'Container train exceeded its local ephemeral storage limit "10Mi". ',
            "it used more than its ephemeral-storage limit of 10Mi",
        ),
        (
            'Container proxy exceeded its local ephemeral storage limit "10Mi". ',
            "its container proxy used more than its ephemeral-storage limit of 10Mi",
        ),
        (
            'Usage of EmptyDir volume "shm" exceeds the limit "64Mi". ',
            "its volume shm at /dev/shm held more than its sizeLimit of 64Mi",
        ),
    ],
)
def test_an_eviction_for_a_limit_of_its_own_is_its_own_failure_whatever_the_exit_code(report, main, words, limit):
    mounts = {"volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}]}

    found = report(main, status=evicted(words), spec={"nodeName": "n1"}, container=mounts)

    assert found == ("failed", "disk_limit_exceeded", f"worker-0 was evicted from n1: {limit}")


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        ({}, "deleted"),
        (evicted("The node was low on memory", conditions=[{"type": "DisruptionTarget", "status": "True"}]), "evicted"),
        (evicted('Usage of EmptyDir volume "cache" exceeds the limit "64Mi". '), "disk_limit_exceeded"),
    ],
)
def test_a_pod_that_is_gone_is_reported_from_its_stored_status_which_lacks_its_containers(tmp_path, status, reason):
    metadata = {"labels": {naming.JOB: "worker-0"}, "deletionTimestamp": LATER}
    stored = {"metadata": metadata, "spec": {"nodeName": "n1"}, "status": status}

    found = report_on(stored, Resources(), tmp_path / "log", datetime.now(UTC), timedelta(minutes=1))

    assert (found.status, found.reason) == ("failed", reason)


def test_an_eviction_for_the_nodes_disk_stays_a_disruption(report):
    words = (
        "The node was low on resource: ephemeral-storage. Threshold quantity: 1Gi, available: 9Mi."
        " Container train was using 30Mi, request is 0, has larger consumption of ephemeral-storage. "
    )
    target = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}

    assert report(ended(137), status=evicted(words, conditions=[target]))[1] == "evicted"


def test_a_limit_that_the_file_did_not_ask_for_is_called_the_namespaces(report):
    limited = {"resources": {"limits": {"memory": "512Mi", "ephemeral-storage": "1Gi"}}}
    words = "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. "

    assert report(ended(137, reason="OOMKilled"), container=limited)[2] == (
        "worker-0 ran out of memory (limit 512Mi, the namespace's default)"
    )
    assert report(ended(137), status=evicted(words), container=limited)[2].endswith("1Gi (the namespace's default)")
