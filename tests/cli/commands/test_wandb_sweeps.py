"""W&B sweeps through the command line and the API. Their scripts need no `wandb`, so these run anywhere."""

import json

import pytest

from polyaxon.cli.commands.submit import _holding

SWEEP = """
program: src/train.sh
method: random
parameters: {x: {min: 0.0, max: 1.0}}
command: [sh, '${program}', '${args_json_file}']
"""


@pytest.mark.slow
def test_flags_bound_a_sweep_and_its_restart_and_the_program_is_found_from_the_current_folder(local, tmp_path):
    for name, text in {"configs/sweep.yaml": SWEEP, "src/train.sh": 'cat "$1"'}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    flags = ("--max-trials", 2, "--concurrency", 2, "--memory", "64Mi", "--wait", "--json")

    group = json.loads(local.cli("run", "-f", "configs/sweep.yaml", *flags, cwd=tmp_path).stdout)
    again = local.json("restart", group["id"], "--wait")

    for ended in (group, again):
        assert (ended["counts"], ended["sweep"]["concurrency"], ended["warnings"]) == ({"succeeded": 2}, 2, [])
    trial = local.json("ls", "--group", again["id"])[0]
    assert json.loads(local.logs(trial["id"], job="master-0")) == trial["params"]


@pytest.mark.slow
def test_a_sweep_over_rest_that_logs_another_name_is_told_in_wandbs_terms(local):
    logs = "from polyaxon import tracking; tracking.log_metrics(val_loss=1)"
    sweep = {"method": "bayes", "metric": {"name": "loss"}, "parameters": {"x": {"min": 0.0, "max": 1.0}}}
    content = json.dumps(sweep | {"command": ["python3", "-c", logs]})

    pk = local.client.submit("sweeps", content, overrides=["sweep: {max_trials: 2, concurrency: 2}"])["id"]

    ended = local.end_of(pk)
    assert ended["status"] == "failed"
    assert "it logged val_loss; metric.name must be a key that the script gives to wandb.log()" in ended["message"]


def test_the_files_folder_is_uploaded_unless_the_current_one_has_the_program(tmp_path, monkeypatch, capsys):
    (beside := tmp_path / "configs").mkdir()
    (beside / "train.py").touch()
    monkeypatch.chdir(tmp_path)

    assert (_holding(["train.py"], beside), capsys.readouterr().err) == (beside, "")
    assert _holding(["other.py"], beside) == beside
    assert "other.py is not in this folder or" in capsys.readouterr().err
