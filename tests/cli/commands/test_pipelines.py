"""The commands on a pipeline."""

import json
import re
import signal
import sys
from collections import Counter

import pytest
from click.testing import CliRunner

from polyaxon.cli.main import main
from polyaxon.cli.watching.followers import Context, Lines, follower_of
from tests.cli.screen import in_a_terminal

SWEEP = {"kind": "group", "hptuning": {"matrix": {"x": {"values": [1, 2]}}}}
LOG_OUTPUTS = f"{sys.executable} -c 'from polyaxon import tracking; tracking.log_outputs(shards=[7, 8])'"


def step(cmd, *needs, **sections):
    return {"run": {"cmd": cmd}, "needs": needs, **sections}


def pipeline(steps):
    return json.dumps({"version": 1, "kind": "pipeline", "steps": steps})


@pytest.fixture
def submit(local):
    """Submits steps, and leaves none of them running on the shared server."""
    submitted = []

    def submit(steps):
        submitted.append(local.client.submit(local.client.me()["default_project"], pipeline(steps))["id"])
        return submitted[-1]

    yield submit
    for pk in submitted:
        local.client.stop(pk)
        local.end_of(pk)


def until_exists(path):
    return f"until test -e {path}; do sleep 0.05; done"


def rows(text):
    return [re.split(r" {2,}", line.lstrip("●│├─╯┴╟ ")) for line in text.splitlines()]


def test_check_shows_the_graph_with_each_steps_totals_and_conditions(tmp_path):
    gang = {"replicas": {"n_workers": "{{ steps.prepare.outputs.n }}"}}
    steps = {
        "prepare": step("true", cache=True, environment={"resources": {"cpu": {"requests": 2}}}),
        "sweep": step("echo {{ x }}", "prepare", **SWEEP, when="{{ steps.prepare.outputs.n > 1 }}"),
        "each": step("true", for_each="{{ steps.prepare.outputs.all }}", framework="pytorch", environment=gang),
        "inner": {"needs": ["sweep", "each"], "trigger": "all_done", "steps": {"a": step("true")}},
    }
    (file := tmp_path / "p.json").write_text(pipeline(steps))

    shown = CliRunner().invoke(main, ["check", "-f", str(file)]).output

    assert shown.splitlines() == [
        "A valid pipeline of 4 steps.",
        "",
        "STEP         AFTER        RUNS",
        "●   prepare  -            1 master with cpu 2; cache",
        "├─● sweep    prepare      2 trials, each 1 master; when steps.prepare.outputs.n > 1",
        "● │ each     prepare      1 master (pytorch), provisional; for each of steps.prepare.outputs.all",
        "●─╯ inner    sweep, each  a pipeline of 1 step; trigger all_done",
        "Provisional totals depend on what earlier steps give, so they may differ in the run.",
        "",
        "The steps of inner:",
        "STEP  AFTER  RUNS",
        "● a   -      1 master",
    ]


@pytest.mark.slow
def test_a_pipe_gets_every_log_and_a_line_for_each_change_and_a_resume_leads_to_the_reused_run(local, tmp_path):
    steps = {
        "prepare": step(f"echo prepared; {LOG_OUTPUTS}"),
        "each": step("echo shard {{ item }}", for_each="{{ steps.prepare.outputs.shards }}"),
        "sweep": step("echo trial {{ x }}", **SWEEP),
        "inner": {"needs": ["each"], "steps": {"flaky": step(f"echo why; echo not; test -e {tmp_path}/mended")}},
        "last": step("echo at last", "inner"),
    }
    (file := tmp_path / "p.json").write_text(pipeline(steps))

    first = local.cli("run", "-f", file, "--no-upload", "--follow")

    assert first.returncode == 1
    pk = int(re.search(r"Submitted pipeline (\d+)", first.stderr)[1])
    assert sorted(re.sub(r"#\d+", "#", line) for line in first.stdout.splitlines() if line.startswith("[")) == [
        "[each[0] master-0] shard 7",
        "[each[1] master-0] shard 8",
        "[inner/flaky master-0] not",
        "[inner/flaky master-0] why",
        "[prepare master-0] prepared",
        "[sweep/# master-0] trial 1",
        "[sweep/# master-0] trial 2",
    ]
    assert sorted(re.findall(r"^(\S+) (?:\(#\d+\) )?(succeeded|failed|skipped)", first.stderr, re.MULTILINE)) == [
        *((name, "succeeded") for name in ("each", "each[0]", "each[1]")),
        *(("inner", "failed"), ("inner/flaky", "failed"), ("last", "skipped")),
        *(("prepare", "succeeded"), ("sweep", "succeeded")),
    ]
    assert "The last lines of inner/flaky master-0:\n  why\n  not\n" in first.stdout

    (tmp_path / "mended").touch()
    resumed = local.json("resume", pk, "--wait", "--concurrency", 1)
    assert (resumed["status"], resumed["pipeline"]["concurrency"]) == ("succeeded", 1)
    original, reuse = local.client.steps(pk)[0]["experiment"], resumed["steps"][0]["experiment"]
    table = rows(local.cli("get", resumed["id"]).stdout)
    assert ["prepare", "succeeded", "-", str(reuse), f"reused #{original}"] in table
    facts = rows(local.cli("get", reuse).stdout)
    assert ["pipeline", str(resumed["id"])] in facts
    assert ["logged", "shards=[7, 8]"] in facts
    log = local.cli("logs", reuse)
    assert (log.stdout, f"reused #{original}" in log.stderr) == ("[master-0] prepared\n", True)
    lines = [(line["step"], line["text"]) for line in local.json("logs", resumed["id"], "--tail", 1)]
    assert (lines[0], lines[-2:]) == (("prepare (reused)", "prepared"), [("inner/flaky", "not"), ("last", "at last")])

    again = local.json("restart", resumed["id"], "--from", "last", "--wait")
    assert {one["name"]: bool(one["reused"]) for one in again["steps"] if one["name"] in ("prepare", "last")} == {
        "prepare": True,
        "last": False,
    }


@pytest.mark.slow
def test_a_terminal_keeps_a_graph_of_100_steps_below_the_log_and_within_its_height(local, submit, tmp_path):
    script = f"seq 40; printf '10%%\\r50%%\\r'; {until_exists(tmp_path / 'go')}; echo done; sleep 600"
    steps = {"s0": step("true"), "s1": step(script, "s0")}
    pk = submit(steps | {f"s{number}": step("true", f"s{number - 1}") for number in range(2, 100)})

    with in_a_terminal(local, "logs", pk, "--follow") as (process, screen):
        screen.until("[s1 master-0] 40")
        shown = screen.until("running    0:00:0")
        assert re.search(
            r"^● s0 +succeeded .*\n● s1 +running .*\n● s2 +waiting +waiting for s1$", "\n".join(shown), re.M
        )
        assert shown[-1] == "and 87 more: 87 waiting"
        screen.until("[s1 master-0] 50%\nPipeline")
        (tmp_path / "go").touch()
        screen.until("done\n")
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        left = list(filter(None, screen.lines()))

    assert left == [
        *(f"[s1 master-0] {text}" for text in (*range(1, 41), "done")),
        f"Pipeline {pk} goes on without you; `polyaxon stop {pk}` ends it.",
    ]
    assert local.cli("suspend", pk).stdout.startswith(f"Pipeline {pk} suspended")
    assert local.cli("unsuspend", pk).stdout.startswith(f"Pipeline {pk} running")
    assert local.cli("stop", pk).stdout.startswith(f"Pipeline {pk} stopped")
    assert len(local.cli("wait", pk).stdout.splitlines()) < 15


@pytest.mark.slow
def test_a_look_asks_only_about_the_steps_under_way(local, submit, monkeypatch):
    waiting = {f"w{number}": step("true", "busy") for number in range(50)}
    pk = submit({"done": step("echo one"), "busy": step("echo two; sleep 600", "done"), **waiting})
    local.until(pk, lambda seen: seen["pipeline"]["counts"] == {"succeeded": 1, "started": 1, "waiting": 50})
    client = local.client
    local.until_logged(busy := client.steps(pk)[1]["experiment"], "two")
    follower, asked, send = follower_of(Context(client, follows=True), pk, {"kind": "pipeline"}), [], client._json
    assert [one.label for one in follower.look(is_last=False) if isinstance(one, Lines)] == ["done", "busy"]
    monkeypatch.setattr(client, "_json", lambda verb, path, **more: asked.append(path) or send(verb, path, **more))

    assert not any(isinstance(one, Lines) for _ in range(3) for one in follower.look(is_last=False))

    assert Counter(asked) == {f"experiments/{pk}/steps/": 3, f"experiments/{busy}/logs/": 3}


@pytest.mark.slow
def test_results_are_pointed_to_and_a_deletion_asks_first(local, submit, tmp_path):
    pk = submit({"only": step("true")})
    local.end_of(pk)
    run = local.client.steps(pk)[0]["experiment"]

    for command in ("outputs", "metrics", "media", "environment"):
        assert f"such as only's: `polyaxon {command} {run}`" in local.cli(command, pk).stderr
    assert local.cli("outputs", pk, "--download", tmp_path).returncode == 2
    with in_a_terminal(local, "delete", pk) as (_, screen):
        assert "This deletes 1 experiment and 1 step. Go on?" in screen.until("[y/N]")[0]
