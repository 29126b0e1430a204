"""Buildah in a pod, and a real registry that wants a password."""

import json
import re

import pytest

from polyaxon.backends.kubernetes.apparmor import ANNOTATION
from polyaxon.backends.kubernetes.client.api import Api
from polyaxon.server.ops.doctor.builds import examine
from tests.examples.running import run_to_success
from tests.rig.registry import Registry
from tests.rig.services import RIG_HOME
from tests.rig.waiting import wait_until

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("registry")]


@pytest.fixture(scope="module")
def registry(cluster, tmp_path_factory):
    registry = Registry(tmp_path_factory.mktemp("registry"), cluster.gateway)
    try:
        registry.start()
        yield registry
    finally:
        registry.stop()


@pytest.fixture(scope="module")
def base(registry):
    return registry.push_layer("busybox")


@pytest.fixture
def installation(own_platform, registry):
    """Makes one whose Secret `keys` opens the registry, and is granted as that kind of catalogue entry."""

    def make(keys_as="registry", **settings):
        usual = {"POLYAXON_REGISTRY": f"{registry.url}/ml", "POLYAXON_BUILDER_IMAGE": "buildah:test"}
        platform = own_platform("kubernetes", **usual | settings)
        content = f"--from-literal=.dockerconfigjson={registry.credentials}"
        platform.kubectl("create", "secret", "generic", "keys", "--type=kubernetes.io/dockerconfigjson", content)
        location = {"secret" if keys_as == "registry" else "object": "keys"}
        platform.client.put_entry(keys_as, "keys", location=location, all_projects=True)
        return platform

    return make


def builds(platform):
    found = [experiment for experiment in platform.client.experiments() if experiment["kind"] == "build"]
    return sorted(found, key=lambda build: build["id"])


def output_of(platform, cmd, **options):
    run = platform.run(cmd, **options)
    assert run["status"] == "succeeded", run["message"] + "".join(platform.logs(b["id"]) for b in builds(platform))
    return platform.logs(run["id"], "master-0")


def test_only_a_change_to_what_the_steps_read_builds_again(installation, registry, base):
    platform = installation()
    steps = ["cp requirements.txt /installed", "ls >/seen"]
    build = {"image": base, "build_steps": steps, "build_inputs": ["requirements.txt"]}

    def output(requirements, code):
        files = {"requirements.txt": f"{requirements}\n", "train.sh": f"echo {code} with $(cat /installed /seen)"}
        return output_of(platform, "sh train.sh", build=build, files=files)

    assert output("numpy", "first") == "first with numpy requirements.txt\n"
    assert output("numpy", "second") == "second with numpy requirements.txt\n"
    [first] = builds(platform)
    assert re.fullmatch(rf"{registry.address}/ml/\S+@sha256:\w{{64}}", first["image"])
    assert registry.has(first["image"])
    assert {experiment["image"] for experiment in platform.client.experiments()} == {first["image"]}
    assert ("building", "waiting_for_build") in platform.history(first["id"] + 1)
    assert "Files given to the builder: requirements.txt\n" in platform.logs(first["id"])
    assert "STEP 1/" in platform.logs(first["id"])

    assert output("scipy", "second") == "second with scipy requirements.txt\n"
    assert len({build["image"] for build in builds(platform)}) == 2


@pytest.mark.extended
@pytest.mark.parametrize(("level", "profile"), [("privileged", {"type": "Unconfined"}), ("baseline", None)])
def test_the_builder_alone_is_unconfined_where_the_namespace_allows_it(installation, base, level, profile):
    platform = installation(shared_volume=False)  # so that the pod has a helper
    platform.cluster.kubectl("label", "namespace", platform.namespace, f"pod-security.kubernetes.io/enforce={level}")
    pk = platform.submit("cat /built", build={"image": base, "build_steps": ["sleep 3; echo yes >/built"]})

    [build] = builds(platform)
    pod = wait_until(lambda: platform.pods(build["id"]).get("master-0"), "the builder")

    assert [one.get("securityContext", {}).get("appArmorProfile") for one in pod["spec"]["containers"]] == [
        profile,
        None,
    ]
    assert pod["metadata"].get("annotations", {}).get(ANNOTATION) == (profile and "unconfined")
    assert platform.end_of(pk)["status"] == "succeeded", platform.logs(build["id"])
    assert platform.logs(pk, "master-0") == "yes\n"


@pytest.mark.extended
@pytest.mark.parametrize(
    ("level", "changed", "outcome", "words"),
    [
        ("privileged", {}, "ok", "with the AppArmor profile unconfined"),
        ("baseline", {}, "note", "but not with the AppArmor profile unconfined"),
        ("baseline", {"BUILDER_APPARMOR": "localhost/mounts"}, "ok", "with the AppArmor profile localhost/mounts"),
        ("baseline", {"PRIVILEGED_BUILDS": True}, "failed", "forbids privileged pods"),
        ("restricted", {}, "failed", "a builder runs as root"),
        ("restricted", {"REGISTRY": None}, "note", "a builder runs as root"),
    ],
)
def test_the_doctor_finds_a_builder_that_would_be_refused(cluster, namespace, settings, level, changed, outcome, words):
    cluster.kubectl("label", "namespace", namespace, f"pod-security.kubernetes.io/enforce={level}")
    for name, value in {"NAMESPACE": namespace, "REGISTRY": "registry.test/ml", **changed}.items():
        setattr(settings, name, value)

    finding = examine(Api(namespace, str(cluster.kubeconfig)))

    assert finding.outcome == outcome
    assert words in finding.message


@pytest.mark.extended
def test_the_example_is_built_as_it_is_shipped(installation, registry):
    """The cluster has no way out. So our registry stands in for Docker Hub, and the base image has pip's wheels."""
    pip = {
        "usr/bin/pip": b'#!/bin/sh\nexec python3 "$(echo /usr/share/python-wheels/pip-*.whl)/pip" "$@"\n',
        "etc/pip.conf": b"[global]\nno-index = true\nfind-links = /wheels\nbreak-system-packages = true\n",
    }
    wheels = {f"wheels/{wheel.name}": wheel.read_bytes() for wheel in (RIG_HOME / "wheels").glob("*.whl")}
    registry.push_layer("python-venv", "library/python:3.11-slim", pip | wheels)
    mirror = f'''
        unqualified-search-registries = ["docker.io"]
        [[registry]]
        prefix = "docker.io"
        location = "{registry.address}"
        insecure = true
    '''
    builder = registry.push_layer("buildah", files={"etc/containers/registries.conf": mirror.encode()})
    platform = installation(POLYAXON_BUILDER_IMAGE=builder)

    run = run_to_success(platform, "build/polyaxonfile.yaml")

    assert "Successfully installed numpy-2." in platform.logs(builds(platform)[0]["id"])
    assert "y = 3.0 x + 1.0, with NumPy 2." in run.log


@pytest.mark.extended
def test_a_dockerfile_is_built_and_a_run_adds_steps_to_its_ref(installation, base):
    platform = installation(POLYAXON_PRIVILEGED_BUILDS="1")
    platform.kubectl("create", "secret", "generic", "index", "--from-literal=TOKEN=it's a\nriddle")
    platform.client.put_entry("secret", "index", location={"object": "index"}, all_projects=True)
    folder = platform.write("true").parent
    platform.client.put_entry("volume", "wheels", location={"host_path": str(folder)}, all_projects=True)
    (folder / "app").mkdir()
    (folder / "app/.dockerignore").write_text("*.log")
    (folder / "app/greeting").write_text("hello\n")
    (folder / "app/old.log").write_text("")
    (folder / "Dockerfile").write_text(f"FROM {base}\nCOPY [a-z]* /app/\n")
    file = {"version": 1, "kind": "build", "name": "tools", "dockerfile": "Dockerfile", "context": "app"}
    on_top = {"env_vars": [["PATH", "/app:$PATH"]], "build_steps": ["test -e old.log"]}
    on_top["build_inputs"] = ["old.log"]  # which COPY still ignores
    (folder / "polyaxonfile.json").write_text(json.dumps(file | on_top))
    platform.json("run", "-f", folder / "polyaxonfile.json")
    text = """a "b" 'c' \\ $5 #"""
    build = {
        "ref": "tools",
        "env_vars": [["TEXT", text], ["PATH", "/more:${PATH}"], ["OTHER", "${UNSET:-x y}"]],
        "build_steps": ['if true; then\n  echo "$TOKEN" | wc -c >/length\nfi', "ls /data/wheels/app/*.log"],
        "environment": {"secret_refs": ["index"], "data_refs": ["wheels"]},
    }

    output = output_of(platform, 'ls /app; cat /length; printf "%s\\n" $PATH "$TEXT" "$OTHER" "[$TOKEN]"', build=build)

    assert output.splitlines() == ["greeting", "14", "/more:/app:/bin", text, "x y", "[]"]
    assert len(builds(platform)) == 2


@pytest.mark.extended
def test_an_image_never_lacks_a_file_that_a_step_or_a_base_image_looks_for(installation, base):
    platform = installation()
    files = {"Dockerfile": f"FROM {base}\nONBUILD COPY . /app/\n", ".dockerignore": "*.log", "found": "it"}
    build = {"dockerfile": "Dockerfile", "build_steps": ['cat "$(echo FOUND | tr A-Z a-z)" *.log >/seen || true']}

    assert output_of(platform, "cat /seen", build=build, files=files | {"a.log": "ignored"}).strip() == "it"

    platform.run("true", build={"dockerfile": "Dockerfile"}, files=files)  # with no step to use the trigger up
    on_top = {"ref": str(max(build["id"] for build in builds(platform))), "build_steps": ["rm -f /none"]}
    assert "a base image copies files with ONBUILD" in platform.run("true", build=on_top, files=files)["message"]


def test_a_build_that_fails_says_why_and_one_that_is_not_wanted_stops(installation, base):
    platform = installation(keys_as="secret")  # so it may pull, but not push

    def submit(step, image=base):
        build = {"image": image, "build_steps": [step]}
        return platform.submit("true", build=build, environment={"image_pull_secrets": ["keys"]})

    bad_step = submit('echo "ERROR: no such package"; echo a notice; exit 3')
    bad_image = submit("true", image="localhost:1/no/such:image")
    no_push = submit("true")
    endless = submit("echo work$((1 + 1)); sleep 600")
    platform.until_logged(endless - 1, "work2")
    platform.client.stop(endless)

    failed = platform.end_of(bad_step)
    assert (failed["status"], failed["reason"]) == ("failed", "build_failed")
    assert failed["message"].startswith(f"the build of its image, #{bad_step - 1}, failed: ")
    assert failed["message"].endswith(
        'the step `echo "ERROR: no such package"; echo a notice; exit 3` failed: ERROR: no such package'
    )
    assert re.search("`FROM localhost:1/no/such:image` failed: .*refused", platform.end_of(bad_image)["message"])
    assert re.search("the push to .* failed: .*polyaxon catalogue`$", platform.end_of(no_push)["message"])
    stopped = platform.end_of(endless - 1)
    assert stopped["status"] == "stopped"
    assert stopped["jobs"][0]["exit_code"] == 143  # and not 137, at the end of the grace period


@pytest.mark.extended
def test_steps_share_their_pipelines_build_and_a_file_builds_from_its_own_folder(installation, base, tmp_path):
    platform = installation(shared_volume=False)
    build = {"image": base, "build_steps": ["cp name /name"], "build_inputs": ["name"]}
    container = {"name": "pytorch", "image": "python:3.11-slim", "command": ["sh", "-c", 'cat "$MADE" name']}
    job = {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "job"}}
    job["spec"] = {"pytorchReplicaSpecs": {"Master": {"template": {"spec": {"containers": [container]}}}}}
    steps = {
        "a": {"run": {"cmd": "cat /name >made"}},
        "b": {"needs": ["a"], "run": {"cmd": "cat /name"}},
        "own": {"file": "sub/own.json"},
        "job": {"file": "sub/job.json", "environment": {"env": {"MADE": "{{ steps.a.outputs.made }}"}}},
    }
    files = {
        "p.json": json.dumps({"version": 1, "kind": "pipeline", "build": build, "steps": steps}),
        "sub/own.json": json.dumps({"version": 1, "kind": "job", "build": build, "run": {"cmd": "cat /name"}}),
        "sub/job.json": json.dumps(job),
        "name": "top\n",
        "sub/name": "sub\n",
    }
    (tmp_path / "sub").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    ended = platform.end_of(platform.json("run", "-f", tmp_path / "p.json")["id"])

    assert ended["status"] == "succeeded", ended["message"]
    logs = {step["name"]: platform.logs(step["experiment"], "master-0") for step in platform.client.steps(ended["id"])}
    assert logs == {"a": "", "b": "top\n", "own": "sub\n", "job": "top\nsub\n"}
    assert len(builds(platform)) == 2
