import io
import json
from dataclasses import replace

from polyaxon.backends.base import Attempt, Code, Gang, Outputs, UpstreamRun
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.kubernetes.render import init
from polyaxon.backends.kubernetes.render.manifests import Manifests
from polyaxon.formats import reader
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.attachments import Attachments, Repository, Variables
from polyaxon.spec.placeholders import Placeholder, fill
from polyaxon.spec.problems import Source

CONFIG = ClusterConfig("test", "jobs", "default", "helper", job_api_url="http://api", git_image="git")
COPY = {"artifacts": {"files": ["7/outputs/model"]}}
PRIVATE = Attachments(
    repositories={"private": Repository(name="private", url="https://git.example.com/a", secret="login")},
    logins={"private": Variables(name="login", object="git-login")},
)


def gang_of(*entries, **container):
    run = {"kind": "job", "init": entries, "container": {"image": "trainer", **container}}
    spec = reader.read([Source("f.json", json.dumps({"kind": "component", "run": run}))]).spec
    plan = make_plan(spec.with_texts(lambda text: fill(text, {Placeholder.UUID: "abc"})))
    return Gang(Attempt(1, 1), plan, Outputs("key"), upstream=[UpstreamRun(7, Outputs("old"))], attachments=PRIVATE)


def pod_of(*entries, **container):
    gang = gang_of(*entries, **container)
    return Manifests(gang, CONFIG).pod(gang.plan.replicas[0])["spec"]


def test_a_login_reaches_only_the_container_that_clones_its_repository():
    entries = [{"connection": "private"}, {"git": {"url": "https://example.com/b"}}, {"file": {"content": "$(A)"}}]
    pod = pod_of(*entries, command=["train"])

    assert [one["image"] for one in pod["initContainers"]] == ["git", "git", "helper"]
    assert ["git-login" in json.dumps(one) for one in pod["initContainers"] + pod["containers"]] == [1, 0, 0, 0, 0]
    assert pod["initContainers"][2]["command"][-1] == "$$(A)"


def test_an_init_container_takes_no_device_and_no_more_than_the_command():
    resources = {"requests": {"cpu": "2"}, "limits": {"memory": "1Gi", "nvidia.com/gpu": "1"}}
    [container] = pod_of({"file": {"content": "x"}}, command=["train"], resources=resources)["initContainers"]

    assert container["resources"] == {"requests": {"cpu": "2"}, "limits": {"memory": "1Gi"}}
    assert container["env"] == [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]


def test_the_outputs_are_mounted_in_the_context_too():
    mounts = {one["mountPath"]: one["name"] for one in pod_of(command=["train"])["containers"][0]["volumeMounts"]}
    assert mounts["/plx-context/artifacts/abc/outputs"] == mounts["/outputs"]


def test_before_an_images_entrypoint_the_copies_come_after_the_helper():
    assert [one["name"] for one in pod_of(COPY)["initContainers"]] == ["polyaxon-helper", "polyaxon-init-copies"]


def test_an_init_container_that_would_miss_the_copies_is_refused():
    [refusal] = init.refusals(gang_of(COPY, {"container": {"image": "unpack"}}, command=["train"]))
    assert "the init container init-1 would run before init[0] has copied its files" in refusal


def test_a_file_that_names_its_uploads_starts_where_its_image_says():
    def folder_of(*command):
        gang = replace(gang_of(command=command), code=Code(size=1, open=io.BytesIO))
        return Manifests(gang, CONFIG).pod(gang.plan.replicas[0])["spec"]["containers"][0].get("workingDir")

    assert folder_of("./train", "{{ globals.run_artifacts_path }}/uploads/data.csv") is None
    assert folder_of("./train") == "/code"
