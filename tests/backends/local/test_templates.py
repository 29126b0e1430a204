"""What a local process has of its pod: its identity, its run's DNS names, and its ConfigMaps."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from polyaxon.backends.command import SCRIPTS
from polyaxon.backends.local.names import LocalNames
from polyaxon.backends.local.ports import free_ports
from polyaxon.backends.local.templates import LocalTemplate
from polyaxon.formats.reader import read
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.problems import Source
from tests.backends.kubernetes.render.test_templates import role, tf_job
from tests.support.manifests import config_map, indexed_job, manifest, service, submit

FRONT = service("front", ports=[{"port": 80, "targetPort": 8000}])
MOUNTED = {"volumes": [{"name": "scripts", "configMap": {"name": "scripts"}}]}


def names_of(*documents):
    return LocalNames(make_plan(read([Source("job.yaml", manifest(*documents))]).spec))


def last_of(*documents):
    names = names_of(*documents)
    return LocalTemplate(names.plan.spec.roles[0].template, names.plan.replicas[-1], names)


@pytest.mark.parametrize(
    ("text", "local"),
    [
        ("--master_addr=demo-0.peers --port 1", "--master_addr=127.0.0.1 --port 1"),
        ("demo-0.peers.default:1234,demo-1.peers.default.svc.cluster.local:1", "127.0.0.1:1234,127.0.0.1:1"),
        ("tcp://demo-$i.peers:1234 /dev/tcp/demo-${i}.peers/1", "tcp://127.0.0.1:1234 /dev/tcp/127.0.0.1/1"),
        ("${JOB}-0.${DOMAIN} ${A:-demo-0.peers}", "127.0.0.1 ${A:-127.0.0.1}"),
        ("http://front/a front:80 front.default.svc:81", "http://127.0.0.1/a 127.0.0.1:8000 127.0.0.1:81"),
        ("--host front", "--host 127.0.0.1"),
    ],
)
def test_the_runs_names_become_the_loopback(text, local):
    assert names_of(FRONT, indexed_job()).rewritten(text, {"JOB": "demo", "DOMAIN": "peers"}) == local


@pytest.mark.parametrize(
    "text",
    [
        "python front.py --name front; unzip front",
        "self.peers, other-0.peers, demo-0.peers.example.org, front.elsewhere.svc",
        "/logs/demo-0.peers",
        "$JOB demo-0 peers",
    ],
)
def test_other_words_stay(text):
    assert names_of(FRONT, indexed_job()).rewritten(text, {"JOB": "demo"}) == text


def test_a_process_has_its_pods_host_name_labels_and_annotations(tmp_path):
    paths = {"INDEX": "metadata.annotations['batch.kubernetes.io/job-completion-index']", "IP": "status.podIP"}
    paths |= {"JOB": "metadata.labels['job-name']", "SPACE": "metadata.namespace", "NONE": "metadata.labels['no']"}
    env = [{"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}} for name, path in paths.items()]
    env += [{"name": "FIRST", "value": "$(JOB)-0.peers.$(SPACE)"}, {"name": "MASTER_ADDR", "value": "front"}]
    template = last_of(FRONT, indexed_job(command=["echo", "$(INDEX)", "--host", "front"], env=env))

    arguments, given, _ = template.prepare({}, tmp_path)

    assert arguments == ["echo", "1", "--host", "127.0.0.1"]
    assert [given[name] for name in ("HOSTNAME", "JOB", "SPACE", "NONE")] == ["demo-1", "demo", "default", ""]
    assert {given[name] for name in ("IP", "FIRST", "MASTER_ADDR")} == {"127.0.0.1"}
    assert template.skipped() == []


def test_a_config_maps_files_lie_in_the_jobs_folder_and_the_paths_follow(tmp_path):
    data = {"run.sh": "cat /etc/app/one.bin /other/scripts/a demo-0.peers", "RATE": "0.1"}
    items = [{"key": "blob", "path": "deep/blob"}]
    volumes = [{"name": "scripts", "configMap": {"name": "scripts", "defaultMode": 0o555}}, {"name": "spare"}]
    volumes.append({"name": "both", "projected": {"sources": [{"configMap": {"name": "scripts", "items": items}}]}})
    mounts = [{"name": "scripts", "mountPath": "/scripts/"}, {"name": "spare", "mountPath": "/spare"}]
    mounts.append({"name": "both", "mountPath": "/etc/app/one.bin", "subPath": "deep/blob"})
    sources = [{"prefix": "MY_", "configMapRef": {"name": "scripts"}}, {"secretRef": {"name": "hub"}}]
    container = {"command": ["/scripts/run.sh", "/scripts2"], "volumeMounts": mounts, "workingDir": "/scripts"}
    job = indexed_job(pod={"volumes": volumes}, envFrom=sources, **container)
    template = last_of(config_map("scripts", data, binaryData={"blob": "AAEC"}), job)

    (script, other), env, cwd = template.prepare({}, tmp_path)

    _, blob, *rest = Path(script).read_text().split()
    assert (Path(blob).read_bytes(), rest) == (b"\0\1\2", ["/other/scripts/a", "127.0.0.1"])
    assert (Path(script).parent, other, env["MY_RATE"]) == (Path(cwd), "/scripts2", "0.1")
    assert Path(script).is_relative_to(tmp_path)
    assert os.access(script, os.X_OK)
    assert template.skipped() == ["the volume spare", "the variables of hub"]


def test_python_finds_a_name_that_a_script_builds():
    script = """import os, socket, sys
os.environ["LATE"] = "tcp://demo-%d.peers:1" % 1
print(socket.gethostbyname("demo-0" + ".peers"), socket.gethostbyname("demo-1"), os.environ["EARLY"], sys.argv[1])
os.system("echo $LATE")"""
    env = names_of(indexed_job()).variables("demo-1") | {"PYTHONPATH": f"{SCRIPTS}/startup", "EARLY": "demo-0.peers"}

    printed = subprocess.check_output([sys.executable, "-uc", script, "--to=demo-0.peers:2"], env=env, text=True)

    assert printed == "127.0.0.1 127.0.0.1 127.0.0.1 --to=127.0.0.1:2\ntcp://127.0.0.1:1\n"


def test_only_a_gang_that_may_meet_on_fixed_ports_takes_turns():
    chosen = service(selector={"training.kubeflow.org/replica-type": "ps"})

    def given_ports(script):
        return json.loads(tf_job(Worker=role(script), PS=role("true")))

    assert names_of(indexed_job()).may_share_ports
    assert names_of(chosen, given_ports("curl http://peers:8000")).may_share_ports
    assert not names_of(chosen, given_ports("true")).may_share_ports
    assert not names_of(indexed_job(size=1)).may_share_ports
    assert not names_of(indexed_job(pod={"subdomain": None})).may_share_ports


@pytest.mark.slow
def test_two_runs_with_one_literal_port_do_not_join_each_other(local, tmp_path):
    [port], go = free_ports(1, ()), tmp_path / "go"
    script = f"""import os, socket, time
mine = os.environ["POLYAXON_RUN_OUTPUTS_PATH"]
if os.environ["HOSTNAME"] == "demo-0":
    with socket.create_server(("demo-0.peers", {port})) as server:
        print("met its own" if server.accept()[0].recv(999).decode() == mine else "met another")
        while not os.path.exists("{go}"):
            time.sleep(0.05)
else:
    while (line := socket.socket()).connect_ex(("demo-%d.peers" % 0, {port})):
        time.sleep(0.05)
    line.sendall(mine.encode())
"""
    mounts = [{"name": "scripts", "mountPath": "/scripts"}]
    job = indexed_job(pod=MOUNTED, command=["python", "/scripts/meet.py"], volumeMounts=mounts)
    first, second = (submit(local, service(), config_map("scripts", {"meet.py": script}), job) for _ in range(2))

    local.until_logged(first, "met")
    local.until(second, lambda seen: "turn at this machine's fixed ports" in seen["message"])
    go.touch()

    for pk in (first, second):
        assert local.end_of(pk)["status"] == "succeeded"
        assert local.logs(pk, "worker-0") == "met its own\n"
