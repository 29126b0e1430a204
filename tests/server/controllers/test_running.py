"""One file, one command, on each backend."""

import json
import os
import re
from itertools import groupby

import pytest

FOREVER = "echo up; sleep 600"


def test_follow_streams_each_replicas_lines_with_its_label(platform):
    file = platform.write(
        "python hello.py {{ greeting }}",
        workers=2,
        params={"greeting": "hi"},
        files={"hello.py": "import os, sys; print(sys.argv[1], 'from', os.environ['RANK'], os.environ['WORLD_SIZE'])"},
    )
    result = platform.cli("run", "-f", file, "-P", "greeting=hello", "--follow")

    assert result.returncode == 0, result.stderr
    assert sorted(re.findall(r"^\[.*", result.stdout, re.MULTILINE)) == [
        "[master-0] hello from 0 3",
        "[worker-0] hello from 1 3",
        "[worker-1] hello from 2 3",
    ]
    pk = int(re.search(r"Experiment (\d+) succeeded", result.stdout)[1])
    history = platform.history(pk)
    assert [status for status, _ in history[:3]] == ["created", "queued", "starting"], history
    # A status has an entry for each of its reasons, as when a replica ends before a peer's start is reported.
    statuses = [status for status, _ in groupby(status for status, _ in history)]
    assert statuses == ["created", "queued", "starting", "running", "succeeded"], history
    assert "internal_error" not in [reason for _, reason in history]
    assert platform.leftovers(pk) == []


def test_a_failing_replica_fails_the_experiment_and_its_peers_are_stopped(platform):
    script = f"""if [ $RANK = 2 ]; then python -c 'raise ValueError("bad batch")'; else {FOREVER}; fi"""
    result = platform.cli("run", "-f", platform.write(script, workers=2), "--wait", "--json")

    experiment = json.loads(result.stdout)
    assert result.returncode == 1
    assert (experiment["status"], experiment["reason"]) == ("failed", "error")
    assert re.fullmatch(r"worker-1 exited with code 1( on node-\d)?: ValueError: bad batch", experiment["message"])
    assert (experiment["culprit"], experiment["last_lines"][-1]) == ("worker-1", "ValueError: bad batch")
    assert {job["name"]: (job["status"], job["reason"]) for job in experiment["jobs"]} == {
        "master-0": ("stopped", "peer_failed"),
        "worker-0": ("stopped", "peer_failed"),
        "worker-1": ("failed", "error"),
    }
    assert platform.leftovers(experiment["id"]) == []


def test_a_death_by_signal_is_named(platform):
    experiment = platform.run("kill -SEGV $$")

    assert experiment["message"].startswith("master-0 was killed by SIGSEGV")
    assert experiment["jobs"][0]["exit_code"] == 139


def test_workers_may_finish_after_the_master_and_a_failure_then_counts(platform):
    wait_for_master = 'until [ -e "$POLYAXON_RUN_OUTPUTS_PATH/go" ]; do sleep 0.1; done'
    pk = platform.submit(f"if [ $RANK = 1 ]; then {wait_for_master}; exit 7; fi", workers=1)
    platform.until(pk, lambda seen: seen["reason"] == "draining")
    platform.outputs(pk).joinpath("go").touch()

    experiment = platform.end_of(pk)
    assert (experiment["status"], experiment["culprit"]) == ("failed", "worker-0")


def test_a_worker_that_outlasts_the_drain_timeout_is_stopped_and_that_is_said(platform):
    experiment = platform.run(f"if [ $RANK = 1 ]; then {FOREVER}; fi", workers=1, termination={"drain_timeout": 1})

    assert experiment["status"] == "succeeded"
    assert experiment["message"] == "master-0 succeeded; worker-0 had not finished 1 s later (drain_timeout)"
    assert [job["status"] for job in experiment["jobs"]] == ["succeeded", "stopped"]


@pytest.mark.extended
def test_the_shell_gets_the_command_and_the_variables_as_written(platform):
    script = """X=out
printf '%s|' "two  spaces" "$(echo sub)" '$$' '$(X)' "$GIVEN" "$BUILT"
[ $$ -gt 0 ] && echo pid"""
    build = {"image": "python:3.11-slim", "env_vars": [["A", '"a  *"'], ["BUILT", "$A:${NO:-$A!} `id` $(id) 'q'"]]}
    pk = platform.submit(script, environment={"env": {"GIVEN": "$$ $(POLYAXON_ATTEMPT) é"}}, build=build)

    assert platform.end_of(pk)["status"] == "succeeded"
    assert platform.logs(pk, "master-0") == (
        "two  spaces|sub|$$|$(X)|$$ $(POLYAXON_ATTEMPT) é|a  *:a  *! `id` $(id) 'q'|pid\n"
    )


def test_a_job_knows_who_it_is(platform):
    dump = "import json, os; print(json.dumps(dict(os.environ)))"
    pk = platform.submit(f"python -c '{dump}'", workers=1, params={"lr": 0.1})
    platform.end_of(pk)

    env = json.loads(platform.logs(pk, "worker-0"))
    assert json.loads(env["POLYAXON_TASK_INFO"]) == {"type": "worker", "index": 0}
    assert json.loads(env["POLYAXON_PARAMS"]) == {"lr": 0.1}
    assert json.loads(env["POLYAXON_CLUSTER"])["master"] == [f"{env['MASTER_ADDR']}:{env['MASTER_PORT']}"]
    assert json.loads(env["POLYAXON_EXPERIMENT_INFO"])["experiment_name"].endswith(f".{pk}")
    assert (env["POLYAXON_ATTEMPT"], env["POLYAXON_LOG_LEVEL"]) == ("1", "INFO")


@pytest.mark.slow
def test_a_local_job_gets_the_submitters_path_and_none_of_the_servers_secrets(own_platform, tmp_path):
    platform = own_platform(POLYAXON_SECRET_KEY="s3cret")
    platform.json("server", "start", env={"CLOUD_PASSWORD": "s3cret"})
    (tool := tmp_path / "my-tool").write_text("#!/bin/sh\nenv")
    tool.chmod(0o755)

    result = platform.cli(
        "run", "-f", platform.write("my-tool"), "-l", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    )

    assert result.returncode == 0
    assert "POLYAXON_ATTEMPT=1" in result.stdout
    assert [word for word in ("s3cret", "CLOUD_PASSWORD", "POLYAXON_SECRET_KEY") if word in result.stdout] == []


@pytest.mark.extended
def test_use_is_sampled_and_shown_against_the_request(platform):
    busy = "python -c 'held = bytes(range(256)) * 400_000\nwhile True: pass'"
    pk = platform.submit(busy, environment={"resources": {"memory": {"requests": 200}}})
    platform.until(pk, lambda seen: (peak := seen["jobs"][0]["peak"])["cpu"] and peak["memory"] > 95)

    assert platform.cli("stop", pk).returncode == 0
    asked, peak = re.search(r"(\d+) MiB / ([\d.]+) MiB", platform.cli("get", pk).stdout).groups()
    assert asked == "200"
    assert 95 < float(peak) < 200


@pytest.mark.services
def test_the_same_code_runs_on_postgresql_and_redis_with_separate_processes(own_platform, backend):
    platform = own_platform(backend, production=True)
    file = platform.write("python rank.py", workers=2, files={"rank.py": "import os; print(os.environ['RANK'])"})

    result = platform.cli("run", "-f", file, "--follow")

    assert result.returncode == 0, result.stderr
    assert "[worker-1] 2\n" in result.stdout
    assert not platform.json("server", "status")["running"]
    pk = platform.submit(FOREVER, workers=1)
    platform.until_logged(pk, "up", 2)
    assert platform.json("stop", pk)["status"] == "stopped"
    assert platform.leftovers() == []
