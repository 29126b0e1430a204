"""`log_model` and `download_model`, in real jobs and scripts."""

import os
import subprocess
import sys
import uuid

import pytest

OVERWRITES = """
    import os, pathlib, sys
    from polyaxon import tracking

    name, folder = sys.argv[1], pathlib.Path(tracking.get_outputs_path(), "checkpoint")
    folder.mkdir(exist_ok=True)
    start = int((folder / "epoch").read_text()) + 1 if (folder / "epoch").exists() else 0
    pathlib.Path("config").write_text("linked")
    if not (folder / "config").is_symlink():
        (folder / "config").symlink_to(os.path.abspath("config"))
    for epoch in (start, start + 1):
        (folder / "epoch").write_text(str(epoch))
        tracking.log_model(folder, name, aliases=["last"], tags={"epoch": epoch})
    (folder / "config").unlink()
    if start:
        print("read back", pathlib.Path(tracking.download_model(f"{name}@last"), "epoch").read_text())
"""
ON_EACH_RANK = """
    import os, pathlib, sys, time
    from polyaxon import tracking

    name, rank = sys.argv[1], os.environ["RANK"]
    (folder := pathlib.Path(f"model-{rank}")).mkdir()
    for epoch in "ab":
        for file in ("config", f"shard-{rank}"):
            (folder / file).write_text(epoch + rank)
            (folder / file).chmod(0o600)
        tracking.log_model(folder, name, aliases="last")
        tracking.download_model(name)
    copies = pathlib.Path(tracking.get_outputs_path(), ".polyaxon-models")
    while len(list(copies.glob(f"*/shard-{rank}"))) > 1:
        time.sleep(0.1)
"""
ON_A_LAPTOP = """
import pathlib, sys
from polyaxon import tracking

name = sys.argv[1]
pathlib.Path("weights").write_text("first")
tracking.log_model("weights", name, "champion", description="From a laptop")
print(pathlib.Path(tracking.download_model(f"{name}@champion", "copy"), "weights").read_text())
try:
    tracking.download_model(f"{name}@nobody")
except tracking.NoSuchModel as error:
    print(error)
pathlib.Path("weights").write_text("second")
tracking.log_model("weights", name)
"""


@pytest.fixture
def with_a_bucket(own_platform, s3):
    return own_platform(**s3.env, POLYAXON_STORAGE_URL=s3.new_url())


@pytest.fixture
def on_an_unseen_volume(own_platform):
    return own_platform("kubernetes", POLYAXON_OUTPUTS_FOLDER="")


def content(platform, name, number, folder):
    assert platform.cli("model", "download", f"{name}/{number}", folder / str(number)).returncode == 0
    return {path.name: path.read_text() for path in (folder / str(number)).iterdir()}


@pytest.mark.slow
@pytest.mark.parametrize(
    "where",
    [
        "local",
        pytest.param("with_a_bucket", marks=[pytest.mark.services, pytest.mark.extended]),
        pytest.param("unshared", marks=[pytest.mark.cluster, pytest.mark.extended]),
    ],
)
def test_versions_are_there_when_the_job_ends_and_stay_as_they_were_through_a_resume(request, where, tmp_path):
    platform, name = request.getfixturevalue(where), uuid.uuid4().hex

    first = platform.run(f"python train.py {name}", files={"train.py": OVERWRITES})
    assert platform.client.model(name)["aliases"] == {"last": 2}
    resumed = platform.end_of(platform.client.resume(first["id"])["id"])

    assert "read back 3" in platform.logs(resumed["id"])
    versions = list(platform.client.model_versions(model=platform.client.model(name)["id"]))[::-1]
    assert [(one["experiment"], one["tags"]["epoch"]) for one in versions] == [
        *[(first["id"], "0"), (first["id"], "1"), (resumed["id"], "2"), (resumed["id"], "3")]
    ]
    assert content(platform, name, 1, tmp_path) == {"epoch": "0", "config": "linked"}
    assert platform.warnings(first["id"]) == []
    assert [path for path in platform.saved(resumed["id"]) if "polyaxon-models" in path] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "where",
    [
        "local",
        pytest.param("unshared", marks=[pytest.mark.cluster, pytest.mark.extended]),
        pytest.param("on_an_unseen_volume", marks=[pytest.mark.cluster, pytest.mark.extended]),
    ],
)
def test_ranks_that_all_log_a_model_make_one_whole_version_each_time(request, where, tmp_path):
    platform, name = request.getfixturevalue(where), uuid.uuid4().hex

    run = platform.run(f"python train.py {name}", files={"train.py": ON_EACH_RANK}, workers=1)

    assert run["status"] == "succeeded", platform.logs(run["id"])
    assert platform.client.model(name)["aliases"] == {"last": 2}
    assert content(platform, name, 2, tmp_path) == {"config": "b0", "shard-0": "b0", "shard-1": "b1"}
    assert ["logged different files" in warning for warning in platform.warnings(run["id"])] == [True]
    apart = sorted(platform.client.logged_models(run["id"]), key=lambda model: model["created_at"])
    assert [model["name"] for model in apart] == [f"{name}-rank-1"] * 2
    platform.client.register_model(name, logged_model=apart[1]["id"])
    assert content(platform, name, 3, tmp_path) == {"config": "b1", "shard-1": "b1"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "termination", "why"),
    [("'nowhere', 'net'", {}, "There is no nowhere."), ("'/etc/os-release', 'net', 'v2'", {"ttl": 60}, "'v2' cannot")],
)
def test_a_run_whose_model_was_not_kept_fails(local, call, termination, why):
    run = local.run(f'python -c "from polyaxon import tracking; tracking.log_model({call})"', termination=termination)

    assert (run["status"], run["reason"]) == ("failed", "outputs_lost")
    assert run["message"].startswith(f"The model 'net' was not registered. {why}")


@pytest.mark.slow
def test_a_script_outside_the_platform_registers_and_downloads(local, tmp_path):
    name, env = uuid.uuid4().hex, {"POLYAXON_HOST": local.client.url, "POLYAXON_HOME": str(tmp_path / "home")}
    env["POLYAXON_TOKEN"] = local.home.token_file.read_text()

    printed = subprocess.check_output([sys.executable, "-c", ON_A_LAPTOP, name], env=os.environ | env, cwd=tmp_path)

    assert printed.decode() == f"first\nThe model {name} has no alias 'nobody'; it has champion.\n"
    assert content(local, name, 2, tmp_path) == {"weights": "second"}
    assert local.client.model_version(f"{name}/1")["description"] == "From a laptop"
