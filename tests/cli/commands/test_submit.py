"""`polyaxon submit --check`, which needs no server."""

import json

import pytest
from click.testing import CliRunner

from polyaxon.cli.main import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "code/trainer").mkdir(parents=True)
    for name in ("code/trainer/train.py", "code/trainer/__main__.py", "code/go.sh", "outside.py"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path / "code")
    return tmp_path / "code"


def check(line, *more, **options):
    return CliRunner().invoke(main, ["submit", "--check", "--json", *line.split(), *more], **options)


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("-- train --name a -- -l --help", "train --name a -- -l --help"),
        ("trainer.train -- --epochs 3", "python -m trainer.train --epochs 3"),
        ("trainer --nogpu", "python -m trainer"),
        ("./trainer/train.py", "python trainer/train.py"),
        ("go.sh -- go.sh", "bash go.sh go.sh"),
        ("--code trainer train", "python -m train"),
        ("--no_upload --image i in.image", "python -m in.image"),
        ("--no_upload --image i /app/run.py", "python /app/run.py"),
    ],
)
def test_a_module_or_a_command_is_run(line, command):
    assert json.loads(check(line).stdout)["commands"] == [command]


def test_an_absolute_path_is_found_again_in_the_uploaded_code(folder):
    assert json.loads(check("", str(folder / "go.sh")).stdout)["commands"] == ["bash go.sh"]


@pytest.mark.parametrize("joint", ["_", "-"])
def test_flags_have_two_spellings(joint):
    line = "--image_tag i --gpu_spec=2xv100 --min_cpu 1500 --min_mem 7000 --experiment_config stdin".replace("_", joint)

    summary = json.loads(check(line, "--", "train", "--a_b", input='{"c_d": [1, 2]}').stdout)

    assert summary == {
        "kind": "group",
        "framework": None,
        "replicas": {"master": 1},
        "total_resources": {"cpu": {"requests": 1.5}, "memory": {"requests": 6676}, "gpu": {"limits": 2}},
        "trials": 2,
        "commands": ["train --a_b --c_d 1", "train --a_b --c_d 2"],
        "steps": None,
        "graph": None,
        "schedule": None,
        "warnings": [],
    }


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--project_id=p go.sh", "--project_id is a flag of Caliban's that is not supported"),
        ("--cluster-name c go.sh", "--cluster-name is a flag of Caliban's"),
        ("--cloud_key k go.sh", "secret_refs"),
        ("--extras gpu go.sh", "requirements.txt"),
        ("-d data go.sh", "-d is a flag of Caliban's"),
        ("go.sh --epochs 3", "--epochs. Your program's own go after `--`"),
        ("python go.sh", "Only one MODULE goes before `--`"),
        ("trainer.missing", "has no script or Python module trainer.missing"),
        ("../outside.py", "name another with --code"),
        ("--image i --", "There is nothing to run"),
        ("--experiment_config gone.json go.sh", "gone.json: cannot be read"),
        ("--code . --no-upload go.sh", "exclude each other"),
        ("--env 1a=b go.sh", "'1a' is not a variable name"),
        ("-- echo caf\udce9", "is not UTF-8"),
    ],
)
def test_bad_input_is_refused_by_name(line, message):
    result = check(line)

    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_an_export_that_is_not_written_is_remarked_on(folder):
    assert "jobs.yaml is not written" in check("--export jobs.yaml go.sh").stderr
    assert not (folder / "jobs.yaml").exists()


def test_what_only_calibans_own_build_reads_is_warned_of(folder):
    (folder / ".calibanconfig.json").write_text("{}")

    assert ".calibanconfig.json: this is not used for the image" in check("go.sh").stderr
    assert check("--image i go.sh").stderr == ""
