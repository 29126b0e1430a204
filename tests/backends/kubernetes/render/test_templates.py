"""Pod templates, and the run policy that comes with them."""

import json
import re

import pytest

from tests.rig.waiting import wait_until

on_cluster = pytest.mark.cluster
IMAGE = "python:3.11-slim"
FAILS_ONCE = 'm="$POLYAXON_RUN_OUTPUTS_PATH/tried"; [ -e "$m" ] || { touch "$m"; echo first; exit $0; }; echo second'


def role(script=None, *arguments, pod=None, restart="Never", **container):
    command = {"command": ["sh", "-c", script], "args": list(arguments)} if script else {}
    main = {"name": "tensorflow", "image": IMAGE, **command, **container}
    pod = pod or {}
    return {"restartPolicy": restart, "template": {"spec": pod | {"containers": [*pod.get("containers", []), main]}}}


def tf_job(policy=None, **roles):
    spec = {"runPolicy": {"cleanPodPolicy": "All"} | (policy or {}), "tfReplicaSpecs": roles}
    return json.dumps({"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "metadata": {"name": "demo"}, "spec": spec})


def submit(platform, policy=None, **roles):
    client = platform.client
    return client.submit(client.me()["default_project"], tf_job(policy, **roles))["id"]


@pytest.mark.extended
def test_variables_in_a_command_mean_what_they_mean_to_kubernetes(platform):
    env = [
        {"name": "A", "value": "1 2"},
        {"name": "B", "value": "$(A)/$(C)/$(POLYAXON_ATTEMPT)"},
        {"name": "C", "value": "3"},
    ]
    pk = submit(platform, Worker=role('printf "<%s>" "$0" "$@"', "$(B)", "$$(A)", "$(NONE)", "$A", "{{ a }}", env=env))

    assert platform.end_of(pk)["status"] == "succeeded"
    assert platform.logs(pk, "worker-0") == "<1 2/$(C)/1><$(A)><$(NONE)><$A><{{ a }}>\n"


def test_a_failed_replica_is_started_again_with_its_outputs_while_its_peer_runs_on(anywhere):
    pk = submit(anywhere, Chief=role(FAILS_ONCE, "3", restart="OnFailure"), PS=role("echo serving; sleep 600"))
    ended = anywhere.end_of(pk)

    assert (ended["status"], ended["attempt"]) == ("succeeded", 1)
    assert sorted((job["name"], job["restart"], job["status"]) for job in ended["jobs"]) == [
        ("chief-0", 0, "failed"),
        ("chief-0", 1, "succeeded"),
        ("ps-0", 0, "stopped"),
    ]
    assert anywhere.logs(pk, "chief-0") == "first\nsecond\n"
    assert anywhere.logs(pk, "ps-0") == "serving\n"
    assert ("running", "restarting") in anywhere.history(pk)
    assert anywhere.leftovers(pk) == []


def test_the_back_off_limit_ends_a_replica_that_keeps_failing(local):
    pk = submit(local, {"backoffLimit": 2}, Worker=role("echo no luck; exit 3", restart="OnFailure"))
    ended = local.end_of(pk)

    assert (ended["status"], ended["last_lines"]) == ("failed", ["no luck"])
    assert len(ended["jobs"]) == 2
    assert ended["message"].startswith("backoffLimit is reached: after 1 restart, worker-0 exited with code 3")
    header, row = (line.split() for line in local.cli("get", pk).stdout.split("\n\n")[1].splitlines())
    assert header[-1] == "RESTARTS"
    assert (row[0], row[-1]) == ("worker-0", "1")


@pytest.mark.slow
def test_a_suspended_job_waits_and_then_runs_until_its_deadline(local, tmp_path):
    file = tmp_path / "job.json"
    file.write_text(tf_job({"suspend": True, "activeDeadlineSeconds": 1}, Worker=role("sleep 600")))
    pk = int(re.search(r"`polyaxon unsuspend (\d+)` starts it", local.cli("run", "-f", file).stdout)[1])
    assert local.until(pk, lambda seen: seen["status"] == "suspended")["started_at"] is None
    local.cli("unsuspend", pk)

    assert local.end_of(pk)["message"] == "it was active for longer than 1 s (activeDeadlineSeconds)"


def test_the_local_backend_refuses_an_entrypoint_and_names_what_it_skips(local):
    with pytest.raises(Exception, match="worker: the container tensorflow has no `command`"):
        submit(local, Worker=role(args=["train"]))
    pod = {"volumes": [{"name": "cache", "emptyDir": {}}], "initContainers": [{"name": "fetch", "image": IMAGE}]}
    pod["activeDeadlineSeconds"] = 5
    ended = local.end_of(submit(local, {"cleanPodPolicy": "None"}, Worker=role("true", pod=pod)))

    assert ended["warnings"] == [
        "worker: the local backend skips the container fetch, the volume cache, the pod's activeDeadlineSeconds"
    ]
    wait_until(lambda: not local.leftovers(ended["id"]), "the removal of its folder")


@on_cluster
def test_a_template_keeps_its_volumes_its_other_containers_and_kubeflows_host_names(kubernetes):
    mounts = [{"name": "code", "mountPath": "/shared"}]
    other = {"image": IMAGE, "volumeMounts": mounts}
    pod = {
        "volumes": [{"name": "code", "emptyDir": {}}, {"name": "shm", "emptyDir": {"medium": "Memory"}}],
        "initContainers": [other | {"name": "fetch", "command": ["sh", "-c", "echo fetched >/shared/a"]}],
        "containers": [other | {"name": "helper", "command": ["sh", "-c", 'echo "$TF_CONFIG" >/shared/b; sleep 600']}],
    }
    script = "until [ -s /shared/b ] && getent hosts demo-ps-0 >/dev/null; do sleep 0.1; done; cat /shared/*; hostname"
    chief = role(script, pod=pod, volumeMounts=[*mounts, {"name": "shm", "mountPath": "/dev/shm"}])
    pk = submit(kubernetes, Chief=chief, PS=role("sleep 600"))

    assert kubernetes.end_of(pk)["status"] == "succeeded"
    fetched, config, host = kubernetes.logs(pk, "chief-0").splitlines()
    assert fetched == "fetched"
    assert json.loads(config)["task"] == {"type": "chief", "index": 0}
    assert host == "demo-chief-0"
    assert kubernetes.leftovers(pk) == []


@pytest.mark.extended
@on_cluster
def test_an_images_own_entrypoint_gets_its_peers_logs_metrics_and_outputs(unshared):
    script = (
        "import json, os, socket; from polyaxon import tracking; tracking.log_metrics(loss=0.5)\n"
        "socket.gethostbyname(json.loads(os.environ['TF_CONFIG'])['cluster']['ps'][0].partition(':')[0])\n"
        "print('hello', file=open(tracking.get_outputs_path() + '/note', 'w'))\n"
        "print(os.environ['MLFLOW_TRACKING_URI'].replace(os.environ['POLYAXON_JOB_TOKEN'], 'TOKEN'))"
    )
    chief = role(args=["python", "-c", script], env=[{"name": "PYTHONPATH", "value": "/polyaxon/library"}])
    pk = submit(unshared, Chief=chief, PS=role(pod={"terminationGracePeriodSeconds": 1}))
    ended = unshared.end_of(pk)

    assert (ended["status"], ended["metrics"]) == ("succeeded", {"loss": 0.5})
    assert unshared.logs(pk) == "[chief-0] http://chief-0:TOKEN@127.0.0.1:2219\n"
    assert unshared.saved(pk) == {"note": "hello\n"}
    assert unshared.leftovers(pk) == []


@on_cluster
def test_an_init_container_that_fails_is_quoted(kubernetes):
    pod = {"initContainers": [{"name": "fetch", "image": IMAGE, "command": ["sh", "-c", "echo no data; exit 4"]}]}
    ended = kubernetes.end_of(submit(kubernetes, Worker=role("true", pod=pod)))

    assert ended["message"] == "worker-0 could not start: its init container fetch exited with code 4: no data"


@pytest.mark.extended
@on_cluster
@pytest.mark.parametrize(("policy", "kept"), [("None", {"chief-0", "ps-0"}), ("Running", {"chief-0"})])
def test_the_clean_pod_policy_says_which_pods_stay_until_the_record_is_deleted(kubernetes, policy, kept):
    pk = submit(kubernetes, {"cleanPodPolicy": policy}, Chief=role("true"), PS=role("sleep 600"))
    assert kubernetes.end_of(pk)["status"] == "succeeded"

    wait_until(lambda: set(kubernetes.pods(pk)) == kept, "the pods that stay")
    assert kubernetes.cli("delete", pk).returncode == 0
    wait_until(lambda: not kubernetes.leftovers(pk), "the removal of the pods")


@pytest.mark.extended
@on_cluster
def test_a_sidecar_that_ignores_the_signal_does_not_outlive_the_job(kubernetes):
    proxy = {"name": "proxy", "image": IMAGE, "command": ["sleep", "600"]}
    pod = {"containers": [proxy], "terminationGracePeriodSeconds": 1}
    pk = submit(kubernetes, {"cleanPodPolicy": "None"}, Worker=role("true", pod=pod))

    assert kubernetes.end_of(pk)["status"] == "succeeded"
    wait_until(lambda: kubernetes.pods(pk)["worker-0"]["status"]["phase"] == "Failed", "the end of the sidecar")
    assert kubernetes.cli("delete", pk).returncode == 0


@pytest.mark.extended
@on_cluster
def test_the_ttl_removes_the_pods_and_not_the_record(kubernetes):
    pk = submit(kubernetes, {"cleanPodPolicy": "None", "ttlSecondsAfterFinished": 1}, Worker=role("echo done"))
    kubernetes.end_of(pk)
    wait_until(lambda: not kubernetes.leftovers(pk), "the removal of the pods")

    assert kubernetes.get(pk)["status"] == "succeeded"
    assert kubernetes.logs(pk) == "[worker-0] done\n"
