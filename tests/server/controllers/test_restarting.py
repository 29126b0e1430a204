"""Automatic restarts, suspension, `restart` and `resume`."""

import psutil
import pytest

from tests.rig.waiting import wait_until

COUNT_RUNS = 'cd "$POLYAXON_RUN_OUTPUTS_PATH"; echo run >> runs; echo "runs: $(wc -l < runs)"'


@pytest.mark.slow
def test_max_restarts_starts_the_whole_gang_again_with_the_same_outputs(platform):
    script = f"""
        if [ $RANK = 1 ]; then {COUNT_RUNS}; [ $POLYAXON_ATTEMPT = 3 ]
        elif [ $POLYAXON_ATTEMPT != 3 ]; then sleep 600; fi"""
    experiment = platform.run(script, workers=1, environment={"max_restarts": 2})

    assert (experiment["status"], experiment["attempt"]) == ("succeeded", 3)
    assert [(job["attempt"], job["status"]) for job in experiment["jobs"]] == [
        *[(1, "stopped"), (1, "failed"), (2, "stopped"), (2, "failed")],
        *[(3, "succeeded"), (3, "succeeded")],
    ]
    assert platform.cli("logs", experiment["id"]).stdout.splitlines() == [
        "[worker-0] runs: 1",
        "[worker-0 attempt 2] runs: 2",
        "[worker-0 attempt 3] runs: 3",
    ]
    assert platform.history(experiment["id"]).count(("queued", "restarting")) == 2


def test_a_suspended_experiment_holds_nothing_and_goes_on_as_a_new_attempt(platform):
    pk = platform.submit(f"{COUNT_RUNS}; [ $POLYAXON_ATTEMPT = 2 ] || sleep 600")
    platform.until_logged(pk, "runs: 1")

    assert platform.json("suspend", pk)["status"] == "suspended"
    assert platform.leftovers(pk) == []
    assert platform.cli("unsuspend", pk).returncode == 0

    assert platform.end_of(pk)["status"] == "succeeded"
    assert platform.logs(pk, "master-0") == "runs: 1\nruns: 2\n"


def test_restart_is_fresh_a_copy_is_apart_and_resume_shares_the_outputs(platform):
    origin = platform.run(f"{COUNT_RUNS}; exit 1")["id"]

    def again(*command):
        clone = platform.json(*command, origin, "--wait")
        assert clone["origin"] == origin
        return platform.logs(clone["id"], "master-0").strip()

    assert again("restart") == "runs: 1"
    assert again("restart", "--copy") == "runs: 2"
    assert again("resume") == "runs: 2"
    assert again("resume") == "runs: 3"


def test_shared_outputs_are_kept_until_their_last_user_is_deleted(local):
    origin = local.run(COUNT_RUNS)["id"]
    resumed = local.end_of(local.client.resume(origin)["id"])["id"]
    outputs = local.outputs(origin)

    local.client.delete(origin)
    assert (outputs / "runs").read_text() == "run\nrun\n"
    local.client.delete(resumed)
    assert not outputs.exists()


@pytest.mark.slow
def test_a_job_whose_supervisor_is_killed_is_fenced_off_and_restarted(local):
    hiding = "env -i setsid sh -c 'echo $$ up; exec sleep 600 >/dev/null 2>&1'"
    pk = local.submit(f"[ $POLYAXON_ATTEMPT = 2 ] || {{ {hiding} & exec env -i sleep 600; }}")
    local.until_logged(pk, "up")
    daemon = psutil.Process(int(local.logs(pk, "master-0").split()[0]))
    command = daemon.parent()

    command.parent().kill()

    experiment = local.end_of(pk)
    assert (experiment["status"], experiment["attempt"]) == ("succeeded", 2)
    assert experiment["jobs"][0]["reason"] == "node_lost"
    assert [it for it in (command, daemon) if it.is_running() and it.status() != psutil.STATUS_ZOMBIE] == []
    wait_until(lambda: not local.leftovers(pk), "the first attempt's process to go")
