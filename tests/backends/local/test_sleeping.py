"""A machine sleeps, or is switched off, under real jobs. Frozen processes stand in for the sleep."""

import time
from datetime import datetime

import psutil
import pytest

from polyaxon.backends.local.job_folder import MIN_PAUSE
from tests.rig.waiting import wait_until

LIMIT = 20
TRAINS = 'echo training; until [ -e "$POLYAXON_RUN_OUTPUTS_PATH/done" ]; do sleep 0.2; echo step; done'


def supervisor_and_job(platform, pk):
    processes = platform.job_processes(pk)
    supervisor = next(process.parent() for process in processes if process.parent() not in processes)
    return [supervisor, *supervisor.children(recursive=True)]


def signal_all(processes, method):
    for process in processes:
        try:
            getattr(process, method)()
        except psutil.NoSuchProcess:
            continue


@pytest.mark.slow
def test_neither_sleep_nor_a_night_switched_off_counts_as_running(own_platform):
    platform, limits = own_platform(), {"timeout": LIMIT, "stall_timeout": LIMIT}
    asleep, off = runs = [platform.submit(TRAINS, termination=limits) for _ in range(2)]
    for pk in runs:
        platform.until(pk, lambda seen: seen["status"] == "running")
        platform.until_logged(pk, "step")
    sleepers = [psutil.Process(platform.home.running_server().pid), *supervisor_and_job(platform, asleep)]
    casualties = supervisor_and_job(platform, off)

    signal_all(sleepers, "suspend")
    try:
        signal_all(casualties, "kill")
        morning = time.monotonic() + LIMIT + MIN_PAUSE
        wait_until(lambda: time.monotonic() > morning, "both limits to pass on the wall clock")
        sleepers[0].resume()  # the server wakes first
        platform.until(off, lambda seen: (seen["attempt"], seen["status"]) == (2, "running"))
    finally:
        signal_all(sleepers, "resume")

    for pk in runs:
        (platform.outputs(pk) / "done").touch()
    for pk, attempt in ((asleep, 1), (off, 2)):
        run = platform.end_of(pk)
        span = datetime.fromisoformat(run["finished_at"]) - datetime.fromisoformat(run["started_at"])
        assert (run["status"], run["attempt"]) == ("succeeded", attempt), run["message"]
        assert 0 < run["duration"] < span.total_seconds() - LIMIT
    minutes, seconds = platform.cli("get", off).stdout.partition(" 0:")[2][:5].split(":")
    assert int(minutes) * 60 + int(seconds) == pytest.approx(run["duration"], abs=0.5)
