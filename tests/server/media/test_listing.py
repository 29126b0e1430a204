import json
from types import SimpleNamespace

import pytest
from django.utils import timezone

from polyaxon import tracking
from polyaxon.agent.files import folder
from polyaxon.server.artifacts.outputs import local_path
from polyaxon.server.experiments.models import Experiment, OutputsFolder
from polyaxon.server.media import listing

UUID = "0a1b2c3d-0000-4000-8000-0123456789ab"


@pytest.fixture
def as_job(run, monkeypatch):
    """Has this process log as a replica of the run."""

    def become(attempt=1, replica="master", pk=run.experiment.pk):
        local_path(run.experiment).mkdir(parents=True, exist_ok=True)
        env = {"EXPERIMENT_INFO": "{}", "RUN_OUTPUTS_PATH": local_path(run.experiment), "EXPERIMENT_ID": pk}
        for name, value in (env | {"ATTEMPT": attempt, "TASK_INFO": json.dumps({"type": replica, "index": 0})}).items():
            monkeypatch.setenv(f"POLYAXON_{name}", str(value))

    become()
    return become


def series(run):
    return {it["name"]: (it["kind"], it["steps"]) for it in run.get("media").json()["results"]}


def texts(run, **query):
    files = run.get("media/files", **query).json()["results"]
    return [(it["step"], it["replica"], (local_path(run.experiment) / it["path"]).read_text()) for it in files]


def test_what_is_logged_is_listed_by_name_with_its_steps_in_order(run, as_job):
    for step in (10, 9, -1):
        tracking.log_image("val/100% <b>", [[0.5]], step, caption="one")
    tracking.log_audio("clip", [0.0], 1, sample_rate=8000)
    tracking.log_table("rows", [[1]], 2)
    tracking.log_histogram("weights", [1, 2], 3)
    tracking.log_text(".note", "x", 4)
    tracking.log_html("page", "<p>", 5)

    assert series(run) == {
        ".note": ("text", [4]),
        "clip": ("audio", [1]),
        "page": ("html", [5]),
        "rows": ("table", [2]),
        "val/100% <b>": ("image", [-1, 9, 10]),
        "weights": ("histogram", [3]),
    }
    ((file,),) = (it["files"] for it in run.get("media", name="val/100% <b>").json()["results"])
    assert run.get("outputs/file", path=file["path"])["Content-Type"] == "image/png"
    assert run.get("outputs/preview", path=file["caption_path"]).json()["text"] == "one"


@pytest.mark.parametrize(("asked", "found"), [({}, 20), ({"step": 20}, 20), ({"step": 19}, 10), ({"step": 9}, None)])
def test_a_missing_step_gives_the_nearest_earlier_one(run, as_job, asked, found):
    for step in (10, 20):
        tracking.log_text("a", f"at {step}", step)

    (one,) = run.get("media", **asked).json()["results"]
    assert (one["step"], [file["step"] for file in one["files"]]) == (found, [found] if found else [])


def test_replicas_and_calls_add_to_a_step_and_a_restart_replaces_it(run, as_job):
    for replica in ("worker", "master"):
        as_job(replica=replica)
        for step, text in ((1, "a"), (1, "b"), (2, "lost")):
            tracking.log_text("note", text, step)
    as_job(attempt=2)
    tracking.log_text("note", "again", 2)

    first = [(1, replica, text) for replica in ("master-0", "worker-0") for text in "ab"]
    assert texts(run) == [*first, (2, "master-0", "again")]


def test_a_resumed_run_has_its_origins_media_and_the_origin_only_its_own(run, as_job):
    tracking.log_text("note", ["first"], 1)
    tracking.log_text("note", "second", 2)
    origin = run.experiment
    Experiment.objects.update(status="stopped")
    resumed = Experiment.objects.get(pk=run.user.post(f"/api/v1/experiments/{origin.pk}/resume/").json()["id"])
    as_job(pk=resumed.pk)
    tracking.log_text("note", "resumed", 2)

    assert [text for *_, text in texts(run)] == ["first", "second"]
    run.experiment = resumed
    assert [text for *_, text in texts(run)] == ["first", "resumed"]


def test_other_clients_files_are_found_by_their_names(run):
    table = '{"columns":["a"],"data":[[1]]}'
    paths = [
        f"images/val~x+step+3+timestamp+1700000000000+{UUID}.png",
        f"images/val~x+step+3+timestamp+1700000000000+{UUID}+compressed.webp",
        f"images/val#x%step%1%timestamp%1700000000000%{UUID}.png",
        "figures/cm_epoch_2.png",
        "figures/cm_epoch_10.png",
        "audio/step-5/a.wav",
        "epoch=1-step=300.txt",
        "class_3.png",
        "timestep_4.svg",
        "config.json",
        "report.html",
    ]
    left_out = [f"table_images/t/{UUID}.png", "model/MLmodel", "model/requirements.txt", ".git/a.txt", "model.pt"]
    left_out += ["wandb/offline-run-20260101_120000-ab/files/media/images/a_7_ab.png", "working-folder/vocab.txt"]
    run.save(dict.fromkeys([*paths, *left_out], "x") | {"t.json": table, "none.txt": ""})

    assert series(run) == {
        "val/x": ("image", [1, 3]),
        "figures/cm_epoch_*.png": ("image", [2, 10]),
        "audio/step-*/a.wav": ("audio", [5]),
        "epoch=*-step=*.txt": ("text", [300]),
        "class_3.png": ("image", []),
        "timestep_4.svg": ("image", []),
        "config.json": ("text", []),
        "report.html": ("html", []),
        "t.json": ("table", []),
    }
    assert [file["path"] for file in run.get("media/files", name="val/x", step=5).json()["results"]] == paths[:1]


def test_large_outputs_are_walked_once_in_a_while_and_logged_media_each_time(run, as_job, monkeypatch):
    (data := local_path(run.experiment) / "data").mkdir()
    for index in range(2000):
        (data / f"{index}.png").write_bytes(b"x")
    run.save({"z/step_1.png": "x"})
    clock, looked_at, entry = SimpleNamespace(monotonic=lambda: 0), [], folder._entry
    monkeypatch.setattr(listing, "time", clock)
    monkeypatch.setattr(folder, "_entry", lambda *found: looked_at.append(found) or entry(*found))
    first = run.get("media").json()
    assert (len(first["results"]), first["left_out"], first["results"][0]["name"]) == (200, 1801, "z/step_*.png")

    tracking.log_text("note", "x", 1)
    run.save({"z/step_2.png": "x"})
    looked_at.clear()
    assert (series(run)["note"], len(looked_at)) == (("text", [1]), 1)
    clock.monotonic = lambda: 4
    assert series(run)["z/step_*.png"] == ("image", [1, 2])

    run.save({"z/step_3.png": "x"})
    Experiment.objects.update(finished_at=timezone.now())
    assert series(run)["z/step_*.png"] == ("image", [1, 2, 3])


def test_files_come_in_pages(run, as_job, monkeypatch):
    monkeypatch.setattr("polyaxon.server.api.views.media.PAGE", 2)
    for step in range(3):
        tracking.log_text("a", "x", step)

    first = run.get("media/files").json()
    second = run.user.get(first["next"]).json()
    assert ([file["step"] for file in first["results"] + second["results"]], second["next"]) == ([0, 1, 2], None)


def test_an_unknown_name_and_expired_outputs_are_said_so(run):
    assert "has no media named 'nope'" in run.get("media/files", name="nope").json()["detail"]
    OutputsFolder.objects.update(expired_at=timezone.now())
    assert (run.get("media").status_code, "expired on" in run.get("media").json()["detail"]) == (409, True)


@pytest.mark.parametrize(
    ("asked", "status", "content", "part"),
    [
        ("bytes=2-", 206, b"234", "bytes 2-4/5"),
        ("bytes=0-0", 206, b"0", "bytes 0-0/5"),
        ("bytes=3-99", 206, b"34", "bytes 3-4/5"),
        ("bytes=9-", 200, b"01234", None),
        ("bytes=0-1,3-4", 200, b"01234", None),
    ],
)
def test_a_player_can_seek(run, asked, status, content, part):
    run.save({"a.wav": "01234"})
    response = run.get("outputs/file", {"Range": asked}, path="a.wav")

    assert (response.status_code, run.bytes_of(response), response.get("Content-Range")) == (status, content, part)
    assert response["Content-Type"] == "audio/wav"
