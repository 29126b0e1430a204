"""Logs on their way through a bucket, between machines that share nothing else."""

import os

import pytest

from polyaxon.storage import shipping
from polyaxon.storage.layout import Storage
from polyaxon.storage.logs import files, records
from polyaxon.storage.logs.records import END, LINE, Record

JOB = (7, 1, "master-0")


@pytest.fixture
def machine(store, tmp_path):
    Storage(tmp_path / "worker", store).begin_logs(7, 1)
    return lambda name: Storage(tmp_path / name, store)


def write(storage, *texts, flag=LINE):
    with storage.job_log(*JOB).open("ab") as log:
        log.writelines(bytes(Record(records.stamp_now(), flag, text.encode())) for text in texts)


def read(storage):
    storage.fetch_logs(7, 1, ["master-0"])
    return [record.text.decode() for _, record in files.forwards(storage.job_log(*JOB))]


def writer(storage):
    shipper = storage.shipper(*JOB)
    shipper.take_over()
    return shipper


def objects(store):
    return [entry.path.removeprefix("logs/7/1/") for entry in store.entries()]


def test_a_reader_follows_a_log_through_its_segments_to_the_whole(machine, store, monkeypatch):
    monkeypatch.setattr(shipping, "SEGMENT", 100)
    monitor, api, lines = machine("monitor"), machine("api"), [f"line {n}" for n in range(7)]
    shipper = writer(monitor)
    for count, line in enumerate(lines, start=1):
        write(monitor, line)
        shipper.ship()
        assert read(api) == lines[:count]
    assert len(objects(store)) == 1 + 3
    assert read(machine("late")) == lines

    write(monitor, "last")
    shipper.finish()

    assert objects(store) == ["begun", "master-0.log"]
    assert read(api) == read(machine("later")) == [*lines, "last"]


def test_half_a_record_is_not_shipped(machine):
    monitor = machine("monitor")
    shipper = writer(monitor)
    write(monitor, "whole")
    with monitor.job_log(*JOB).open("ab") as log:
        log.write(b"2030-01")

    shipper.ship()

    assert read(machine("api")) == ["whole"]
    assert machine("api").job_log(*JOB).read_bytes().endswith(b"whole\n")


def test_a_monitor_that_starts_again_keeps_what_it_had_not_shipped(machine):
    monitor = machine("monitor")
    shipper = writer(monitor)
    write(monitor, "shipped")
    shipper.ship()
    write(monitor, "not yet")

    writer(monitor).finish()

    assert read(machine("api")) == ["shipped", "not yet"]


@pytest.mark.parametrize("unshipped", [["a"], ["a long line that was never shipped"] * 3])
def test_a_monitor_that_comes_back_goes_on_from_what_another_has_shipped(machine, unshipped):
    first, second = machine("first"), machine("second")
    shipper = writer(first)
    write(first, "one")
    shipper.ship()
    write(first, *unshipped)

    shipper = writer(second)
    write(second, "two")
    shipper.ship()
    shipper = writer(first)
    write(first, "three")
    shipper.finish()

    assert read(machine("api")) == ["one", "two", "three"]


def test_a_log_counts_as_closed_only_once_the_bucket_has_it_whole(machine):
    monitor, worker = machine("monitor"), machine("worker")
    shipper = writer(monitor)
    write(monitor, *["x" * 10_000] * 200, "last words")
    write(monitor, "", flag=END)
    shipper.ship()
    assert not files.is_closed(worker.log_ending(*JOB))
    assert not files.is_closed(monitor.log_ending(*JOB))

    shipper.finish()

    ending = worker.log_ending(*JOB)
    assert files.is_closed(ending)
    assert files.last_lines(ending, 1)[0][1] == "last words"
    assert ending.stat().st_size < monitor.job_log(*JOB).stat().st_size


def test_what_is_shipped_after_a_deletion_does_not_stay(machine, store):
    monitor, api = machine("monitor"), machine("api")
    shipper = writer(monitor)
    write(monitor, "one")
    shipper.ship()
    monitor.store_last_status(*JOB, "{}")
    assert read(api) == ["one"]
    assert api.last_status(*JOB) == b"{}"

    api.remove_logs(7)

    for step in (shipper.finish, lambda: writer(monitor), lambda: monitor.store_last_status(*JOB, "{}")):
        with pytest.raises(FileNotFoundError):
            step()
    assert objects(store) == []
    assert not api.logs(7).exists()
    assert api.last_status(*JOB) is None


def test_a_working_copy_is_evicted_once_it_is_both_safe_and_unused(machine):
    monitor = machine("monitor")

    def is_kept(*, unused):
        if unused:
            os.utime(monitor.attempt_logs(7, 1), (0, 0))
        monitor.evict_logs()
        return monitor.logs(7).exists()

    shipper = writer(monitor)
    write(monitor, "one")
    assert is_kept(unused=True)
    shipper.finish()
    assert is_kept(unused=False)
    assert not is_kept(unused=True)
    assert read(monitor) == ["one"]

    machine("api").remove_logs(7)
    assert not is_kept(unused=True)


def test_a_folders_logs_are_never_evicted(tmp_path):
    storage = Storage(tmp_path)
    storage.begin_logs(7, 1)
    write(storage, "one")
    os.utime(storage.attempt_logs(7, 1), (0, 0))

    storage.evict_logs()

    assert read(storage) == ["one"]
