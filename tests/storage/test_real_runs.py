"""The whole platform with POLYAXON_STORAGE_URL=s3://..."""

import json
import shutil
import signal

import httpx
import pytest

from tests.rig.waiting import wait_until
from tests.storage.relay import Relay

pytestmark = pytest.mark.services

TRAIN = """
    cd "$POLYAXON_RUN_OUTPUTS_PATH"
    if [ -e checkpoint ]; then echo "found $(cat checkpoint latest)"; rm checkpoint latest; echo ok >model; exit; fi
    echo training
    printf 3 >checkpoint; ln -s checkpoint latest; touch 'back\\slash'
    exit 1
"""


@pytest.fixture
def relay(s3):
    with Relay(s3.port) as relay:
        yield relay


@pytest.mark.extended
def test_a_job_gets_none_of_the_servers_own_credentials(own_platform, s3):
    platform = own_platform(POLYAXON_STORAGE_URL=s3.new_url(), **s3.env)

    pk = platform.run('echo "AWS variables: $(env | grep -c ^AWS_)"')["id"]  # from a client with no such variables

    assert platform.logs(pk, "master-0") == "AWS variables: 0\n"


def test_a_local_run_is_kept_in_the_bucket_from_its_code_to_its_deletion(own_platform, s3):
    url = s3.new_url()
    platform = own_platform(POLYAXON_STORAGE_URL=url, **s3.env)
    client = platform.client

    failed = platform.run("sh train.sh", files={"train.sh": TRAIN})
    pk, outputs = failed["id"], f"outputs/{failed['outputs_key']}"
    code, *stored = s3.keys(url)
    assert code.startswith("code/")
    assert stored == [f"logs/{pk}/1/begun", f"logs/{pk}/1/master-0.log", f"{outputs}/checkpoint", f"{outputs}/latest"]
    assert any("slash' was not saved" in entry["message"] for entry in client.statuses(pk))

    shutil.rmtree(platform.home.path / "working-copies")
    assert platform.logs(pk, "master-0") == "training\n"
    assert platform.saved(pk) == {"checkpoint": "3", "latest": "3"}

    resumed = platform.end_of(client.resume(pk)["id"])["id"]
    assert platform.logs(resumed, "master-0") == "found 33\n"
    assert platform.saved(resumed) == {"model": "ok\n"}

    client.delete(pk)
    client.delete(resumed)
    assert s3.keys(url) == [code]  # for an hour, in case it is submitted again


@pytest.mark.extended
def test_a_run_does_not_succeed_while_the_bucket_is_away(own_platform, s3, relay, tmp_path):
    url, go = s3.new_url(), tmp_path / "go"
    platform = own_platform(POLYAXON_STORAGE_URL=f"{url}?endpoint_url={relay.url}", **s3.env)
    pk = platform.submit(
        f"echo one; until [ -e {go} ]; do sleep 0.05; done; echo two | tee $POLYAXON_RUN_OUTPUTS_PATH/model"
    )
    wait_until(lambda: any(".growing/" in key for key in s3.keys(url)), "the first segment")

    relay.is_cut = True
    go.touch()

    assert platform.until(pk, lambda seen: "cannot be reached" in seen["message"])["status"] == "running"
    token = {"Authorization": f"Bearer {platform.home.token_file.read_text()}"}
    answer = httpx.get(f"{platform.client.url}/api/v1/experiments/{pk}/outputs/", headers=token, trust_env=False)
    assert answer.status_code == 503
    assert answer.json()["detail"].startswith(f"The storage bucket tests cannot be reached at {relay.url}")

    relay.is_cut = False

    assert platform.end_of(pk)["status"] == "succeeded"
    shutil.rmtree(platform.home.path / "working-copies")
    assert platform.logs(pk, "master-0") == "one\ntwo\n"
    assert platform.saved(pk) == {"model": "two\n"}


@pytest.mark.extended
@pytest.mark.cluster
def test_parts_that_share_no_folder_lose_no_line_when_the_monitor_moves(own_platform, s3):
    url = s3.new_url()
    platform = own_platform("kubernetes", production=True, workers=1, apart=True, POLYAXON_STORAGE_URL=url, **s3.env)
    count = 'n=0; until [ -e "$POLYAXON_RUN_OUTPUTS_PATH/go" ]; do n=$((n+1)); echo $n; sleep 0.02; done'
    pk = platform.submit(f"{count}; echo last was $n; exit 3")
    evicted = platform.submit("echo working; sleep 600", termination={"max_disruptions": 0})
    platform.until_logged(pk, "\n", count=10)

    platform.kill_part("monitor")
    shutil.rmtree(platform.home_of("monitor"))
    before = platform.logs(pk).count("\n")
    platform.start_part("monitor")
    platform.until_logged(pk, "\n", count=before + 10)
    (platform.outputs(pk) / "go").touch()
    failed = platform.end_of(pk)

    assert f"logs/{pk}/1/master-0.log" in s3.keys(url)
    *numbers, last = platform.logs(pk, "master-0").splitlines()
    assert numbers == [str(n + 1) for n in range(len(numbers))]
    assert last == f"last was {len(numbers)}"
    assert failed["jobs"][0]["last_lines"][-1] == last

    platform.until_logged(evicted, "working")
    pod = platform.pods(evicted)["master-0"]["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    route = f"/api/v1/namespaces/{platform.namespace}/pods/{pod}/eviction"
    platform.processes["worker-0"].send_signal(signal.SIGSTOP)  # so only the last sight can tell it what happened
    platform.kubectl("create", "--raw", route, "-f", "-", input=json.dumps(eviction))
    wait_until(lambda: not platform.pods(evicted), "the pod to go")
    platform.processes["worker-0"].send_signal(signal.SIGCONT)
    assert platform.end_of(evicted)["reason"] == "evicted"

    for experiment in (pk, evicted):
        platform.client.delete(experiment)
    wait_until(lambda: not s3.keys(url), "an empty bucket")
