"""What the catalogue offers reaches the job."""

import json

import pytest

from tests.rig.waiting import wait_until
from tests.support.claims import make_claim
from tests.support.platform import polyaxonfile

SHOW = 'echo "$POLYAXON_RUN_DATA_PATHS"; echo "$REGION ${#PASSWORD}"; echo done > "$POLYAXON_RUN_OUTPUTS_PATH/result"'
NAMED = {"data_refs": ["images"], "artifact_refs": ["results"], "secret_refs": ["db"], "config_map_refs": ["site"]}


def add(platform, *args):
    result = platform.cli("catalogue", "add", *args, "--all-projects")
    assert result.returncode == 0, result.stderr


def test_local_jobs_get_folders_and_files(local, tmp_path):
    for name in ("images", "results"):
        (tmp_path / name).mkdir()
        add(local, "volume", name, "--folder", tmp_path / name)
    (tmp_path / "db.env").write_text("# the team's\nexport PASSWORD='open sesame'\n")
    (tmp_path / "site.env").write_text("REGION=north\n")
    add(local, "secret", "db", "--file", tmp_path / "db.env")
    add(local, "config-map", "site", "--file", tmp_path / "site.env")

    experiment = local.run(SHOW, environment=NAMED)

    paths, variables = local.logs(experiment["id"], "master-0").splitlines()
    assert json.loads(paths) == {"images": str(tmp_path / "images")}
    assert variables == "north 11"
    assert (tmp_path / "results/outputs" / experiment["outputs_key"] / "result").read_text() == "done\n"
    assert local.saved(experiment["id"]) == {"result": "done\n"}
    assert not [path for path in local.home.path.rglob("*") if path.is_file() and b"open sesame" in path.read_bytes()]
    local.client.delete(experiment["id"])
    assert list((tmp_path / "results/outputs").iterdir()) == []
    assert "--replace replaces it" in local.cli("catalogue", "add", "volume", "images", "--pvc", "other").stderr


@pytest.mark.cluster
def test_pods_get_claims_host_paths_secrets_and_config_maps(unshared, tmp_path):
    for name in ("images", "results"):
        (tmp_path / name).mkdir()
    (tmp_path / "images/cat").write_text("meow\n")
    make_claim(unshared.cluster, unshared.namespace, "results", tmp_path / "results")
    unshared.kubectl("create", "secret", "generic", "team-db", "--from-literal", "PASSWORD=open sesame")
    unshared.kubectl("create", "configmap", "site", "--from-literal", "REGION=north")
    add(unshared, "volume", "images", "--host-path", tmp_path / "images", "--read-only")
    add(unshared, "volume", "results", "--pvc", "results")
    add(unshared, "secret", "db", "--object", "team-db")
    add(unshared, "config-map", "site")

    experiment = unshared.run(f"{SHOW}; cat /data/images/cat; ! touch /data/images/dog", environment=NAMED)

    assert unshared.logs(experiment["id"], "master-0").splitlines()[:3] == [
        '{"images": "/data/images"}',
        "north 11",
        "meow",
    ]
    folder = f"outputs/{experiment['outputs_key']}"
    assert experiment["status"] == "succeeded"
    assert (tmp_path / "results" / folder / "result").read_text() == "done\n"
    assert f"The outputs are in {folder} on the volume results" in unshared.cli("outputs", experiment["id"]).stderr


@pytest.mark.extended
@pytest.mark.cluster
def test_the_api_server_accepts_nfs_and_azure_files(unshared):
    add(unshared, "volume", "nas", "--nfs", "nas.invalid:/export/data", "--read-only")
    add(unshared, "volume", "azure", "--azure-files", "share:azure-key")
    file = unshared.write("true", environment={"persistence": {"data": ["nas"], "outputs": "azure"}})
    objects = unshared.cli("run", "-f", file, "--dry-run").stdout

    accepted = unshared.kubectl(
        "create", "--dry-run=server", "--validate=strict", "-o=jsonpath={.spec.volumes}", "-f-", input=objects
    )

    sources = {kind: source for volume in json.loads(accepted) for kind, source in volume.items()}
    assert sources["nfs"] == {"server": "nas.invalid", "path": "/export/data"}
    assert sources["azureFile"] == {"secretName": "azure-key", "shareName": "share"}


@pytest.mark.extended
def test_a_volume_is_at_a_relative_path_with_uploaded_code_and_without(platform, tmp_path):
    for name in ("pets", "words"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "cat").write_text(f"{name}\n")
    add(platform, "volume", "pets", "--folder", tmp_path / "pets", "--host-path", tmp_path / "pets")
    words = ["--folder", tmp_path / "words", "--host-path", tmp_path / "words", "--mount-path", "./in/my $$ words"]
    add(platform, "volume", "words", *words)
    environment = {"data_refs": ["words"], "mount_paths": {"pets": "./data/"}}
    script = "cat data/cat in/my*/cat; ls in; ls data/; echo purr > data/new"
    file = platform.write(script, environment=environment)
    (file.parent / "data").mkdir()
    (file.parent / "data/.gitkeep").touch()

    runs = [platform.json("run", "-f", file)["id"], platform.submit(script, environment=environment)]

    for pk in runs:
        assert platform.end_of(pk)["status"] == "succeeded"
        assert platform.logs(pk, "master-0").splitlines()[:4] == ["pets", "words", "my $$ words", "cat"]
        assert platform.saved(pk) == {}
        platform.client.delete(pk)
    assert sorted(path.name for path in (tmp_path / "pets").iterdir()) == ["cat", "new"]


@pytest.mark.extended
@pytest.mark.cluster
def test_a_project_sees_no_outputs_of_another_on_a_data_volume_and_has_a_network_policy(own_platform, tmp_path):
    platform = own_platform("kubernetes", shared_volume=False, POLYAXON_NETWORK_POLICIES="true")
    (tmp_path / "cat").write_text("meow\n")
    make_claim(platform.cluster, platform.namespace, "nas", tmp_path)
    add(platform, "volume", "nas", "--pvc", "nas")
    add(platform, "volume", "view", "--pvc", "nas", "--read-only")
    platform.cli("project", "create", "speech")
    writing = "echo weights > /outputs/model; echo written; until [ -e /data/nas/done ]; do sleep 0.1; done"
    writer = platform.submit(writing, environment={"artifact_refs": ["nas"], "data_refs": ["nas"]})
    platform.until_logged(writer, "written")
    [policy] = json.loads(platform.kubectl("get", "networkpolicies", "-o", "json"))["items"]
    labels = platform.pods(writer)["master-0"]["metadata"]["labels"]

    reading = "find /data -type f | sort; touch /data/nas/done"
    reader = platform.client.submit("speech", polyaxonfile(reading, environment={"data_refs": ["nas", "view"]}))["id"]

    assert [platform.end_of(pk)["status"] for pk in (reader, writer)] == ["succeeded"] * 2
    assert platform.logs(reader, "master-0").splitlines() == ["/data/nas/cat", "/data/view/cat"]
    assert [path.read_text() for path in tmp_path.glob("outputs/*/model")] == ["weights\n"]
    [peer] = policy["spec"]["ingress"][0]["from"]
    assert peer["podSelector"]["matchLabels"]["polyaxon/project"] == labels["polyaxon/project"] != "0"
    wait_until(lambda: not platform.kubectl("get", "networkpolicies", "-o", "name"), "the policies to go")
