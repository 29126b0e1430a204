import json
import re
import shlex

import pytest


def write_job(platform, main, **pod):
    containers = [{"name": "pytorch", "image": "python:3.11-slim"} | main]
    roles = {"Master": {"restartPolicy": "Never", "template": {"spec": {"containers": containers} | pod}}}
    head = {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "wide"}}
    (file := platform.folder / "job.json").write_text(json.dumps(head | {"spec": {"pytorchReplicaSpecs": roles}}))
    return file


@pytest.mark.slow
def test_the_embedded_servers_owner_widens_a_project_before_its_first_submission(own_platform):
    platform = own_platform()
    project = platform.client.me()["default_project"]
    file = write_job(platform, {"command": ["true"]}, hostIPC=True, nodeName="a")

    platform.json("project", "update", project, "--allow", "host-ipc,host-pid", "--allow", "node-name")
    platform.json("project", "update", project, "--disallow", "host-ipc")
    typo = platform.cli("project", "update", project, "--allow", "hostnetwork")
    dry = platform.cli("run", "-f", file, "--dry-run", "--json")

    assert " host-pid,node-name " in platform.cli("project", "get", project).stdout
    assert typo.returncode == 2
    assert "did you mean host-network?" in typo.stderr
    assert dry.returncode == 0
    assert json.loads(dry.stdout)["kind"] == "List"
    assert re.findall(r"warning: .* refused: master: (\w+)", dry.stderr) == ["hostIPC"]


@pytest.mark.extended
@pytest.mark.cluster
def test_a_refused_job_runs_after_the_commands_that_its_refusal_gives(own_platform):
    platform = own_platform("kubernetes")
    platform.kubectl("create", "configmap", "greeting", "--from-literal=WORD=hello")
    main = {
        "command": ["sh", "-c", "echo $WORD; grep CapEff /proc/self/status"],
        "envFrom": [{"configMapRef": {"name": "greeting"}}],
        "securityContext": {"capabilities": {"drop": ["ALL"], "add": ["NET_RAW"]}},
    }
    file = write_job(platform, main)

    refused = platform.cli("run", "-f", file)

    assert refused.returncode == 2
    assert platform.json("project", "ls") == []
    assert platform.leftovers() == []
    commands = re.findall(r"`polyaxon ([^`]+)`", refused.stderr.partition("job.json")[2])
    assert [platform.cli(*shlex.split(command)).returncode for command in commands] == [0, 0]
    ended = platform.end_of(platform.json("run", "-f", file)["id"])
    assert ended["status"] == "succeeded", ended["message"]
    assert platform.logs(ended["id"], "master-0").split() == ["hello", "CapEff:", f"{1 << 13:016x}"]
