import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from polyaxon.agent import startup
from polyaxon.agent.spool import STREAM
from polyaxon.agent.startup.polyaxon_hooks import provenance


@pytest.fixture
def python(tmp_path):
    """Runs Python as a job does, and gives all that the job's spool then says of its Pythons."""
    for name in ("spool", "code/pkg", "first", "second"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("train.py", "pkg/cli.py"):
        (tmp_path / "code" / name).touch()
    folders = [tmp_path / name for name in ("first", "second", "apex-0.1-py3.11-linux-x86_64.egg")]
    path = os.pathsep.join(map(str, [Path(startup.__path__[0]), *folders]))

    def run(*arguments, spool=tmp_path / "spool"):
        env = os.environ | {"PYTHONPATH": path, "POLYAXON_SPOOL": str(spool)}
        ended = subprocess.run([sys.executable, *arguments], cwd=tmp_path / "code", env=env, capture_output=True)
        assert (ended.returncode, ended.stderr) == (0, b"")
        files = sorted(file for file in (tmp_path / "spool").iterdir() if STREAM.match(file.name))
        return [json.loads(file.read_text())["python"] for file in files]

    return run


def test_packages_have_the_version_that_an_import_would_find(python, tmp_path):
    for name in ("first/Twice-1.dist-info", "second/twice-2.dist-info", "first/~orch-1.dist-info"):
        (tmp_path / name).mkdir()
    for name, text in {
        "zope.event-5.0-py3.11.egg-info/PKG-INFO": "",
        "developed.egg-info/PKG-INFO": "Metadata-Version: 2.1\nName: developed\nVersion: 0.3\n",
        "from_git-1.dev0.dist-info/direct_url.json": json.dumps(
            {"url": "https://user:secret@example.com/a", "vcs_info": {"commit_id": "ab" * 20}}
        ),
    }.items():
        (tmp_path / "first" / name).parent.mkdir()
        (tmp_path / "first" / name).write_text(text)

    [found] = python("train.py")

    expected = {"twice": "1", "zope-event": "5.0", "developed": "0.3", "from-git": "1.dev0 (commit abababababab)"}
    assert found["packages"].items() >= (expected | {"apex": "0.1", "pytest": pytest.__version__}).items()
    assert "~orch" not in found["packages"]
    assert (found["executable"], found["version"]) == (sys.executable, sys.version.split()[0])


@pytest.mark.parametrize(
    ("arguments", "is_users"),
    [(["train.py"], 1), (["-u", "-m", "pkg.cli", "-m", "x"], 1), (["-m", "this"], 0), (["-c", "pass"], 0)],
)
def test_a_script_of_the_working_folder_is_told_from_a_tool(python, arguments, is_users):
    assert [found["runs_users_code"] for found in python(*arguments)] == [is_users]


def test_further_processes_add_a_record_only_once_the_packages_have_changed(python, tmp_path):
    python("train.py")
    assert len(python("train.py")) == 1
    (tmp_path / "first/new-1.dist-info").mkdir()

    assert ["new" in found["packages"] for found in python("train.py")] == [False, True]


def test_it_imports_no_module_that_could_hide_one_of_the_scripts(python, tmp_path):
    assert python("-c", "import sys; assert not {'json', 'pathlib', 'platform', 'typing'} & sys.modules.keys()")


def test_a_script_runs_although_the_spool_is_gone(python, tmp_path):
    assert python("train.py", spool=tmp_path / "gone") == []


def test_gpus_are_counted_by_their_model(tmp_path, monkeypatch):
    monkeypatch.setattr(provenance, "NVIDIA", str(tmp_path))
    for address, model in {"0000:04:00.0": "NVIDIA H100", "0000:05:00.0": "NVIDIA H100", "0000:06:00.0": "T4"}.items():
        (tmp_path / "gpus" / address).mkdir(parents=True)
        (tmp_path / "gpus" / address / "information").write_text(f"Model: \t\t {model}\nIRQ:   \t\t 16\n")

    assert json.loads(provenance.machine_line())["machine"]["gpus"] == "2 x NVIDIA H100, 1 x T4"
