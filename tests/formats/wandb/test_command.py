"""Commands are run by a real shell, as a trial's are."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from polyaxon.agent.startup import polyaxon_hooks
from polyaxon.spawners.plan import LaunchTarget
from polyaxon.spawners.registry import make_plan
from tests.support.wandb import error, reading, warnings

PARAMETERS = "on: {value: true}\nlr: {value: 1e-5}\noff: {value: false}\nm: {parameters: {k: {value: a b}}}"
PRINTS = [sys.executable, "-Sc", "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ)]))"]
MAP = "{'k': 'a b'}"
PAIRS = ["lr=1e-05", f"m={MAP}", "off=False", "on=True"]


@pytest.fixture
def run(tmp_path):
    def run(parameters, *words, start=PRINTS, **env):
        plan = make_plan(reading(parameters, f"command: {json.dumps([*start, *words])}").spec)
        launch = plan.launch(plan.replicas[0], LaunchTarget({}, "", "", scratch_path=str(tmp_path / "a b")))
        env |= {"PATH": os.defpath, "POLYAXON_EXPERIMENT_UUID": "abc", **launch.env}
        done = subprocess.run(["sh", "-c", launch.command], env=env, cwd=tmp_path, capture_output=True, text=True)
        return done.stderr if done.returncode else json.loads(done.stdout)

    return run


@pytest.mark.parametrize(
    ("macro", "words"),
    [
        ("${args}", [f"--{pair}" for pair in PAIRS]),
        ("${args_no_hyphens}", PAIRS),
        ("${args_append_hydra}", [f"+{pair}" for pair in PAIRS]),
        ("${args_override_hydra}", [f"++{pair}" for pair in PAIRS]),
        ("${args_no_equals}", ["--lr", "1e-05", "--m", MAP, "--off", "False", "--on", "True"]),
        ("${args_no_boolean_flags}", ["--lr=1e-05", f"--m={MAP}", "--on"]),
        ("${args_json}", ['{"lr": 1e-05, "m": {"k": "a b"}, "off": false, "on": true}']),
        ("${env}", ["/usr/bin/env"]),
        ("${interpreter}", ["python"]),
        ("${program}", ["t.py"]),
    ],
)
def test_each_macro_gives_the_agents_words(run, macro, words):
    assert run(PARAMETERS, macro)[0] == words


def test_the_default_command_is_the_agents():
    assert reading().commands == ["/usr/bin/env python t.py --x=1", "/usr/bin/env python t.py --x=2"]


def test_a_trial_has_the_agents_files_and_variables(run):
    [path], env = run(PARAMETERS, "${args_json_file}")

    params = {"lr": 1e-5, "m": {"k": "a b"}, "off": False, "on": True}
    assert (Path(path).suffix, json.loads(Path(path).read_text())) == (".json", params)
    config = yaml.safe_load(Path(env["WANDB_SWEEP_PARAM_PATH"]).read_text())
    assert config == {"wandb_version": 1} | {name: {"value": value} for name, value in params.items()}
    assert (env["WANDB_SWEEP_ID"], env["WANDB_RUN_ID"]) == ("polyaxon-0", "abc")


@pytest.mark.parametrize(
    "text",
    ["$(echo a) `echo b`; c", "it's $HOME", "it's", 'a "b" \\', "two\nlines", "", "*", "${envvar:HOME}", "{{ x }}"],
)
def test_a_value_stays_one_word(run, text):
    assert run(f"x: {{value: {json.dumps(text)}}}", "${args_no_equals}")[0] == ["--x", text]


@pytest.mark.parametrize(
    ("endings", "outcome"),
    [([("abc", 3)], "its W&B run with the exit code 3"), ([("other", 3)], "ok"), ([("abc", 3), ("abc", 0)], "ok")],
)
def test_a_trial_fails_if_its_own_run_last_finished_with_an_exit_code(run, endings, outcome):
    calls = "; ".join(f"note_ending{ending}" for ending in endings)
    script = f"from polyaxon_hooks.wandb_sweep import note_ending; {calls}; print('\"ok\"')"

    assert outcome in run(
        PARAMETERS, script, start=PRINTS[:2], PYTHONPATH=str(Path(polyaxon_hooks.__file__).parents[1])
    )


def test_a_bare_word_prints_as_the_agent_reads_it():
    (command,) = reading("x: {value: 1}", "command: [t.py, 12e45, 1e-5, 3e4, 0.50, 7, true]").commands

    assert command == "t.py 12e45 1e-5 3e4 0.5 7 True"


def test_a_variable_is_the_jobs_own_and_stays_within_its_word(run):
    words = ("--data=${envvar:DATA}/a b", "${envvar:EMPTY}", "$DATA")

    assert run(PARAMETERS, *words, DATA="$(echo x) *", EMPTY="")[0] == ["--data=$(echo x) */a b", "", "$DATA"]
    assert "DATA: is not set; pass it with --env" in run(PARAMETERS, *words)


def test_a_shells_script_expands_a_variable_itself(run):
    assert run(PARAMETERS, 'printf %s "${envvar:A}"', start=["sh", "-c"], A='"$(echo x)"') == "$(echo x)"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("python t.py", "not a list of words"),
        ("[python, {a: 1}]", "put it in quotes"),
        ("['${args}']", "does not start with a program"),
        ("[bash, -c, '${args_no_hyphens}']", "would run the values here as code"),
        ("['${env}', ssh, host, '${args}']", "would run the values here as code"),
        ("""[bash, -c, "echo '${envvar:A}'"]""", "would run the variable here as code"),
    ],
)
def test_a_faulty_command_is_refused(command, words):
    assert words in error(rest=f"command: {command}")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("['${program}', '${args_no_hypens}']", "did you mean ${args_no_hyphens}?"),
        ("['${program}', '--config=${args_json}']", "only as a whole element"),
        ("[python, other.py]", "s.yaml:1: program: this has no effect"),
    ],
)
def test_what_the_agent_drops_in_silence_is_warned_of(command, words):
    (warning,) = warnings(rest=f"command: {command}")

    assert words in warning


def test_a_command_that_is_too_long_for_a_process_is_refused():
    command = json.dumps(["t.py", *["${args}"] * 2000])

    assert "over 100,000 bytes" in error(f"x: {{value: {'a' * 50_000}}}", f"command: {command}")
