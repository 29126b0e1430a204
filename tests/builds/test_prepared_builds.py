"""Builds whose context is prepared in their pod, with Buildah and a real registry."""

import json

import pytest

from tests.builds.test_real_builds import base, builds, installation, registry  # noqa: F401 - fixtures

pytestmark = [pytest.mark.cluster, pytest.mark.extended, pytest.mark.xdist_group("registry")]


def run_file(platform, folder, document):
    (folder / "file.json").write_text(json.dumps({"version": 1.1, "kind": "component", **document}))
    run = platform.end_of(platform.json("run", "-f", folder / "file.json")["id"])
    assert run["status"] == "succeeded", run["message"] + "".join(platform.logs(b["id"]) for b in builds(platform))
    return run


def test_a_later_operation_runs_in_the_image_that_a_dag_has_built_of_its_uploads(installation, base, tmp_path):  # noqa: F811
    (tmp_path / "Dockerfile").write_text(f"FROM {base}\nCOPY greeting /greeting\n")
    (tmp_path / "greeting").write_text("hello\n")
    params = {
        "dag_uuid": {"ref": "dag", "value": "globals.uuid", "contextOnly": True},
        "context": "{{ globals.artifacts_path }}/{{ dag_uuid }}/uploads",
    }
    patch = {"init": [{"artifacts": {"dirs": ["{{ dag_uuid }}"]}}]}
    use = {
        "name": "use",
        "params": {"built": {"ref": "ops.build", "value": "outputs.destination"}},
        "container": {"image": "{{ built }}", "command": ["cat", "/greeting"]},
    }
    operations = [{"name": "build", "hubRef": "kaniko", "params": params, "runPatch": patch}, use]

    dag = run_file(platform := installation(), tmp_path, {"run": {"kind": "dag", "operations": operations}})

    assert platform.logs(platform.client.steps(dag["id"])[1]["experiment"], "master-0") == "hello\n"


def test_the_image_of_a_generated_dockerfile_is_built_once(installation, base, tmp_path):  # noqa: F811
    init = [{"dockerfile": {"image": base, "run": ["echo made >/made"], "env": {"WHO": "me"}}}]
    document = {"build": {"hubRef": "kaniko", "runPatch": {"init": init}}, "cmd": "echo $(cat /made) by $WHO"}
    platform = installation()

    for _ in range(2):
        assert platform.logs(run_file(platform, tmp_path, document)["id"], "master-0") == "made by me\n"
    assert len(builds(platform)) == 1
