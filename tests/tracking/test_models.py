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
    tracking.log_model("nowhere", name)
    if start:
        print("read back", pathlib.Path(tracking.download_model(f"{name}@last"), "epoch").read_text())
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
    assert platform.warnings(first["id"]) == [f"master-0: the model {name} was not registered: there is no nowhere"]
    assert [path for path in platform.saved(resumed["id"]) if "polyaxon-models" in path] == []


@pytest.mark.slow
def test_a_script_outside_the_platform_registers_and_downloads(local, tmp_path):
    name, env = uuid.uuid4().hex, {"POLYAXON_HOST": local.client.url, "POLYAXON_HOME": str(tmp_path / "home")}
    env["POLYAXON_TOKEN"] = local.home.token_file.read_text()

    printed = subprocess.check_output([sys.executable, "-c", ON_A_LAPTOP, name], env=os.environ | env, cwd=tmp_path)

    assert printed.decode() == f"first\nThe model {name} has no alias 'nobody'; it has champion.\n"
    assert content(local, name, 2, tmp_path) == {"weights": "second"}
    assert local.client.model_version(f"{name}/1")["description"] == "From a laptop"
