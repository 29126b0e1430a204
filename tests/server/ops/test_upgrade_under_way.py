"""What release 0.1.0 has started, or has only accepted, goes on to its end under today's code."""

import io
import json
import shutil
import subprocess
import tarfile

import pytest

from polyaxon.client import Client
from tests.rig.waiting import wait_until
from tests.support.paths import ROOT
from tests.support.platform import polyaxonfile
from tests.support.stores import rows

pytestmark = pytest.mark.slow

RELEASE = "a43b99d"
PACKAGES = ("polyaxon", "polyaxon_client")
HOLD = 'echo holding; until [ -e "$POLYAXON_RUN_OUTPUTS_PATH/go" ]; do sleep 0.1; done'
LOG = "python -c 'from polyaxon import tracking; tracking.log_metrics(loss=%s)'"


class Installed:
    """The release's own code, from the history, in a folder that an upgrade fills with today's as pip would."""

    def __init__(self, folder):
        self.folder = folder
        archive = subprocess.run(["git", "archive", RELEASE, *PACKAGES], cwd=ROOT, capture_output=True)
        assert archive.returncode == 0, f"This test needs the repository's history: {archive.stderr}"
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as packages:
            packages.extractall(folder, filter="data")

    def start(self, platform):
        platform.env["PYTHONPATH"] = str(self.folder)
        assert platform.json("server", "start")["running"]

    def upgrade(self, platform, *statements):
        assert platform.cli("server", "stop").returncode == 0
        for statement in statements:
            rows(platform.home.database, statement)
        for package in PACKAGES:
            shutil.rmtree(self.folder / package)
            (self.folder / package).symlink_to(ROOT / package)
        assert platform.json("server", "start")["running"]


@pytest.fixture
def release(tmp_path):
    return Installed(tmp_path)


def pytorch_job(script, **spec):
    image = {"image": "busybox:latest", "imagePullPolicy": "Never"}
    container = {"name": "pytorch", "command": ["sh", "-c", script], **image}
    roles = {"Master": {"template": {"spec": {"containers": [container]}}}}
    spec = {"pytorchReplicaSpecs": roles, "runPolicy": {"cleanPodPolicy": "All"}, **spec}
    return json.dumps({"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "spec": spec})


def trials_of(platform, sweep):
    return sorted(platform.client.experiments(group=sweep), key=lambda trial: trial["id"])


@pytest.mark.parametrize(
    ("backend", "database"),
    [
        ("local", "sqlite"),
        pytest.param("kubernetes", "postgres", marks=[pytest.mark.cluster, pytest.mark.services]),
    ],
)
def test_a_gang_and_a_sweep_that_were_running_finish(own_platform, request, release, backend, database):
    url = request.getfixturevalue("postgres").new_database() if database == "postgres" else ""
    release.start(platform := own_platform(backend, POLYAXON_DATABASE_URL=url))
    gang = platform.submit(f"{HOLD}; {LOG % 0.25}; echo done $RANK", workers=1)
    search = {"matrix": {"x": {"values": [3, 1, 2]}}, "grid_search": {"metric": {"name": "loss"}}}
    sweep = platform.submit(f"[ {{{{ x }}}} != 3 ] || {{ {HOLD}; }}; {LOG % '{{ x }}'}", kind="group", hptuning=search)
    waiting = platform.submit("echo got {{ loss }}", params={"loss": f"{{{{ experiments.{gang}.outputs.loss }}}}"})
    fails_once = f'cd "$POLYAXON_RUN_OUTPUTS_PATH"; {HOLD}; [ -e failed ] || {{ touch failed; exit 1; }}'
    restarting = platform.client.submit(platform.client.me()["default_project"], pytorch_job(fails_once))["id"]
    [first] = wait_until(lambda: trials_of(platform, sweep), "the first trial")
    platform.until_logged(gang, "holding", 2)
    platform.until_logged(first["id"], "holding")
    platform.until_logged(restarting, "holding")
    assert "duration" not in platform.get(gang), "it is the release that has started them"

    release.upgrade(platform)
    for held in (gang, first["id"], restarting):
        (platform.outputs(held) / "go").touch()

    ended = platform.end_of(gang)
    assert (ended["status"], ended["attempt"], ended["metrics"]) == ("succeeded", 1, {"loss": 0.25}), ended["message"]
    assert sorted(platform.logs(gang).splitlines()) == [
        *("[master-0] done 0", "[master-0] holding", "[worker-0] done 1", "[worker-0] holding")
    ]
    ended = platform.end_of(sweep)
    assert (ended["status"], ended["counts"], ended["best"]["id"]) == ("succeeded", {"succeeded": 3}, first["id"])
    assert [trial["metrics"]["loss"] for trial in trials_of(platform, sweep)] == [3, 1, 2]
    assert platform.end_of(waiting)["status"] == "succeeded"
    assert platform.logs(waiting) == "[master-0] got 0.25\n"
    ended = platform.end_of(restarting)
    assert (ended["status"], [job["restart"] for job in ended["jobs"]]) == ("succeeded", [0, 1]), ended["message"]
    assert platform.leftovers() == []


def test_each_dialect_and_each_kinds_own_columns_are_carried_over(own_platform, release, tmp_path):
    release.start(platform := own_platform())
    client, go = platform.client, tmp_path / "go"
    project, hold = client.me()["default_project"], f"until [ -e {go} ]; do sleep 0.1; done"
    nni = {
        "searchSpace": {"x": {"_type": "choice", "_value": [1, 2]}},
        "trialCommand": f'{hold}; echo "$NNI_EXP_ID $NNI_TRIAL_SEQ_ID $POLYAXON_NNI_PARAMETERS"',
        "trialConcurrency": 1,
        "tuner": {"name": "GridSearch"},
        "trainingService": {"platform": "local"},
    }
    caliban = {"caliban": 1, "command": ["sh", "-c", 'echo "$@"', "sh"], "experiment_config": "c", "min_cpu": 10}
    search = client.submit(project, json.dumps(nni))["id"]
    client.update(search, max_trials=2)
    jobs = client.submit(project, json.dumps(caliban), files={"c": '{"b": [1, 2], "a": 3}'})["id"]
    manifest = client.submit(project, pytorch_job("echo $PET_NPROC_PER_NODE", nprocPerNode="3", suspend=True))
    private = client.submit(
        project, polyaxonfile('echo "$MODE"', environment={"env": {"MODE": "file"}}), env={"MODE": "ada's"}
    )
    client.create_user("grace")
    client.add_member(project, "grace")
    token = subprocess.run(
        [*platform.command[:-1], "polyaxon.server", "token", "grace", "--settings=polyaxon.server.settings"],
        env=platform.env,
        capture_output=True,
        text=True,
        check=True,
    ).stdout.strip()
    copied = Client(client.url, token).restart(platform.end_of(private["id"])["id"])["id"]
    expired, used = platform.submit("true"), platform.submit("", kind="notebook", run=None)
    client.stop(used)
    for pk in (jobs, copied, expired, used):
        platform.end_of(pk)
    wait_until(lambda: trials_of(platform, search), "the first trial")

    release.upgrade(
        platform,
        f"UPDATE experiments_experiment SET outputs_expired_at = '2026-01-02 03:04:05' WHERE id = {expired}",
        f"UPDATE experiments_experiment SET used_at = '2026-02-03 04:05:06' WHERE id = {used}",
        f"UPDATE experiments_experiment SET fingerprint = 'f', automatic = true WHERE id = {expired}",
    )
    go.touch()

    client = platform.client
    assert platform.end_of(search)["sweep"]["max_trials"] == 2
    logs = [platform.logs(trial["id"], "master-0") for trial in trials_of(platform, search)]
    assert logs == [f'{search} 0 {{"x": 1}}\n', f'{search} 1 {{"x": 2}}\n']
    again = platform.end_of(client.restart(jobs)["id"])
    assert [platform.logs(t["id"], "master-0") for t in trials_of(platform, again["id"])] == [
        "--b 1 --a 3\n",
        "--b 2 --a 3\n",
    ]
    assert again["total_resources"] == client.get(jobs)["total_resources"]
    client.unsuspend(manifest["id"])
    assert platform.end_of(manifest["id"])["status"] == "succeeded"
    assert platform.logs(manifest["id"], "master-0") == "3\n"
    reruns = [Client(client.url, token).restart(copied)["id"], client.restart(private["id"])["id"]]
    assert [platform.logs(platform.end_of(pk)["id"], "master-0") for pk in reruns] == ["file\n", "ada's\n"]
    assert client.get(expired)["outputs_expired_at"] == "2026-01-02T03:04:05Z"
    assert client.app(used)["used_at"] == "2026-02-03T04:05:06Z"
    assert rows(platform.home.database, "SELECT * FROM experiments_build") == [(expired, "f", 1)]
