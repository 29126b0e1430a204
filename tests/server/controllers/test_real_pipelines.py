"""Pipelines and schedules on a real server, with real jobs."""

import json
import textwrap
from datetime import datetime
from itertools import pairwise

import pytest

from tests.rig.waiting import wait_until

pytestmark = pytest.mark.slow

NASTY = "it's $(touch pwned); {{ 7 * 7 }}"


def submit(platform, folder, text, **files):
    for name, content in {"polyaxonfile.yaml": "version: 1\n" + textwrap.dedent(text), **files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(textwrap.dedent(content))
    return platform.json("run", "-f", folder / "polyaxonfile.yaml")["id"]


def runs(platform, pk):
    return {step["name"]: step["experiment"] for step in platform.client.steps(pk)}


def test_files_and_values_pass_between_steps_and_a_resume_finds_its_checkpoint(local, tmp_path):
    pipeline = """
        kind: pipeline
        steps:
          prepare: {run: {cmd: python prepare.py}}
          train:
            file: train/train.yaml
            params: {data: "{{ steps.prepare.outputs.data.txt }}", note: "{{ steps.prepare.outputs.note }}"}
          show: {run: {cmd: "cat {{ steps.train.outputs.model.json }}"}}
    """
    files = {
        "prepare.py": f"""
            from polyaxon import tracking
            open("data.txt", "w").write("rows")
            tracking.log_outputs(note={NASTY!r})
        """,
        "train/train.yaml": "{version: 1, kind: job, run: {cmd: 'python train.py {{ data }} {{ note }}'}}",
        "train/train.py": """
            import json, os, sys
            if not os.path.exists("checkpoint"):
                open("checkpoint", "w").close()
                sys.exit("out of luck")
            seen = [open(sys.argv[1]).read(), *sys.argv[2:], os.listdir(".").count("pwned")]
            json.dump(seen, open("model.json", "w"))
        """,
    }

    failed = local.end_of(submit(local, tmp_path, pipeline, **files))
    resumed = local.end_of(local.client.resume(failed["id"])["id"])

    first = runs(local, failed["id"])
    assert failed["message"].startswith(f"the step train (#{first['train']}) failed: master-0 exited with code 1")
    assert (failed["message"].endswith("out of luck"), first["show"]) == (True, None)
    assert resumed["message"] == "3 steps: 3 succeeded"
    assert json.loads(local.logs(runs(local, resumed["id"])["show"], "master-0")) == ["rows", NASTY, 0]


def test_what_a_run_logs_reaches_a_later_run_as_data_too(local):
    script = f"from polyaxon import tracking\ntracking.log_outputs(note={NASTY!r}, sizes=(1, 2))"
    first = local.run("python log.py", files={"log.py": script})
    params = {name: f"{{{{ experiments.{first['id']}.outputs.{name} }}}}" for name in ("note", "sizes")}

    later = local.run("printf '[%s]' {{ note }} {{ sizes }}", params=params)

    assert first["logged_outputs"] == later["params"] == {"note": NASTY, "sizes": [1, 2]}
    assert local.logs(later["id"], "master-0").strip() == f"[{NASTY}][1][2]"


def test_a_schedule_goes_on_after_its_server_is_killed_and_accounts_for_every_due_time(own_platform, tmp_path):
    platform = own_platform()
    assert platform.client
    pk = submit(
        platform, tmp_path, "kind: job\nschedule: {every: 1s, count: 3}\nrun: {cmd: 'echo {{ schedule.number }}'}"
    )
    started = platform.until(pk, lambda seen: seen["schedule"]["counts"])

    platform.kill_server()
    due = datetime.fromisoformat(started["schedule"]["next_at"])
    wait_until(lambda: (datetime.now(due.tzinfo) - due).total_seconds() > 3, "several due times to pass")
    ended = platform.end_of(pk)

    firings = list(platform.client.firings(pk))[::-1]
    times = [datetime.fromisoformat(firing["due_at"]) for firing in firings]
    assert (ended["status"], ended["schedule"]["counts"]["missed"] >= 2) == ("succeeded", True)
    assert [(later - earlier).total_seconds() for earlier, later in pairwise(times)] == [
        firing["count"] for firing in firings[:-1]
    ]
    assert [platform.logs(firing["run"]["id"], "master-0") for firing in firings if firing["run"]] == [
        "1\n",
        "2\n",
        "3\n",
    ]
