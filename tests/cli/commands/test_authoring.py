import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from polyaxon.cli.main import main

FILE = """\
version: 1
kind: experiment
framework: mxnet
params: {lr: 0.01}
environment:
  replicas:
    n_workers: 2
    n_ps: 1
    default_worker:
      resources: {cpu: {requests: 2, limits: 1}, memory: {requests: 1Gi}}
run:
  cmd: python train.py --lr={{ lr }}
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def polyaxon(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_check_prints_one_json_value_for_merged_files_and_params():
    Path("a.yaml").write_text(FILE, encoding="utf-16")
    Path("b.yaml").write_text("environment: {replicas: {n_workers: 3}}")
    result = polyaxon("check", "-f", "a.yaml", "-f", "b.yaml", "-P", "lr=0.1", "--json")
    assert json.loads(result.stdout) == {
        "kind": "experiment",
        "framework": "mxnet",
        "replicas": {"master": 1, "worker": 3, "server": 1},
        "total_resources": {"cpu": {"requests": 6, "limits": 3}, "memory": {"requests": 3072}},
        "trials": None,
        "steps": None,
        "graph": None,
        "schedule": None,
        "commands": ["python train.py --lr=0.1"],
        "warnings": [
            "a.yaml:10: environment.replicas.default_worker.resources.cpu.requests: "
            "the request (2) is above the limit (1); lower it, or raise the limit"
        ],
    }


def test_check_finds_the_first_default_file_and_describes_it():
    Path("polyaxon.yml").write_text(FILE)
    Path("polyaxonfile.yaml").write_text("not read")
    result = polyaxon("check")
    assert result.stdout.splitlines() == [
        "A valid experiment (mxnet).",
        "Replicas: 1 master, 2 worker, 1 server",
        "Total resources:",
        "  cpu: requests 4, limits 2",
        "  memory: requests 2048 MiB",
        "Command:",
        "  python train.py --lr=0.01",
    ]
    assert result.stderr.startswith("warning: polyaxon.yml:10: ")


def test_check_prints_merged_files_as_one():
    Path("a.yaml").write_text("version: 1\nkind: job\nrun: {cmd: a}")
    Path("b.yaml").write_text("run: {cmd: b}")
    assert (
        polyaxon("check", "-f", "a.yaml", "-f", "b.yaml", "--merged").stdout
        == "version: 1\nkind: job\nrun:\n  cmd: b\n"
    )


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((), "this folder has no polyaxonfile.yaml; name a file with -f"),
        (("-f", "none.yaml"), "none.yaml: cannot be read: No such file or directory"),
        (("-f", "."), ".: cannot be read: Is a directory"),
        (("-f", "large.yaml"), "large.yaml: the file is over 1 MB"),
        (("-f", "bad.yaml"), "bad.yaml:3: framwork: unknown key; did you mean framework?"),
        (("-f", "bad.yaml", "-P", "lr"), "-P: 'lr' is not a name with a value; write NAME=VALUE"),
    ],
)
def test_bad_input_exits_with_2_and_its_cause(arguments, expected):
    Path("bad.yaml").write_text(FILE.replace("framework", "framwork"))
    Path("large.yaml").write_text("#" * 2_000_000)
    result = polyaxon("check", "--json", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith(expected)


def test_init_writes_a_valid_file_whose_commented_keys_are_valid_too():
    assert polyaxon("init").exit_code == 0
    assert json.loads(polyaxon("check", "--json").stdout)["replicas"] == {"master": 1}

    starter = Path("polyaxonfile.yaml")
    starter.write_text(re.sub(r"(?m)^# (?= *[a-z_]+:)", "", starter.read_text()))
    summary = json.loads(polyaxon("check", "--json").stdout)
    assert (summary["replicas"], summary["warnings"]) == ({"master": 1, "worker": 2}, [])


def test_init_overwrites_nothing():
    Path("polyaxonfile.yaml").write_text("mine")
    assert polyaxon("init").exit_code == 2
    assert Path("polyaxonfile.yaml").read_text() == "mine"


def test_schema_prints_a_json_schema():
    schema = json.loads(polyaxon("schema").stdout)
    Draft202012Validator.check_schema(schema)
    assert schema["properties"]["params"]["description"] == "Values that templates use by name."


def test_importing_these_commands_does_not_load_the_reader():
    code = "import sys, polyaxon.cli.commands.authoring; print({'pydantic', 'jinja2', 'yaml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
