"""Stop, delete and the time limits end only when nothing is left."""

import pytest

from polyaxon.client import ApiError
from tests.rig.waiting import wait_until
from tests.support.platform import polyaxonfile

FOREVER = "echo up; sleep 600"


def test_stop_leaves_nothing_behind_not_even_a_daemon(platform):
    pk = platform.submit(f"(setsid sleep 600 &); sleep 600 & {FOREVER}", workers=2)
    platform.until_logged(pk, "up", 3)
    assert platform.leftovers(pk)

    stopped = platform.json("stop", pk)

    assert (stopped["status"], stopped["reason"]) == ("stopped", "stop_requested")
    assert {job["status"] for job in stopped["jobs"]} == {"stopped"}
    assert platform.leftovers(pk) == []
    assert platform.cli("wait", pk).returncode == 1


def test_a_child_gets_sigterm_and_time_to_save_and_what_it_prints_is_kept(platform):
    script = """
        import signal, sys, time
        def save(*_):
            time.sleep(1)
            print("saved")
            sys.exit(0)
        signal.signal(signal.SIGTERM, save)
        print("up")
        time.sleep(600)
    """
    pk = platform.submit("python train.py && echo never; echo never", files={"train.py": script})
    platform.until_logged(pk, "up")

    assert platform.json("stop", pk)["status"] == "stopped"
    assert platform.logs(pk, "master-0") == "up\nsaved\n"


def test_what_ignores_sigterm_is_killed_after_the_grace_period(platform):
    pk = platform.submit(f"trap '' TERM; {FOREVER}", termination={"grace_period": 2})
    platform.until_logged(pk, "up")

    assert platform.json("stop", pk)["jobs"][0]["exit_code"] == 137
    assert platform.leftovers(pk) == []


def test_stop_right_after_submission_leaves_nothing(platform):
    pk = platform.submit(FOREVER, workers=1)
    platform.client.stop(pk)

    assert platform.end_of(pk)["status"] == "stopped"
    assert platform.leftovers(pk) == []


def test_what_a_finished_command_left_running_is_ended(platform):
    experiment = platform.run("(setsid sleep 600 &); echo done")

    assert experiment["status"] == "succeeded"
    assert platform.leftovers(experiment["id"]) == []


def test_deleting_a_running_experiment_tears_it_down_first(platform):
    pk = platform.submit(FOREVER, workers=1)
    platform.until_logged(pk, "up", 2)

    assert platform.json("delete", pk) == {"id": pk, "deleted": True}

    assert platform.leftovers(pk) == []
    assert not (platform.home.path / f"storage/logs/{pk}").exists()
    gone = platform.cli("get", pk)
    assert (gone.returncode, gone.stderr) == (2, f"There is no experiment {pk}.\n")


def test_deleting_a_project_tears_its_experiments_down_first(platform):
    running, finished = (platform.client.submit("doomed", polyaxonfile(cmd))["id"] for cmd in (FOREVER, "true"))
    platform.until_logged(running, "up")
    platform.end_of(finished)

    assert platform.cli("project", "delete", "doomed").returncode == 0

    assert platform.leftovers(running) == []
    assert "doomed" not in [project["name"] for project in platform.json("project", "ls")]
    with pytest.raises(ApiError, match="no experiment"):
        platform.get(finished)


def test_the_timeout_ends_a_run_for_good(platform):
    experiment = platform.run(FOREVER, termination={"timeout": 1}, environment={"max_restarts": 2})

    assert (experiment["status"], experiment["reason"], experiment["attempt"]) == ("failed", "deadline_exceeded", 1)
    assert platform.leftovers(experiment["id"]) == []


@pytest.mark.slow
def test_a_gang_is_stalled_only_once_it_falls_silent(platform):
    experiment = platform.run(
        "for i in $(seq 60); do echo $i; sleep 0.1; done; sleep 600", termination={"stall_timeout": 4}
    )

    assert (experiment["status"], experiment["reason"]) == ("failed", "stalled")
    assert platform.logs(experiment["id"], "master-0").endswith("\n60\n")


def test_the_ttl_keeps_what_has_finished_until_it_passes_or_the_experiment_is_deleted(platform):
    kept, brief = (platform.submit("true", termination={"ttl": ttl}) for ttl in ("1h", 2))

    assert [platform.end_of(pk)["status"] for pk in (kept, brief)] == ["succeeded", "succeeded"]
    wait_until(lambda: not platform.leftovers(brief), "the ttl")
    assert platform.leftovers(kept)
    platform.client.delete(kept)
    assert platform.leftovers(kept) == []
