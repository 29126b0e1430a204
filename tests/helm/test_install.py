"""Real installs of the image that docker/ builds, under the chart's own RBAC."""

import base64
import contextlib
import json
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from polyaxon.client import Client
from tests.examples.running import run_to_success
from tests.rig.ingress import Ingress
from tests.rig.waiting import wait_until
from tests.storage.relay import Relay

pytestmark = [pytest.mark.cluster, pytest.mark.disruptive, pytest.mark.timeout(1200), pytest.mark.extended]

NODE = "10.200.0.11"
COUNTER = """
    import itertools, os, pathlib, time
    import torch, torch.distributed
    from polyaxon import tracking

    torch.distributed.init_process_group("gloo")
    for step in itertools.count(1):
        votes = torch.tensor([1, os.path.exists("/tmp/finish")])
        torch.distributed.all_reduce(votes)
        print("step", step)
        tracking.log_metrics(step=step, ranks=int(votes[0]))
        if votes[1]:
            break
        time.sleep(0.2)
    torch.distributed.destroy_process_group()  # or Gloo's threads may abort the process as it exits
    pathlib.Path(tracking.get_outputs_path(), "rank-" + os.environ["RANK"]).write_text(str(step))
"""


@pytest.mark.frameworks
def test_an_upgrade_a_killed_monitor_a_reinstall_and_a_restore_lose_nothing(release):
    release.offer_volume(f"{release.name}-storage", "ReadWriteMany")
    release.offer_volume(f"{release.name}-postgresql", "ReadWriteOnce")
    values = {
        "service": {"type": "NodePort"},
        "settings": {"POLYAXON_ALLOWED_HOSTS": NODE},
        "storage": {"volume": {"accessMode": "ReadWriteMany"}},
    }
    notes = release.helm("install", values)
    url = address_of(release)
    release.sign_in(notes, url)
    assert "FAILED" not in release.follow(notes, "doctor")
    secrets, earlier_pods = secrets_of(release), names(release.own_pods("api"))

    image = {"image": "pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime"}
    pk = release.submit("python count.py", files={"count.py": COUNTER}, workers=1, build=image)
    logs_go_on(release, pk)
    for pod in release.pods(pk).values():
        assert not [volume for volume in pod["spec"]["volumes"] if volume["name"].startswith("kube-api-access")]

    kill_the_leader(release)
    logs_go_on(release, pk)
    with requests_to(f"{url}/api/v1/me/", release.json("token")["token"]) as statuses:
        release.helm("upgrade", values | {"podAnnotations": {"upgraded": "yes"}})
        wait_until(lambda: not earlier_pods & names(release.own_pods("api")), "the earlier API to leave", 120)
    assert set(statuses) == {200}
    assert secrets_of(release) == secrets
    logs_go_on(release, pk)

    release.kubectl(
        "exec", release.pods(pk)["master-0"]["metadata"]["name"], "-c", "main", "--", "touch", "/tmp/finish"
    )
    ended = release.json("wait", pk)
    assert (ended["status"], ended["attempt"]) == ("succeeded", 1)
    release.cli("outputs", pk, "--download", "results")
    last = int((release.folder / "results/rank-0").read_text())
    assert (release.folder / "results/rank-1").read_text() == str(last)
    for job in ("master-0", "worker-0"):
        lines = release.cli("logs", pk, "--job", job).stdout.splitlines()
        assert [line for line in lines if line.startswith("step")] == [f"step {n + 1}" for n in range(last)]
        points = release.json("metrics", pk, "--job", job)["ranks"]
        assert [(point["step"], point["value"]) for point in points] == [(n + 1, 2) for n in range(last)]
    assert release.leftovers() == []

    bearer = {"Authorization": f"Bearer {base64.b64decode(secrets['metrics-token']).decode()}"}
    assert httpx.get(f"{url}/metrics").status_code == 401
    assert 'polyaxon_experiments{status="succeeded"} 1' in httpx.get(f"{url}/metrics", headers=bearer).text
    records = release.admin("logs", "-l", "app.kubernetes.io/component=worker", "--tail=-1").splitlines()
    assert pk in {json.loads(record).get("experiment") for record in records}

    token, before = release.json("token")["token"], content_of(release.client, pk)
    release.follow_the_manual("pg_dump")
    release.uninstall()
    release.admin("delete", "secret", f"{release.name}-secrets")  # as if only the volumes had been saved
    release.helm("install", values)
    client = Client(address_of(release), token)
    assert content_of(client, pk) == before

    client.delete(pk)
    wait_until(lambda: not list(release.folder.glob("*-storage/logs/*")), "the logs to be deleted")
    release.follow_the_manual("--replicas=0", "pg_restore", "rollout restart")
    release.admin("rollout", "status", f"deploy/{release.name}-api")
    assert content_of(client, pk) == before


@pytest.mark.services
@pytest.mark.frameworks
def test_it_works_behind_an_ingress_on_given_services_and_with_no_cluster_wide_right(
    release, cluster, postgres, redis, s3, tmp_path_factory, monkeypatch
):
    with contextlib.ExitStack() as stack:

        def as_pods_see(service, url):
            relay = stack.enter_context(Relay(service.port, cluster.gateway))
            return url.replace(f"127.0.0.1:{service.port}", relay.url.removeprefix("http://"))

        ingress = stack.enter_context(Ingress(tmp_path_factory.mktemp("ingress"), cluster, "localhost", "*.apps.test"))
        monkeypatch.setenv("SSL_CERT_FILE", str(ingress.certificate))
        trusted = ssl.create_default_context(cafile=ingress.certificate)
        for name in (f"{release.name}-tls", f"{release.name}-apps-tls"):
            release.admin("create", "secret", "tls", name, f"--cert={ingress.certificate}", f"--key={ingress.key}")
        keys = s3.env | {"AWS_ENDPOINT_URL": as_pods_see(s3, s3.url)}
        release.admin("create", "secret", "generic", "s3", *(f"--from-literal={k}={v}" for k, v in keys.items()))
        redis.flush()
        bucket = s3.new_url()
        values = {
            **{part: {"replicas": 1} for part in ("api", "worker", "monitor")},
            "postgresql": {"url": as_pods_see(postgres, postgres.new_database())},
            "redis": {"url": as_pods_see(redis, redis.url)},
            "storage": {"s3": {"url": bucket, "credentialsSecret": "s3"}},
            "rbac": {"clusterRead": False, "readSecrets": False},
            "ingress": {"enabled": True, "host": "localhost", "appDomain": "apps.test"},
            "settings": {"POLYAXON_NOTEBOOK_IMAGE": "jupyter:test"},
        }
        notes = release.helm("install", values)
        wait_until(lambda: httpx.get("https://localhost/readyz", verify=False).is_success, "the ingress")

        link = release.sign_in(notes, "https://localhost", trusted)
        assert link[:2] == ("https", "localhost")
        check = ["python", "-m", "polyaxon.server", "check", "--deploy", "--fail-level", "WARNING"]
        assert "no issues" in release.admin("exec", f"deploy/{release.name}-api", "--", *check)
        assert "admitted by quota alone" in release.follow(notes, "doctor")

        assert run_to_success(release, "quickstart/polyaxonfile.yaml").last_report() == (99.5, 3000)
        assert {key.rpartition("/")[2] for key in s3.keys(bucket)} >= {"model.json", "worker-1.log"}

        notebook = release.json("notebook")
        host = httpx.URL(notebook["link"]).host
        assert notebook["link"].startswith(f"https://{notebook['id']}.apps.test/")
        headers = {"Host": host, "Authorization": f"Bearer {release.json('token')['token']}"}
        with httpx.Client(verify=trusted, headers=headers) as browser:
            assert browser.get("https://localhost/api/kernels", extensions={"sni_hostname": host}).json() == []


def address_of(release):
    port = release.admin("get", "service", f"{release.name}-api", "-o", "jsonpath={.spec.ports[0].nodePort}")
    return f"http://{NODE}:{port}"


def content_of(client, pk):
    log = [line for page in client.log_pages(pk) for line in page["results"]]
    outputs = {file["path"]: client.preview(pk, file["path"])["text"] for file in client.outputs(pk)}
    return list(client.statuses(pk)), log, client.metrics(pk), outputs


def names(pods):
    return {pod["metadata"]["name"] for pod in pods}


def secrets_of(release):
    return json.loads(release.admin("get", "secret", f"{release.name}-secrets", "-o", "json"))["data"]


def logs_go_on(release, pk):
    release.until_logged(pk, "step", count=release.logs(pk).count("step") + 10)


def kill_the_leader(release):
    """With SIGKILL, and its pod with it, so that only the standby can carry on."""
    [leader] = [name for name in names(release.own_pods("monitor")) if " leads" in release.admin("logs", name)]
    processes = psutil.process_iter(["environ", "cmdline"])
    ours = (process for process in processes if (process.info["environ"] or {}).get("HOSTNAME") == leader)
    [monitor] = [process for process in ours if process.info["cmdline"][-1:] == ["monitor"]]
    monitor.suspend()  # or the deletion would let it hand over in good order
    release.admin("delete", "pod", leader, "--wait=false")
    monitor.kill()


@contextlib.contextmanager
def requests_to(url, token):
    """Asks again and again, with no second try."""
    statuses, is_done = [], threading.Event()

    def ask():
        while not is_done.wait(0.2):
            statuses.append(httpx.get(url, headers={"Authorization": f"Bearer {token}"}, timeout=60).status_code)

    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ask)
        try:
            yield statuses
        finally:
            is_done.set()
        asking.result()
