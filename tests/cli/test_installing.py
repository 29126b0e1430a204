"""pip is the only step between a fresh machine and a run."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.paths import ROOT


def wheel(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT], check=True)
    return next(tmp_path.glob("*.whl"))


def git_url(tmp_path):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.packaging
@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", [wheel, git_url])
def test_installed_outside_the_checkout_it_runs_with_no_other_step(source, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([tmp_path / "venv/bin/pip", "install", "--quiet", "--no-compile", source(tmp_path)], check=True)
    work = shutil.copytree(ROOT / "examples/quickstart", tmp_path / "work")

    def polyaxon(*args):
        env = {"PATH": os.defpath, "HOME": str(tmp_path)}
        return subprocess.run(
            [tmp_path / "venv/bin/polyaxon", *args], cwd=work, env=env, capture_output=True, text=True
        )

    try:
        result = polyaxon("run", "-f", "polyaxonfile.yaml", "--follow", "--json")
    finally:
        polyaxon("server", "stop")

    assert result.returncode == 0, result.stderr
    assert "[worker-1] rank 2 of 3" in result.stderr
    assert json.loads(result.stdout)["metrics"]["accuracy"] == pytest.approx(0.995, abs=0.001)
    subprocess.run([tmp_path / "venv/bin/python", "-I", "-c", "import polyaxon_client.tracking"], check=True)
    assert json.loads(result.stdout)["outputs_path"].startswith(str(tmp_path / ".polyaxon"))
