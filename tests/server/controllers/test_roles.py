"""Completion policies, and what an NNI task finds around it, on real processes and pods."""

import json
import re

import pytest

from tests.support import nni
from tests.support.claims import make_claim

FOR_EVER = "while :; do sleep 1; done"
NO_LIMITS = (0, 0, 0)


def by_index(*commands):
    cases = " ".join(f"*' {index}}}') {command};;" for index, command in enumerate(commands))
    return f'case "$POLYAXON_TASK_INFO" in {cases} esac'


def statuses(experiment):
    return {job["name"]: job["status"] for job in experiment["jobs"]}


def first_trial(platform, document):
    client = platform.client
    group = client.submit(client.me()["default_project"], json.dumps(document))
    platform.until(group["id"], lambda seen: seen["counts"])
    return platform.json("ls", "--group", group["id"])[0]["id"]


def test_enough_successes_end_the_run_and_stop_the_rest(platform):
    workers = {
        "count": 3,
        "cmd": by_index("true", "exit 1", FOR_EVER),
        "completion": {"min_failed": 2, "min_succeeded": 1},
    }

    ended = platform.run(FOR_EVER, roles={"param-server": {"image": "unprivileged:test"}, "worker": workers})

    assert ended["status"] == "succeeded"
    assert ended["message"].partition(",")[0] == "worker-0 succeeded"
    assert [statuses(ended)[name] for name in ("param-server-0", "worker-2")] == ["stopped", "stopped"]


def test_enough_failures_fail_the_run(local):
    roles = {"worker": {"count": 3, "completion": {"min_failed": 2}}}

    ended = local.run(by_index("exit 3", FOR_EVER, "exit 3"), roles=roles)

    assert ended["status"] == "failed"
    assert ended["message"].partition(";")[0] == "2 replicas of worker failed"
    assert statuses(ended) == {"worker-0": "failed", "worker-1": "stopped", "worker-2": "failed"}


def test_when_all_have_ended_and_no_policy_fired_the_run_succeeds(local):
    roles = [nni.task_role(command='[ "$FC_TASK_INDEX" = 0 ]', failed=-1, succeeded=2, size=NO_LIMITS)]

    ended = local.end_of(first_trial(local, nni.config(roles=roles, maxTrialNumber=1)))

    assert ended["status"] == "succeeded"
    assert statuses(ended) == {"worker-0": "succeeded", "worker-1": "failed"}


@pytest.mark.slow
def test_a_stop_reaches_a_trial_whose_results_are_live_and_its_last_words_are_kept(local):
    def report(kind, value):
        result = json.dumps({"type": kind, "sequence": 0, "value": str(value)})
        return f"cat <<'END'\nNNISDK_MEb'{result}'\nEND\n"

    saver = f"save() {{ sleep 2.5\n{report('FINAL', 2)}exit; }}; trap save TERM\n{report('PERIODICAL', 1)}{FOR_EVER}"
    trial = first_trial(local, nni.local_config(f"({saver}); echo not reached", maxTrialNumber=1))
    local.until(trial, lambda seen: seen["metrics"] == {"intermediate": 1})

    local.cli("stop", trial)

    ended = local.end_of(trial)
    assert (ended["status"], ended["metrics"]) == ("stopped", {"intermediate": 1, "default": 2})
    assert ended["jobs"][0]["exit_code"] == 143


@pytest.mark.extended
@pytest.mark.cluster
def test_tasks_get_each_others_addresses_and_the_storage_even_without_python(kubernetes, tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "greeting").write_text("GREETING=hello\n")
    make_claim(kubernetes.cluster, kubernetes.namespace, "tasks", tmp_path)
    kubernetes.json("catalogue", "add", "volume", "tasks", "--pvc=tasks", "--mount-path=/mnt/nni", "--all-projects")
    show = 'cat /mnt/nni/greeting "$NNI_SYS_DIR/parameter.cfg"; env; echo "OWN=$(hostname -i)"'
    roles = [
        nni.task_role(name="Param_Server", command=show, count=1, size=NO_LIMITS) | {"image": "unprivileged:test"},
        nni.task_role(command=show, size=NO_LIMITS) | {"image": "python:3.11-slim"},
    ]

    trial = first_trial(kubernetes, nni.config(storage="pvc", roles=roles, maxTrialNumber=1))

    ended = kubernetes.end_of(trial)
    logs = [kubernetes.logs(trial, job) for job in ("param-server-0", "worker-0", "worker-1")]
    server, first, second = seen = [dict(re.findall(r"(?m)^(\w+)=(.*)", log)) for log in logs]
    shared = {
        "GREETING": "hello",
        "FC_FRAMEWORK_NAMESPACE": kubernetes.namespace,
        "FC_FRAMEWORK_ATTEMPT_ID": "0",
        "FB_PARAM_SERVER_ADDRESSES": f"{server['OWN']}:4000",
        "FB_WORKER_IPS": f"{first['OWN']},{second['OWN']}",
        "FB_WORKER_PORT": "4001",
    }
    assert ended["status"] == "succeeded"
    assert [{name: variables.get(name) for name in shared} for variables in seen] == [shared] * 3
    assert [(v["FC_TASKROLE_NAME"], v["FC_TASK_INDEX"]) for v in seen] == [
        ("Param_Server", "0"),
        ("worker", "0"),
        ("worker", "1"),
    ]
    assert f'"parameters": {json.dumps(ended["params"])}' in logs[0]
    assert ["are not collected" in log for log in logs] == [True, False, False]


@pytest.mark.extended
@pytest.mark.cluster
@pytest.mark.parametrize(
    ("storage", "source"),
    [
        ("nfs", {"nfs": {"server": "nfs.invalid", "path": "/export"}}),
        ("azure", {"azureFile": {"secretName": "acmekey", "shareName": "runs"}}),
    ],
)
def test_the_commands_that_a_refusal_names_give_pods_that_the_api_server_accepts(kubernetes, tmp_path, storage, source):
    (tmp_path / "config.json").write_text(json.dumps(nni.config(storage=storage)))
    dry_run = ["run", "-f", tmp_path / "config.json", "--no-upload", "--dry-run"]
    for command in re.findall(r"`polyaxon (catalogue .*?)`", kubernetes.cli(*dry_run).stderr):
        kubernetes.json(*command.replace("NAME", f"nni-{storage}").split())

    objects = kubernetes.json(*dry_run)

    kubernetes.kubectl("create", "--dry-run=server", "-f", "-", input=json.dumps(objects))
    pod = objects["items"][-1]["spec"]
    assert {"name": "volume-0", **source} in pod["volumes"]
    assert {"name": "volume-0", "mountPath": "/tmp/mount"} in pod["containers"][0]["volumeMounts"]
    assert pod["containers"][0]["image"] == "msranni/nni:latest"
