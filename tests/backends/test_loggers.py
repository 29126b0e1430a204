"""Event files become metrics on every backend. The jobs write them with the standard library."""

import base64
from pathlib import Path

import pytest

from tests.support import event_files

WRITER = {"event_files.py": Path(event_files.__file__).read_bytes()}
PYTHON = {"image": "python:3.11-slim"}
BEGIN = "import os, time\nfrom event_files import *\nOUT = os.environ['POLYAXON_RUN_OUTPUTS_PATH']\n"

pytestmark = pytest.mark.slow


def points(platform, pk):
    found = platform.json("metrics", pk, "--points", 1000)
    return {name: sorted((p["job"], p["attempt"], p["step"], p["value"]) for p in its) for name, its in found.items()}


def test_scalars_show_while_the_job_runs_and_the_last_are_stored_before_its_end(anywhere, tmp_path):
    uploaded = event_files.Writer(tmp_path).add("loss", 99).path
    script = """
import signal
writer = Writer("runs").add("loss", 3)
Writer(OUT + "/validation").add("loss", 4)
def finish(*_):
    writer.add("loss", 2, start=1)
    writer.write(event(1, field(1, b"cat") + field(4, field(4, b"\\x89PNG"))) + scalar("loss", 1, 2)[:-5])
    os._exit(0)
signal.signal(signal.SIGTERM, finish)
print("ready")
time.sleep(200)
"""
    files = {**WRITER, "train.py": BEGIN + script, uploaded.name: uploaded.read_bytes()}
    pk = anywhere.submit("python3 train.py", files=files, build=PYTHON)
    anywhere.until(pk, lambda seen: seen["metrics"] == {"loss": 3, "validation/loss": 4})
    anywhere.until_logged(pk, "ready")

    anywhere.client.stop(pk)

    assert anywhere.end_of(pk)["metrics"] == {"loss": 2, "validation/loss": 4}
    assert points(anywhere, pk)["loss"] == [("master-0", 1, 0, 3), ("master-0", 1, 1, 2)]
    assert ["breaks off within a record" in warning for warning in anywhere.warnings(pk)] == [True]
    assert [file for file in anywhere.client.outputs(pk) if file["path"].startswith("logged-media/image/cat/1+")]


@pytest.mark.extended
def test_a_later_attempt_and_a_resumed_run_count_only_their_own(anywhere):
    script = """
number = len(os.listdir(OUT + "/logs")) if os.path.exists(OUT + "/logs") else 0
for folder, tag in (("runs", "loss"), (OUT + "/logs", "acc")):
    Writer(folder, f"events.out.tfevents.{number}.host").add(tag, number, start=number)
raise SystemExit(number == 0)
"""
    files, again = {**WRITER, "train.py": BEGIN + script}, {"max_restarts": 1}
    first = anywhere.run("python3 train.py", files=files, build=PYTHON, environment=again)

    resumed = anywhere.json("resume", first["id"], "--wait")

    expected = [("master-0", 1, 0, 0), ("master-0", 1, 2, 2), ("master-0", 2, 1, 1)]
    assert points(anywhere, resumed["id"]) == {"loss": expected, "acc": expected}


@pytest.mark.extended
def test_replicas_that_share_a_folder_count_only_their_own(platform):
    script = """
rank = int(os.environ["RANK"])
Writer(f"{OUT}/rank{rank}").add("loss", rank)
Writer("runs").add("acc", rank)
if rank:
    Writer(f"{OUT}/other", "events.out.tfevents.1.elsewhere").add("unclaimed", 5)
open(f"{OUT}/done{rank}", "w").close()
while not os.path.exists(f"{OUT}/done{1 - rank}"):
    time.sleep(0.05)
"""
    ended = platform.run("python3 train.py", files={**WRITER, "train.py": BEGIN + script}, build=PYTHON, workers=1)

    own = [("master-0", 1, 0, 0), ("worker-0", 1, 0, 1)]
    assert points(platform, ended["id"]) == {"loss": own, "acc": own, "unclaimed": [("master-0", 1, 0, 5)]}


@pytest.mark.cluster
@pytest.mark.extended
@pytest.mark.parametrize(("server", "image"), [("kubernetes", PYTHON["image"]), ("unshared", "unprivileged:test")])
def test_a_pod_without_code_logs_to_its_outputs_as_any_user(request, server, image):
    platform = request.getfixturevalue(server)
    cat = event_files.event(1, event_files.field(1, b"cat") + event_files.field(4, event_files.field(4, b"\x89PNG")))
    content = base64.b64encode(event_files.scalar("loss", 2, 1) + cat).decode()
    cmd = [
        "cd $POLYAXON_RUN_OUTPUTS_PATH",
        f"echo {content} | base64 -d > events.out.tfevents.1.host",
        "until [ -d logged-media/image/cat ]; do sleep 0.1; done",
        "touch logged-media/image/its-own",
    ]

    ended = platform.run(cmd, build={"image": image})

    assert (ended["status"], ended["metrics"]) == ("succeeded", {"loss": 2}), platform.logs(ended["id"])


def test_a_sweep_ranks_by_what_its_trials_log_in_two_ways_as_their_last_act(local):
    script = """
import sys
from polyaxon import tracking
values = [(float(sys.argv[1]) - 2) ** 2 + 1 / (step + 3) for step in range(3)]
for step, value in enumerate(values[:2]):
    tracking.log_metrics(step=step, loss=value)
Writer("runs").add("loss", *values)
"""
    search = {
        "matrix": {"x": {"values": [1, 2, 4]}},
        "grid_search": {"metric": {"name": "loss", "optimization": "minimize"}},
    }
    files = {**WRITER, "train.py": BEGIN + script}

    best = local.run("python3 train.py {{ x }}", files=files, kind="group", hptuning=search)["best"]

    assert local.get(best["id"])["params"] == {"x": 2}
    assert [point[2:] for point in points(local, best["id"])["loss"]] == [(0, 1 / 3), (1, 1 / 4), (2, 0.2)]
