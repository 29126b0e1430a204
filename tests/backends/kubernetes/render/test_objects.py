"""A run's own DNS names, Services and ConfigMaps, in pods."""

import json

import pytest

from polyaxon.backends.base import Attempt, Gang, Outputs
from polyaxon.backends.kubernetes.allowlist.check import refusals
from polyaxon.backends.kubernetes.allowlist.rights import Rights
from polyaxon.backends.kubernetes.render.manifests import Manifests
from polyaxon.formats.reader import read
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.problems import Source
from tests.backends.kubernetes.quotas.test_accounting import under
from tests.backends.kubernetes.render.test_manifests import CONFIG
from tests.backends.kubernetes.test_pod_security import enforce
from tests.rig.waiting import wait_until
from tests.support.manifests import IMAGE, config_map, indexed_job, kubernetes_object, manifest, service, submit

on_cluster = pytest.mark.cluster
SCRIPTS = {
    "volumes": [{"name": "scripts", "configMap": {"name": "scripts"}}, {"name": "notes", "emptyDir": {}}],
}
MOUNTS = [{"name": "scripts", "mountPath": "/scripts"}, {"name": "notes", "mountPath": "/notes"}]
ADDRESS_OF = """
import socket, sys, time
while True:
    try:
        print(socket.gethostbyname(sys.argv[1]))
        break
    except OSError:
        time.sleep(0.1)
"""


def manifests_of(*documents, experiment=7):
    plan = make_plan(read([Source("job.yaml", manifest(*documents))]).spec)
    return Manifests(Gang(Attempt(experiment, 1), plan, Outputs("key")), CONFIG)


def first_pod(manifests):
    return manifests.pod(manifests.gang.plan.replicas[0])


def test_the_files_objects_get_names_of_the_attempts_own_and_select_only_its_pods():
    manifests = manifests_of(service(), config_map("scripts", {"a": "1"}), indexed_job(pod=SCRIPTS))
    own = {
        item["metadata"]["annotations"]["polyaxon/written-as"]: item
        for item in manifests.shared()
        if "annotations" in item["metadata"]
    }
    gang, pod = f"plx-{CONFIG.installation}-7-1", first_pod(manifests)

    assert [item["metadata"]["name"] for item in own.values()] == [f"{gang}-svc-0", f"{gang}-map-0"]
    assert own["peers"]["spec"]["selector"].items() > {"job-name": "demo", "polyaxon/experiment": "7"}.items()
    assert own["peers"]["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert {"name": "scripts", "configMap": {"name": f"{gang}-map-0"}} in pod["spec"]["volumes"]
    assert manifests.gang.plan.spec.roles[0].template.pod["volumes"][0]["configMap"] == {"name": "scripts"}


def test_the_allowlist_passes_the_files_config_map_and_neither_another_runs_nor_the_clusters():
    others = [f"plx-{CONFIG.installation}-8-1-map-0", "theirs"]
    job = indexed_job(command=["true"], envFrom=[{"configMapRef": {"name": name}} for name in ("own", *others)])

    of_another_run, not_granted = refusals(manifests_of(config_map("own", {"A": "1"}), job), Rights("demo"))

    assert f"{others[0]} is another experiment's own" in of_another_run
    assert "has not been granted the config map theirs" in not_granted


def test_a_job_with_no_dns_names_gets_no_resolver():
    spec = first_pod(manifests_of(indexed_job(pod={"subdomain": None})))["spec"]

    assert "initContainers" not in spec
    assert "securityContext" not in spec


def test_on_the_hosts_network_each_pods_resolver_has_its_own_address_and_sets_no_sysctl():
    job = indexed_job(pod={"hostNetwork": True})
    specs = [first_pod(manifests_of(job, experiment=number))["spec"] for number in (7, 8)]
    resolvers = [spec["initContainers"][0] for spec in specs]

    assert len({word for one in resolvers for word in one["command"] if word.startswith("--address=127.")}) == 2
    assert resolvers[0]["securityContext"]["runAsUser"] == 0
    assert "sysctls" not in specs[0].get("securityContext", {})


def test_the_resolver_and_the_files_objects_count_against_a_quota():
    accounting = under({"hard": {"limits.cpu": "1", "services": "9", "count/configmaps": "9", "secrets": "9"}})
    job = indexed_job(pod=SCRIPTS, command=["true"], resources={"limits": {"cpu": "300m"}})
    manifests = manifests_of(service(), service("more"), config_map("scripts", {"a": "1"}), job)
    plan = manifests.gang.plan

    charges = accounting.footprint(plan).charges

    assert sorted(charges.values()) == [1, 2, 3, 1000]
    assert accounting.in_use([accounting.fitting(plan).pod(manifests.pod(one)) for one in plan.replicas]) == {
        Attempt(7, 1): charges
    }


@on_cluster
def test_two_runs_of_one_file_find_only_their_own_pods_beside_a_real_service_of_that_name(kubernetes):
    decoy = {"hostname": "demo-5", "subdomain": "peers", "terminationGracePeriodSeconds": 0}
    decoy["containers"] = [{"name": "main", "image": IMAGE, "command": ["sleep", "600"]}]
    real = [
        service(selector={"real": "yes"}),
        kubernetes_object("Pod", "decoy", {"labels": {"real": "yes"}}, spec=decoy),
    ]
    real.append(service("unrelated", {"real": "yes"}))
    kubernetes.kubectl("create", "-f", "-", input=manifest(*real))
    names = ["demo-1.peers", "demo-1.peers.research.svc", "demo-1.peers.research.svc.cluster.local", "second"]
    names += [f"demo-1.peers.{kubernetes.namespace}", "unrelated"]
    script = f"""cat /notes/early; for name in {" ".join(names)}; do python /scripts/find.py $name; done
        getent hosts demo-5.peers || echo "no $GREETING"; sleep 600"""
    early = {"name": "early", "image": IMAGE, "volumeMounts": MOUNTS}
    early["command"] = ["sh", "-c", "python /scripts/find.py demo-1.peers >/notes/early"]
    job = indexed_job(
        pod=SCRIPTS | {"initContainers": [early], "terminationGracePeriodSeconds": 1},
        metadata={"namespace": "research"},
        command=["sh", "-c", script],
        volumeMounts=MOUNTS,
        envFrom=[{"configMapRef": {"name": "settings"}}],
    )
    second = service("second", {"batch.kubernetes.io/job-completion-index": "1"})
    maps = [config_map("scripts", {"find.py": ADDRESS_OF}), config_map("settings", {"GREETING": "stranger"})]

    runs = [submit(kubernetes, service(), second, *maps, job) for _ in range(2)]
    for pk in runs:
        kubernetes.until_logged(pk, "no stranger", 2)

    decoy_address = json.loads(kubernetes.kubectl("get", "pod", "decoy", "-o", "json"))["status"]["podIP"]
    for pk in runs:
        own = kubernetes.pods(pk)["worker-1"]["status"]["podIP"]
        assert kubernetes.logs(pk, "worker-0").splitlines() == [*[own] * 6, decoy_address, "no stranger"]
    kubernetes.kubectl("delete", "--wait=false", "-f", "-", input=manifest(*real))
    for pk in runs:
        assert kubernetes.cli("stop", pk).returncode == 0
    wait_until(lambda: not any(map(kubernetes.leftovers, runs)), "the removal of their objects")


@pytest.mark.extended
@on_cluster
def test_a_name_follows_a_restarted_replica_under_restricted_with_no_command_and_the_charts_rights(own_platform):
    platform = own_platform("kubernetes")
    enforce(platform.cluster, platform.namespace, "restricted")
    rights = {"list,watch,create,patch,delete": "pods", "get,create": "pods/log,pods/portforward"}
    rights |= {"list,create,delete": "services,configmaps", "create,delete": "secrets"}
    platform.limit_rights(rights | {"list,watch": "events,limitranges,resourcequotas"})
    script = """
import os, pathlib, socket, sys, time
if os.environ["JOB_COMPLETION_INDEX"] == "1":
    tried = pathlib.Path(os.environ["POLYAXON_RUN_OUTPUTS_PATH"], "tried")
    with socket.create_server(("", 8000)) as server:
        server.accept()[0].sendall(b"again" if tried.exists() else b"first")
        if tried.exists():
            server.accept()[0].sendall(b"through the Service")
            sys.exit()
    tried.touch()
    sys.exit(3)
for address in [("demo-1.peers", 8000)] * 2 + [("front", 80)]:
    while True:
        try:
            print(socket.create_connection(address, 1).recv(99).decode())
            break
        except OSError:
            time.sleep(0.2)
"""
    job = indexed_job(pod={"restartPolicy": "OnFailure"}, spec={"backoffLimit": 3}, args=["python", "-c", script])
    front = service(
        "front", {"batch.kubernetes.io/job-completion-index": "1"}, ports=[{"port": 80, "targetPort": 8000}]
    )

    ended = platform.end_of(pk := submit(platform, job, front))

    assert (ended["status"], ended["attempt"]) == ("succeeded", 1)
    assert platform.logs(pk, "worker-0") == "first\nagain\nthrough the Service\n"


@pytest.mark.extended
@on_cluster
def test_names_resolve_on_the_hosts_network(own_platform):
    platform = own_platform("kubernetes")
    platform.cli("project", "update", platform.client.me()["default_project"], "--allow", "host-network")
    pod = {"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"}
    script = "until nslookup -type=a demo-0.peers.default.svc.cluster.local >/tmp/found; do sleep 1; done"
    command = ["sh", "-c", f'{script}; grep -c "^Address: $HOST_IP$" /tmp/found']
    env = [{"name": "HOST_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}}]

    job = indexed_job(1, pod, image="busybox:latest", imagePullPolicy="IfNotPresent", command=command, env=env)

    assert platform.end_of(pk := submit(platform, job), 60)["status"] == "succeeded"
    assert platform.logs(pk, "worker-0") == "1\n"


@pytest.mark.extended
@pytest.mark.frameworks
def test_two_runs_of_torchrun_each_meet_at_a_name_that_their_script_builds(platform, framework_path, tmp_path):
    train = """import os, torch, torch.distributed as dist
dist.init_process_group("gloo")
dist.all_reduce(total := torch.tensor([int(os.environ["SHARE"])]))
print("total", total.item())
dist.barrier()
dist.destroy_process_group()
"""
    start = """first=demo-0; domain=peers
torchrun --nnodes=2 --node_rank=$JOB_COMPLETION_INDEX --master_addr=$first.$domain --master_port=23457 /scripts/train.py
"""
    image = "pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime"
    job = indexed_job(pod=SCRIPTS, image=image, command=["sh", "/scripts/start.sh"], volumeMounts=MOUNTS)
    file = tmp_path / "job.yaml"
    file.write_text(manifest(service(), config_map("scripts", {"train.py": train, "start.sh": start}), job))
    path = {"PATH": framework_path("pytorch")}

    runs = {share: platform.json("run", "-f", file, "--env", f"SHARE={share}", env=path)["id"] for share in (1, 100)}

    for share, pk in runs.items():
        assert platform.end_of(pk)["status"] == "succeeded", platform.logs(pk)
        assert platform.logs(pk).count(f"total {2 * share}\n") == 2
