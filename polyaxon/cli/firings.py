"""Formats a schedule's timetable and its firings. Times are in the schedule's zone, as in the server's messages."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from polyaxon.cli.display import elapsed
from polyaxon.cli.output import print_table
from polyaxon.client import Json

FIRINGS_SHOWN = 20
UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def schedule_facts(schedule: Json) -> Json:
    return {
        "time": None,  # it only waits
        "fires": schedule["summary"],
        "runs": f"{schedule['kind']}, with overlap: {schedule['overlap']} and catch_up: {schedule['catch_up']}",
        "next": next_firing(schedule),
        "firings": ", ".join(f"{count:,} {outcome}" for outcome, count in schedule["counts"].items()),
        "note": schedule["note"],
    }


def next_firing(schedule: Json) -> str | None:
    if not (stamp := schedule["next_at"]):
        return None
    left = round((datetime.fromisoformat(stamp) - datetime.now(UTC)).total_seconds())
    wait = next((f"in {round(left / size):,} {unit}" for unit, size in UNITS if left >= 2 * size), "now")
    return f"{_in_zone(stamp, schedule['timezone'])} ({wait})"


def show_firings(experiment: Json) -> None:
    if not (firings := experiment["firings"]):
        return
    zone = experiment["schedule"]["timezone"]
    click.echo()
    print_table(("DUE", "FIRING", "RUN", "STATUS", "TIME", "MESSAGE"), (_cells(firing, zone) for firing in firings))
    if len(firings) == FIRINGS_SHOWN:
        click.echo(f"These are the latest {FIRINGS_SHOWN}; `polyaxon ls --group {experiment['id']}` lists all runs.")


def firing_line(firing: Json, zone: str) -> str:
    run = f" #{firing['run']['id']}" if firing["run"] else ""
    why = f": {firing['message']}" if firing["message"] else ""
    return f"{_in_zone(firing['last_due_at'], zone)} {firing['outcome']}{run}{why}"


def _cells(firing: Json, zone: str) -> tuple[object, ...]:
    run, is_series = firing["run"], firing["count"] > 1
    outcome = f"{firing['count']:,} {firing['outcome']}" if is_series else firing["outcome"]
    remarks = [
        is_series and f"until {_in_zone(firing['last_due_at'], zone)}",
        firing["message"],
        run["message"] if run else firing["outcome"] == "started" and "its run is deleted",
    ]
    of_the_run = (run["id"], run["status"], elapsed(run)) if run else (None,) * 3
    due = _in_zone(firing["due_at"], zone)
    return due, outcome + " by hand" * firing["by_hand"], *of_the_run, "; ".join(filter(None, remarks))


def _in_zone(stamp: str, zone: str) -> str:
    try:
        local = datetime.fromisoformat(stamp).astimezone(ZoneInfo(zone))
    except ZoneInfoNotFoundError:  # this machine's list of zones is older than the server's
        local = datetime.fromisoformat(stamp).astimezone()
    return f"{local:%Y-%m-%d %H:%M}{f':{local:%S}' * bool(local.second)} {local:%Z}"
