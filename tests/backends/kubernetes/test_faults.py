"""Each way in which a real cluster fails a run: the reason, the culprit and the clean-up."""

import contextlib
import hashlib
import json
import random

import httpx
import psutil
import pytest

from tests.examples.running import EXAMPLES
from tests.rig.services import free_port
from tests.rig.waiting import wait_until

pytestmark = pytest.mark.cluster

FOREVER = "echo up; sleep 600"
FIRST_ATTEMPT_FOREVER = "echo up; [ $POLYAXON_ATTEMPT = 2 ] || sleep 600"
NO_RESTART = {"max_disruptions": 0}


def verdict(experiment):
    return experiment["status"], experiment["reason"], experiment["culprit"]


def pod_of(platform, pk, job):
    return platform.pods(pk)[job]["metadata"]["name"]


def test_running_out_of_memory_is_said_with_the_limit(kubernetes):
    replicas = {"n_workers": 1, "default_worker": {"resources": {"memory": {"limits": 64}}}}
    script = f"if [ $RANK = 1 ]; then echo eating; python -c 'bytearray(500 << 20).hex()'; else {FOREVER}; fi"
    experiment = kubernetes.run(script, workers=1, environment={"replicas": replicas})

    assert verdict(experiment) == ("failed", "oom_killed", "worker-0")
    node = experiment["jobs"][1]["node"]
    assert experiment["message"] == f"worker-0 ran out of memory (limit 64 MiB) on {node}"
    assert experiment["last_lines"][0] == "eating"
    assert kubernetes.leftovers(experiment["id"]) == []


def test_a_bad_image_shows_at_once_and_fails_at_the_start_timeout(kubernetes):
    pk = kubernetes.submit("true", build={"image": "localhost:1/no/such:image"}, termination={"start_timeout": 20})

    waiting = kubernetes.until(pk, lambda seen: seen["reason"] == "image_pull")
    assert waiting["status"] == "starting"
    assert "master-0 cannot pull the image localhost:1/no/such:image" in waiting["message"]

    experiment = kubernetes.end_of(pk)
    assert verdict(experiment) == ("failed", "image_pull", "master-0")
    assert "did not start within 20 s" in experiment["message"]
    warnings = [entry["message"] for entry in kubernetes.json("statuses", pk) if entry["reason"] == "warning"]
    assert any("Failed to pull image" in warning for warning in warnings)
    assert kubernetes.leftovers(pk) == []


def test_a_run_that_is_stuck_on_its_image_can_be_stopped(kubernetes):
    pk = kubernetes.submit("true", workers=1, build={"image": "localhost:1/no/such:image"})
    kubernetes.until(pk, lambda seen: seen["reason"] == "image_pull")

    assert kubernetes.json("stop", pk)["status"] == "stopped"
    assert kubernetes.leftovers(pk) == []


def test_a_missing_secret_is_named_and_the_run_starts_once_it_is_there(kubernetes):
    for name in ("never", "late"):
        kubernetes.client.put_entry("secret", name, location={"object": name}, all_projects=True)
    doomed = kubernetes.submit("true", environment={"secret_refs": ["never"]}, termination={"start_timeout": 15})
    rescued = kubernetes.submit("echo ${#PASSWORD}", environment={"secret_refs": ["late"]})
    waiting = kubernetes.until(rescued, lambda seen: seen["reason"] == "config_error")
    assert waiting["message"] == 'master-0 cannot start: secret "late" not found'

    kubernetes.kubectl("create", "secret", "generic", "late", "--from-literal", "PASSWORD=sesame")

    assert verdict(kubernetes.end_of(doomed)) == ("failed", "config_error", "master-0")
    assert kubernetes.leftovers(doomed) == []
    assert kubernetes.end_of(rescued)["status"] == "succeeded"
    assert kubernetes.logs(rescued, "master-0") == "6\n"


def test_a_missing_volume_is_named(own_platform):
    platform = own_platform("kubernetes", POLYAXON_OUTPUTS_CLAIM="nowhere")
    experiment = platform.run("true", termination={"start_timeout": 8})

    assert verdict(experiment) == ("failed", "config_error", "master-0")
    assert 'persistentvolumeclaim "nowhere" not found' in experiment["message"]
    assert platform.leftovers() == []


def test_an_evicted_pod_is_the_culprit_even_if_it_exits_with_0(kubernetes):
    pk = kubernetes.submit(f"trap 'echo bye; exit 0' TERM; {FOREVER} & wait", workers=1, termination=NO_RESTART)
    kubernetes.until_logged(pk, "up", 2)
    pod = pod_of(kubernetes, pk, "master-0")

    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    route = f"/api/v1/namespaces/{kubernetes.namespace}/pods/{pod}/eviction"
    kubernetes.kubectl("create", "--raw", route, "-f", "-", input=json.dumps(eviction))

    assert verdict(kubernetes.end_of(pk)) == ("failed", "evicted", "master-0")
    assert kubernetes.logs(pk, "master-0") == "up\nbye\n"
    assert kubernetes.leftovers(pk) == []


def test_a_pod_deleted_by_hand_restarts_the_gang_without_spending_max_restarts(kubernetes):
    pk = kubernetes.submit(FIRST_ATTEMPT_FOREVER, workers=1)
    kubernetes.until_logged(pk, "up", 2)

    kubernetes.kubectl("delete", "pod", pod_of(kubernetes, pk, "worker-0"), "--wait=false")

    experiment = kubernetes.end_of(pk)
    assert (experiment["status"], experiment["attempt"]) == ("succeeded", 2)
    assert [job["reason"] for job in experiment["jobs"][:2]] == ["peer_failed", "deleted"]
    assert kubernetes.leftovers(pk) == []


@pytest.mark.xdist_group("gpus")
def test_a_pod_that_the_scheduler_preempts_is_reported_so(kubernetes, cluster, namespace):
    two_gpus = {"resources": {"gpu": {"limits": 2}}}
    pk = kubernetes.submit(FOREVER, environment=two_gpus, termination=NO_RESTART)
    kubernetes.until_logged(pk, "up")
    cluster.kubectl("create", "priorityclass", namespace, "--value=1000")
    spec = {
        "priorityClassName": namespace,
        "nodeSelector": {"kubernetes.io/hostname": kubernetes.pods(pk)["master-0"]["spec"]["nodeName"]},
        "terminationGracePeriodSeconds": 0,
        "containers": [{"name": "c", "image": "python:3.11-slim", "resources": {"limits": {"nvidia.com/gpu": 2}}}],
    }
    urgent = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "urgent"}, "spec": spec}
    cluster.kubectl("create", "-n", namespace, "-f", "-", input=json.dumps(urgent))
    try:
        assert verdict(kubernetes.end_of(pk)) == ("failed", "preempted", "master-0")
    finally:
        cluster.kubectl("delete", "-n", namespace, "pod/urgent", f"priorityclass/{namespace}")


@pytest.mark.extended
def test_a_frozen_helper_is_named_for_as_long_as_it_holds_the_experiment_open(kubernetes):
    script = "echo up; until [ -e /outputs/enough ]; do sleep 0.1; done"
    pk = kubernetes.submit(script, termination={"grace_period": 600})
    kubernetes.until_logged(pk, "up")
    helper = [p for p in processes_of(kubernetes.pods(pk)["master-0"]) if "agent.helper" in " ".join(p.cmdline())]
    assert helper
    for process in helper:
        process.suspend()

    (kubernetes.outputs(pk) / "enough").touch()

    held = kubernetes.until(pk, lambda seen: "has not finished yet" in seen["message"])
    assert (held["status"], held["reason"]) == ("running", "saving_outputs")
    assert (
        f"saving its metrics; the container helper of the pod {pod_of(kubernetes, pk, 'master-0')}" in held["message"]
    )
    for process in helper:
        process.resume()
    assert kubernetes.end_of(pk)["status"] == "succeeded"
    assert kubernetes.leftovers(pk) == []


def test_the_api_servers_refusal_fails_the_experiment_in_its_words(kubernetes):
    experiment = kubernetes.run("true", environment={"service_account": "nobody"})

    assert verdict(experiment) == ("failed", "config_error", None)
    assert 'serviceaccount "nobody" not found' in experiment["message"]
    assert kubernetes.leftovers(experiment["id"]) == []


def test_orphans_are_removed_but_never_those_of_another_installation(own_platform):
    platform = own_platform("kubernetes")
    pk = platform.submit(FOREVER)
    platform.until_logged(pk, "up")
    ours = platform.pods(pk)["master-0"]["metadata"]["labels"]["polyaxon/installation"]
    platform.cli("server", "stop")
    for name, installation in (("ours", ours), ("theirs", "0ther")):
        labels = f"polyaxon/installation={installation},polyaxon/experiment=999,polyaxon/attempt=1"
        options = ["--image=busybox", "--image-pull-policy=Never", f"--labels={labels}"]
        platform.kubectl("run", name, *options, '--overrides={"spec": {"terminationGracePeriodSeconds": 0}}')

    platform.cli("server", "start")

    wait_until(lambda: platform.leftovers(999) == ["pod/theirs"], "our orphan to go")
    assert platform.get(pk)["status"] == "running"
    assert list(platform.pods(pk)) == ["master-0"]


@pytest.mark.extended
def test_code_that_is_too_large_for_a_secret_is_fetched_from_the_server(own_platform, cluster):
    data, port = random.Random(0).randbytes(2_000_000), free_port()
    platform = own_platform("kubernetes", POLYAXON_JOB_API_URL=f"http://{cluster.gateway}:{port}")
    platform.cli("server", "start", "--host", "0.0.0.0", "--port", port)
    experiment = platform.run("sha256sum data", files={"data": data})

    assert platform.logs(experiment["id"], "master-0") == f"{hashlib.sha256(data).hexdigest()}  data\n"


@pytest.mark.extended
def test_an_image_without_bash_python_or_root_runs_and_may_write_to_its_code_and_restored_outputs(unshared):
    script = "echo $0 $(id -u); echo more >> code; mkdir -p /outputs/a; cat code >> /outputs/a/log"
    first = unshared.run(script, build={"image": "unprivileged:test"}, files={"code": "mine, "})
    second = unshared.end_of(unshared.client.resume(first["id"])["id"])

    assert unshared.logs(second["id"], "master-0") == "sh 1000\n"
    assert unshared.saved(second["id"]) == {
        "a/log": "mine, more\nmine, more\nmore\n",
        "working-folder/code": "mine, more\nmore\n",
    }


@pytest.mark.extended
@pytest.mark.disruptive
def test_a_checkpointing_run_loses_its_node_and_finishes_on_the_other(own_platform, cluster, tmp_path):
    platform = own_platform("kubernetes", POLYAXON_NODE_LOSS_TIMEOUT="5")
    (override := tmp_path / "brisk.yaml").write_text("termination: {grace_period: 1}\nenvironment: {max_restarts: 0}")
    pk = platform.json("run", "-f", EXAMPLES / "checkpoints/polyaxonfile.yaml", "-f", override, "-P", "epochs=40")["id"]
    platform.until_logged(pk, "epoch 3:")
    pod = platform.pods(pk)["master-0"]
    [training] = [p for p in processes_of(pod) if p.name() == "python"]
    as_the_job = platform.client.url, training.environ()["POLYAXON_JOB_TOKEN"]
    assert status_of_code_request(*as_the_job, pk) == 200

    with lost(cluster, pod["spec"]["nodeName"]):
        training.suspend()  # the nodes share one disk, which a machine that is really gone would not write to
        silent = platform.until(pk, lambda seen: seen["reason"] == "node_lost")
        assert pod["spec"]["nodeName"] in silent["message"]
        platform.until(pk, lambda seen: seen["attempt"] == 2)
        assert pod["metadata"]["name"] not in platform.kubectl("get", "pods")
        assert status_of_code_request(*as_the_job, pk) == 401
        experiment = platform.end_of(pk)

    first, second = experiment["jobs"]
    assert experiment["status"] == "succeeded"
    assert first["reason"] == "node_lost"
    assert {first["node"], second["node"]} == {"node-1", "node-2"}
    resumed, *epochs = platform.cli("logs", pk, "--job", "master-0", "--attempt", 2).stdout.splitlines()
    saved = int(resumed.removeprefix("resuming after epoch "))
    assert saved >= 3
    assert len(epochs) == 40 - saved
    assert epochs[-1] == "epoch 40: y = 3.00x + 1.00"
    assert platform.leftovers() == []


@pytest.mark.disruptive
def test_a_cut_node_is_the_culprit_and_a_run_on_it_can_still_be_stopped(own_platform, cluster):
    platform = own_platform("kubernetes", shared_volume=False, POLYAXON_NODE_LOSS_TIMEOUT="5")
    on = [{"node_selector": {"kubernetes.io/hostname": node}} for node in ("node-1", "node-2")]
    environment = on[0] | {"replicas": {"n_workers": 1, "default_worker": on[1]}}
    options = {"workers": 1, "environment": environment, "termination": NO_RESTART | {"grace_period": 1}}
    failing, stopped = (platform.submit(FOREVER, **options) for _ in range(2))
    for pk in (failing, stopped):
        platform.until_logged(pk, "up", 2)

    with lost(cluster, "node-2"):
        assert platform.json("stop", stopped)["status"] == "stopped"
        experiment = platform.end_of(failing)
        assert platform.leftovers() == []

    assert verdict(experiment) == ("failed", "node_lost", "worker-0")
    assert experiment["message"] == "worker-0 was lost with its node node-2"


@contextlib.contextmanager
def lost(cluster, node):
    cluster.cut(node)
    try:
        yield
    finally:
        cluster.heal(node)
        wait_until(lambda: not cluster.kubectl("get", "node", node, "-o", "jsonpath={.spec.taints}"), "the node", 120)


def processes_of(pod):
    name = pod["metadata"]["name"]
    return [p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get("HOSTNAME") == name]


def status_of_code_request(url, token, pk):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.get(f"{url}/api/v1/experiments/{pk}/code/", headers=headers, trust_env=False).status_code
