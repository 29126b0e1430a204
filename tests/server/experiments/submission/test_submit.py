"""What the server makes of `polyaxon submit`'s document, on a cluster of one made-up node."""

import hashlib
import json
from collections import Counter

import pytest

from polyaxon.admission.accelerators import GKE_ACCELERATOR, GKE_PREEMPTIBLE
from polyaxon.admission.placement import Node
from polyaxon.admission.profile import Profile
from polyaxon.backends.base import ClusterSnapshot
from polyaxon.backends.kubernetes.backend import KubernetesBackend
from polyaxon.server.experiments import backends
from polyaxon.server.experiments.models import Experiment, storage
from polyaxon.server.projects.models import Project
from polyaxon.server.scheduler.reconciler import reconcile
from tests.builds.archives import packed
from tests.server.controllers.test_sweep import Group

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

SIZE = Counter({"cpu": 8000, "memory": 2**35, "pods": 10, "nvidia.com/gpu": 2})
SPOT_NODE = Node("spot", SIZE, {GKE_ACCELERATOR: "nvidia-tesla-t4", GKE_PREEMPTIBLE: "true"})


@pytest.fixture(autouse=True)
def on_kubernetes(settings, monkeypatch):
    settings.BACKEND, settings.REGISTRY, settings.JOB_API_URL = "kubernetes", "registry.test/ml", "http://server.test"
    monkeypatch.setattr(KubernetesBackend, "cluster_snapshot", lambda self, with_pods: ClusterSnapshot([SPOT_NODE]))
    backend = KubernetesBackend(None, backends.cluster_config("test"), storage())
    monkeypatch.setattr(backends, "_kubernetes", lambda: backend)


@pytest.fixture
def post(ada):
    def send(route="experiments", config=None, body=None, **flags):
        files = {"c.json": json.dumps(config)} if config else {}
        content = json.dumps({"caliban": 1, "command": ["train"], "experiment_config": config and "c.json", **flags})
        return ada.post(f"/api/v1/projects/ada/{route}/", {"content": content, "files": files, **(body or {})}, "json")

    return send


@pytest.fixture
def pod(post):
    return lambda **flags: post("dry-run", **flags).json()["items"][-1]


def requests(pod):
    return pod["spec"]["containers"][0]["resources"]["requests"]


def test_cpu_jobs_and_accelerated_jobs_have_their_own_default_requests(pod, settings):
    assert requests(pod()) == {"cpu": "500m", "memory": "512Mi"}
    assert requests(pod(gpu_spec="2xT4")) == {"cpu": "1", "memory": "2048Mi", "nvidia.com/gpu": "2"}

    settings.PROFILE = Profile.model_validate(
        {
            "defaults": {"resources": {"gpu": {"limits": 1}}, "node_selector": {"pool": "research"}},
            "submit": {"cpu_job": {"cpu": "31"}, "accelerated_job": {"memory": "7Gi"}},
        }
    )

    assert requests(pod()) == {"cpu": "31", "memory": "512Mi"}
    assert pod()["spec"]["nodeSelector"] == {"pool": "research"}
    assert requests(pod(gpu_spec="1xT4", min_cpu=250)) == {"cpu": "250m", "memory": "7168Mi", "nvidia.com/gpu": "1"}


def test_the_profile_can_give_it_limits_which_rise_to_the_request(pod, settings):
    assert "limits" not in pod()["spec"]["containers"][0]["resources"]

    settings.PROFILE = Profile.model_validate({"submit": {"cpu_job": {"limits": {"cpu": "1500m", "memory": "4Gi"}}}})

    assert pod()["spec"]["containers"][0]["resources"]["limits"] == {"cpu": "1500m", "memory": "4096Mi"}
    assert pod(min_cpu=2000)["spec"]["containers"][0]["resources"] == {
        "requests": {"cpu": "2", "memory": "512Mi"},
        "limits": {"cpu": "2", "memory": "4096Mi"},
    }


def test_spot_nodes_are_tolerated_but_not_required(pod):
    usual, steady = pod()["spec"], pod(nonpreemptible=True)["spec"]

    assert GKE_PREEMPTIBLE in [toleration["key"] for toleration in usual["tolerations"]]
    assert not usual.keys() & {"nodeSelector", "affinity"}
    assert GKE_PREEMPTIBLE not in [toleration["key"] for toleration in steady["tolerations"]]


@pytest.mark.parametrize(
    ("flags", "resource", "driver"),
    [
        ({"tpu_spec": "8xV3"}, "preemptible-v3", "1.14"),
        ({"tpu_spec": "8xv2", "nonpreemptible_tpu": True, "tpu_driver": "1.12"}, "v2", "1.12"),
        ({"tpu_spec": "32xV2", "tpu_driver": "2.3", "force": True}, "v2", "2.3"),
    ],
)
def test_a_tpu_has_calibans_names(pod, flags, resource, driver):
    found = pod(**flags)

    assert requests(found)[f"cloud-tpus.google.com/{resource}"] == flags["tpu_spec"].partition("x")[0]
    assert found["metadata"]["annotations"]["tf-version.cloud-tpus.google.com"] == driver


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        ({"gpu_spec": "1xV100"}, "On offer: 2 gpu of type t4 (up to 2 a node). --force"),
        ({"gpu_spec": "4xT4"}, "the most that one node has for it is 2"),
        ({"tpu_spec": "8xV2", "tpu_driver": "9"}, "there is no TPU driver 9"),
        ({"tpu_spec": "8xV2"}, "--nonpreemptible_tpu asks for"),
        ({"nonpreemptible": True}, "no node matches the node affinity"),
    ],
)
def test_what_no_node_could_run_is_refused_unless_it_is_forced(post, flags, why):
    config = {"a": [1, 2]}

    assert why in post("dry-run", config, {"check_fit": True}, **flags).json()["detail"]
    assert why in post(config=config, **flags).json()["detail"]
    assert Experiment.objects.count() == 0
    assert Project.objects.count() == 0

    group = post(config=config, force=True, **flags).json()
    reconcile(group["id"])

    assert group["warnings"][0].startswith("this waits until the nodes change")
    assert list(Experiment.objects.filter(parent=group["id"]).values_list("status", flat=True)) == ["created"] * 2


def test_a_groups_trials_are_made_at_once_and_show_the_configs_params(post, ada):
    group = post(config=[{"lr": [1e16, 0.5], "fast": False}, {"n": "x"}], gpu_spec="1xT4", xgroup="Paper").json()

    reconcile(group["id"])

    trials = Experiment.objects.filter(parent=group["id"]).order_by("pk")
    assert [trial.spec.command for trial in trials] == ["train --lr 1e+16", "train --lr 0.5", "train --n x"]
    assert [trial.params for trial in trials] == [{"lr": 1e16, "fast": False}, {"lr": 0.5, "fast": False}, {"n": "x"}]
    assert [(trial.tags, trial.given.files) for trial in trials] == [(["xgroup=paper"], {})] * 3
    assert (group["params"], group["notes"]) == ({}, [])
    assert "job number" not in ada.get(f"/api/v1/experiments/?group={group['id']}").content.decode()


def test_a_trial_that_is_refused_later_still_shows_its_own_params(post):
    group = post(config={"a": [1, 2]}, body={"priority": 5}).json()
    Project.objects.update(max_priority=1)

    reconcile(group["id"])

    trials = Experiment.objects.filter(parent=group["id"]).order_by("pk")
    assert [(trial.status, trial.params) for trial in trials] == [("failed", {"a": 1}), ("failed", {"a": 2})]


def test_every_job_runs_whatever_failed_before_it_and_a_resume_retries_the_failed(post, ada):
    pk = post(config={"x": list(range(7))}).json()["id"]
    ada.patch(f"/api/v1/experiments/{pk}/", {"concurrency": 1}, "json")
    group = Group(Experiment.objects.get(pk=pk), ada)
    first = group.live[0].pk

    for _ in range(6):
        assert group.end(status="failed")["status"] == "running"
    ended = group.end()

    assert (ended["status"], ended["counts"]) == ("failed", {"succeeded": 1, "failed": 6})
    assert ended["message"] == f"6 of 7 jobs failed (`polyaxon resume {pk}` retries); #{first} failed: KeyError"

    resumed = Group(Experiment.objects.get(pk=ada.post(f"{group.route}resume/").json()["id"]), ada)

    assert resumed.play(lambda params: 0, concurrency=1)["status"] == "succeeded"
    assert resumed.tried == list(range(6))


def test_the_requirements_are_installed_into_the_default_image(post, ada, settings):
    settings.DEFAULT_IMAGE = "ours:1"
    archive = packed({"requirements.txt": "numpy", "train.py": ""})
    digest = hashlib.sha256(archive).hexdigest()
    ada.put(f"/api/v1/code/{digest}/", archive, content_type="application/gzip")

    group = post(config={"a": [1, 2]}, body={"code": digest}, requirements="requirements.txt").json()

    build = Experiment.objects.get(pk=group["id"]).dependencies.get().upstream.spec.build
    assert (build.image, build.steps) == ("ours:1", ["pip install --no-cache-dir -r requirements.txt"])
