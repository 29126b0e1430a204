"""The commands on a schedule."""

import json
import re

import pytest
from click.testing import CliRunner

from polyaxon.cli.display import show_list
from polyaxon.cli.main import main
from tests.support.platform import polyaxonfile

NIGHTLY = {"cron": "0 2 * * *", "timezone": "Europe/Berlin", "start": "2090-01-01T00:00:00Z"}


def test_check_gives_the_first_due_times_in_the_schedules_zone(tmp_path):
    (file := tmp_path / "s.json").write_text(polyaxonfile("true", schedule=NIGHTLY | {"count": 2}))

    shown = CliRunner().invoke(main, ["check", "-f", str(file)]).stdout

    assert "\nSchedule: cron 0 2 * * * in Europe/Berlin" in shown
    assert shown.endswith("it is first due at:\n  2090-01-01 02:00 CET\n  2090-01-02 02:00 CET\n")
    summary = json.loads(CliRunner().invoke(main, ["check", "-f", str(file), "--json"]).stdout)
    assert summary["schedule"]["due_times"] == ["2090-01-01T01:00:00+00:00", "2090-01-02T01:00:00+00:00"]


@pytest.mark.slow
def test_a_schedule_is_fired_shown_paused_and_stopped(local):
    submitted = local.cli("run", "-f", local.write("echo fired; exit 3", schedule=NIGHTLY)).stdout
    pk = int(re.match(r"Submitted schedule (\d+) .* It first fires at 2090-01-01 02:00 CET", submitted)[1])

    fired = local.cli("fire", pk, "--follow", "--json")

    run = json.loads(fired.stdout)
    assert (fired.returncode, run["group"], "[master-0] fired\n" in fired.stderr) == (1, pk, True)
    local.until(pk, lambda seen: seen["message"].endswith("failed"))
    shown = local.cli("get", pk).stdout
    assert re.search(r"next +2090-01-01 02:00 CET \(in [\d,]+ d\)\n +note +it fires only while", shown)
    assert re.search(rf"started by hand +{run['id']} +failed", shown)
    assert re.search(rf"schedule +{pk}\n", local.cli("get", run["id"]).stdout)
    assert local.cli("logs", pk).stdout == f"[#{run['id']} master-0] fired\n"
    assert f"`polyaxon outputs {run['id']}`" in local.cli("outputs", pk).stderr
    for command, status in (("suspend", "suspended"), ("unsuspend", "running"), ("stop", "stopped")):
        result = local.cli(command, pk)
        assert (result.stdout.partition(":")[0], result.stderr) == (f"Schedule {pk} {status}", "")
    assert local.cli("delete", pk).stdout == "Deleted 1 experiment and 1 scheduled run.\n"


@pytest.mark.slow
def test_following_a_schedule_shows_each_firing_and_its_log_once(local):
    file = local.write("echo number {{ schedule.number }}", schedule={"every": "2s", "count": 2, "overlap": "wait"})

    result = local.cli("run", "-f", file, "--follow")

    assert result.returncode == 0
    runs = re.findall(r"^[-\d]+ [:\d]+ UTC started (#\d+)", result.stderr, re.MULTILINE)
    assert re.findall(r"^\[(#\d+) master-0\] number (\d)", result.stdout, re.M) == list(zip(runs, "12", strict=True))
    assert re.findall(r"^(#\d+) succeeded", result.stderr, re.MULTILINE) == runs


def test_a_list_keeps_the_end_of_a_schedules_message(capsys):
    message = "next firing at 2090-01-01 02:00 CET; 1,200 started, 30 skipped, 4 missed; last: #12345 failed"
    row = {"id": 1, "project": "p", "name": None, "status": "running", "created_at": "2089-01-01", "duration": None}

    show_list([row | {"kind": "schedule", "message": message}], ())

    assert capsys.readouterr().out.endswith(f"{message}\n")


@pytest.mark.slow
def test_stopping_the_server_names_the_schedules_that_would_have_fired(own_platform):
    platform = own_platform()
    active, paused = (platform.submit("true", schedule=NIGHTLY) for _ in range(2))
    platform.cli("suspend", paused)

    result = platform.cli("server", "stop")

    assert result.stdout == "Stopped the server.\n"
    assert result.stderr.startswith(f"note: the schedule {active} will not fire until")
