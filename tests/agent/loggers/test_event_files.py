import json
import math
import os
import random
import shutil
import struct
import time

import pytest

from polyaxon.agent.loggers import finding, tfrecords
from polyaxon.agent.loggers.sharing import is_from_local_job, is_from_pod
from tests.support.event_files import Writer, event, field, record, scalar


def test_the_checksum_is_that_of_the_standards_test_vector():
    crc = 0xE3069283  # CRC-32C of these digits

    assert tfrecords.checksum(b"123456789") == struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def test_scalars_in_both_folders_are_read_as_they_come_and_once(job):
    one, other = Writer(job.code / "runs/a").add("loss", 0.1, 1 / 3), Writer(job.outputs).add("acc", 0.5, start=-2)
    third = struct.unpack("<f", struct.pack("<f", 1 / 3))[0]

    assert job.read() == {"loss": [(0, 0.1), (1, third)], "acc": [(-2, 0.5)]}

    one.add("loss", math.inf, start=2**40)
    other.add("acc", 1, start=7)
    job.read()
    assert job.end() == {"loss": [(0, 0.1), (1, third), (2**40, math.inf)], "acc": [(-2, 0.5), (7, 1)]}
    assert job.warnings == []


@pytest.mark.parametrize("has_header", [True, False])
def test_a_file_that_grows_byte_by_byte_is_read_whole_without_a_warning(job, tmp_path, has_header):
    header = Writer(tmp_path / "elsewhere").path.read_bytes()
    content = header * has_header + b"".join(scalar("loss", 3 - step, step) for step in range(3))

    for size in range(len(content) + 1):
        (job.code / "events.out.tfevents.1.host").write_bytes(content[:size])
        job.read()

    assert job.end() == {"loss": [(0, 3), (1, 2), (2, 1)]}
    assert job.warnings == []


@pytest.mark.parametrize(
    ("tensor", "expected"),
    [
        (b"\x08\x01" + field(4, struct.pack("<f", 0.1)), [0.1]),
        (b"\x08\x01" + field(5, struct.pack("<f", 2.5)), [2.5]),
        (b"\x08\x02" + field(6, struct.pack("<d", 1 / 3)), [1 / 3]),
        (b"\x08\x09" + field(10, b"\xfe" + b"\xff" * 8 + b"\x01"), [-2]),
        (b"\x08\x13" + field(13, b"\x80\x78"), [1]),
        (b"\x08\x01", [0]),
        (b"\x08\x01" + field(2, field(2, b"\x08\x02")) + field(4, bytes(8)), []),
        (b"\x08\x07" + field(8, b"words"), []),
    ],
)
def test_a_tensor_with_one_number_is_a_scalar(job, tensor, expected):
    Writer(job.code).write(event(4, field(1, b"x") + field(8, tensor)))

    assert job.end().get("x", []) == [(4, value) for value in expected]


def test_a_tag_keeps_the_plugin_that_its_first_value_names(job):
    value, writer = field(1, b"curve") + field(8, b"\x08\x01" + field(4, bytes(4))), Writer(job.code)
    writer.write(event(0, value + field(9, field(1, field(1, b"pr_curves")))) + event(1, value))

    assert job.end() == {}


def test_folders_for_splits_are_in_the_name_even_before_the_second_exists(job):
    Writer(job.code / "logs/train").add("epoch_loss", 2).add("train/lr", 1)
    assert set(job.read()) == {"train/epoch_loss", "train/lr"}

    Writer(job.code / "logs/validation").add("epoch_loss", 3)

    assert job.end() == {"train/epoch_loss": [(0, 2)], "train/lr": [(0, 1)], "validation/epoch_loss": [(0, 3)]}
    assert job.warnings == []


def test_other_folders_are_never_merged_and_the_first_to_log_a_tag_keeps_it(job):
    later, first = Writer(job.code / "runs/a"), Writer(job.code / "runs/b")
    first.add("loss", 1)
    later.add("loss", 2).add("acc", 3)

    assert job.end() == {"loss": [(0, 1)], "a/loss": [(0, 2)], "acc": [(0, 3)]}
    assert job.warnings == [
        "several of its log folders have loss, so that of working-folder/runs/a is stored as a/loss"
    ]


def test_the_result_of_add_hparams_has_the_same_name_in_every_run(job):
    Writer(job.code / "runs/a").add("acc", 1)
    Writer(job.code / "runs/a/1767225600.123456").add("acc", 2)

    assert job.end() == {"acc": [(0, 1)], "hparams/acc": [(0, 2)]}
    assert job.warnings == []


def test_the_curves_of_add_scalars_are_named_by_their_keys(job):
    Writer(job.code / "runs")
    Writer(job.code / "runs/fit_loss_val").add("fit/loss", 1)
    Writer(job.code / "runs/acc/test").add("acc", 2)
    Writer(job.code / "lr_search").add("lr", 3)

    assert job.end() == {"fit/loss/val": [(0, 1)], "acc/test": [(0, 2)], "lr": [(0, 3)]}


def test_what_was_there_before_the_job_is_not_counted_even_if_it_is_copied(unstarted):
    uploaded = Writer(unstarted.code / "runs/old").add("loss", 9, 8)
    Writer(unstarted.outputs / "logs").add("loss", 7).write(b"torn")
    job = unstarted.start()

    shutil.copytree(unstarted.code / "runs", job.outputs / "runs")
    uploaded.add("acc", 1)
    Writer(job.code / "runs/old", "events.out.tfevents.2.host").add("loss", 1)

    assert job.end() == {"loss": [(0, 1)], "acc": [(0, 1)]}
    assert job.warnings == []


@pytest.mark.parametrize("place", [shutil.copytree, shutil.move])
@pytest.mark.parametrize("was_seen", [True, False])
def test_a_log_that_the_script_copies_or_moves_counts_once(job, place, was_seen):
    writer = Writer(job.code / "runs").add("loss", 3)
    if was_seen:
        job.read()
    writer.add("loss", 2, start=1)

    place(job.code / "runs", job.outputs / "kept")

    assert job.end() == {"loss": [(0, 3), (1, 2)]}


def test_the_logs_of_a_model_that_the_job_downloads_are_not_its_own(job):
    Writer(job.code / "bert/runs", at=time.time() - 3600).add("loss", 1)

    assert job.end() == {}
    assert job.warnings[0].endswith("was written before this job began, so its values are not stored")


def test_the_copies_of_the_working_folder_links_and_environments_are_left_alone(job, tmp_path):
    for folder in (job.outputs / "working-folder", job.code / "env/lib", job.code / ".git", tmp_path / "volume"):
        Writer(folder).add("loss", 1)
    (job.code / "env/pyvenv.cfg").touch()
    (job.code / "data").symlink_to(tmp_path / "volume")
    os.mkfifo(job.code / "events.out.tfevents.1.pipe")

    assert job.end() == {}


def test_a_torn_file_keeps_its_whole_records_and_is_reported_only_at_the_end(job):
    writer = Writer(job.code / "runs", "events.out.tfevents.1.host").add("loss", 3, 2)
    writer.write(scalar("loss", 1, 2)[:-7])
    job.read()
    assert job.warnings == []

    assert job.end() == {"loss": [(0, 3), (1, 2)]}
    assert job.warnings == [
        "'working-folder/runs/events.out.tfevents.1.host' breaks off within a record at byte"
        f" {writer.path.stat().st_size}; the values before it are stored"
    ]


@pytest.mark.parametrize(
    "damage",
    [b"no record at all", bytes(100_000), scalar("loss", 9, 9)[:20], scalar("loss", 9, 9)[:-1] + b"?", record(b"\xff")],
    ids=["text", "zeros", "cut", "checksum", "no event"],
)
def test_the_values_around_damage_are_stored_while_the_job_runs(job, damage):
    writer = Writer(job.code).add("loss", 3)
    offset = writer.path.stat().st_size
    writer.write(damage)
    writer.add("loss", 2, 1, start=1)
    job.read()

    assert job.read() == job.end() == {"loss": [(0, 3), (1, 2), (2, 1)]}
    (warning,) = job.warnings
    assert f"is damaged at byte {offset}; the values before and after" in warning


def test_random_bytes_in_files_and_in_records_harm_no_other_file(job):
    chance = random.Random(0)
    for number in range(20):
        (job.code / f"events.out.tfevents.{number}.host").write_bytes(chance.randbytes(5 * number**2))
    whole, writer = scalar("x", 1, 1)[12:-4], Writer(job.code / "mutants")
    for _ in range(2000):
        at = chance.randrange(len(whole))
        writer.write(record(whole[:at] + chance.randbytes(1) + whole[at + 1 :]))
    Writer(job.code / "good").add("loss", 1)

    assert job.end()["loss"] == [(0, 1)]
    assert len(job.warnings) == 5


def test_images_text_and_histograms_are_saved_as_media(job):
    def doubles(*numbers):
        return struct.pack(f"<{len(numbers)}d", *numbers)

    buckets = b"\x09" + doubles(1) + b"\x11" + doubles(3) + field(6, doubles(0, 2, 1e300)) + field(7, doubles(0, 4, 5))
    text = field(8, b"\x08\x07" + field(8, "é".encode())) + field(9, field(1, field(1, b"text")))
    writer = Writer(job.code)
    writer.write(event(3, field(1, b"val/cat") + field(4, field(4, b"\x89PNG" + bytes(70_000))), at=10))
    writer.write(event(4, field(1, b"w") + field(5, buckets), at=10) + event(5, field(1, b"..") + text, at=10))

    assert job.end() == {}
    saved = {str(path.relative_to(job.outputs))[:-13]: path.read_bytes()[:60] for path in job.outputs.rglob("*+*")}
    assert saved == {
        "logged-media/image/val%2Fcat/3+10000+7.1+master-0": b"\x89PNG" + bytes(56),
        "logged-media/histogram/w/4+10000+7.1+master-0+": b'{"edges": [1.0, 2.0, 3.0], "counts": [4.0, 5.0]}',
        "logged-media/text/%2E./5+10000+7.1+master-0": "é".encode(),
    }


def test_a_histogram_whose_buckets_shrink_towards_zero_is_saved_with_even_ones(job):
    limits, counts = struct.pack("<4d", -1e-12, 1e-12, 16, 32), struct.pack("<4d", 320, 7, 160, 0)
    buckets = b"\x09" + struct.pack("<d", -32) + b"\x11" + struct.pack("<d", 32) + field(6, limits) + field(7, counts)
    Writer(job.code).write(event(4, field(1, b"w") + field(5, buckets)))

    job.end()

    (saved,) = (json.loads(path.read_text()) for path in job.outputs.rglob("*.json"))
    assert saved["edges"] == list(range(-32, 33))
    assert saved["counts"][:31] + saved["counts"][33:] == [10] * 46 + [0] * 16
    assert sum(saved["counts"]) == 487


def test_a_search_lists_only_the_folders_that_have_changed(tmp_path, monkeypatch):
    for number in range(20):
        (tmp_path / f"class-{number}").mkdir()
        (tmp_path / f"class-{number}/image.png").touch()
    monkeypatch.setattr(finding, "CLOCK_TICK", 0.02)
    while time.time() - (tmp_path / "class-19").stat().st_ctime < 0.05:
        pass
    finder, listed, scandir = finding.LogFinder(str(tmp_path)), [], os.scandir
    assert finder.find() == []
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))

    writer = Writer(tmp_path / "class-3")

    assert finder.find() == [str(writer.path)]
    assert listed == [str(tmp_path / "class-3")]


def test_a_job_that_logs_nothing_leaves_its_spool_empty(job):
    assert job.end() == {}
    assert list(job.spool.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("events.out.tfevents.17.plx-a-7-1-worker-1.12.0", "worker-1"),
        ("events.out.tfevents.17.plx-a-7-1-worker-10.12.0.v2", "worker-10"),
        ("events.out.tfevents.17.mnist-worker-1", "worker-1"),
        ("events.out.tfevents.17.node-1.12.0", "master-0"),
        ("metrics.csv", "master-0"),
    ],
)
def test_a_log_on_a_shared_volume_belongs_to_one_pod(name, owner):
    replicas = ["master-0", "worker-1", "worker-10"]

    owners = [it for it in replicas if is_from_pod(f"/o/{name}", it, ["master", "worker"], is_first=it == "master-0")]

    assert owners == [owner]


def test_where_hosts_are_named_by_completion_a_log_belongs_to_the_pod_of_that_name():
    path, hosts = "/o/events.out.tfevents.17.demo-w-0-11.12.0", ["demo-w-0-0", "demo-w-0-1", "demo-w-0-11"]

    assert [host for host in hosts if is_from_pod(path, "w-0", ["w"], is_first=True, host=host)] == ["demo-w-0-11"]


@pytest.mark.parametrize(
    ("path", "owner"),
    [
        ("/o/events.out.tfevents.17.laptop.local.12.0", "worker-0"),
        ("/o/events.out.tfevents.17.10.0.0.1.12.3.v2", "worker-0"),
        ("/o/events.out.tfevents.17.laptop.12.0_suffix", "worker-0"),
        ("/o/events.out.tfevents.17.laptop.123.0", "master-0"),
        ("/o/x/events.out.tfevents.17.laptop", "worker-0"),
        ("/o/version_1/metrics.csv", "worker-0"),
        ("/o/version_0/metrics.csv", "master-0"),
    ],
)
def test_a_log_of_a_local_gang_belongs_to_one_job(tmp_path, path, owner):
    (tmp_path / "worker-0").mkdir()
    (tmp_path / "worker-0/writers").write_bytes(b"12\0/o/x/events.out.tfevents.17.laptop\0/o/version_1\0")

    owners = [it for it in ("master-0", "worker-0") if is_from_local_job(path, tmp_path / it, is_first=it[0] == "m")]

    assert owners == [owner]
