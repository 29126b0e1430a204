import os
import shutil

import pytest

ROWS = "epoch,loss,step\r\n0,3.0,4\r\n0,2.0,9\r\n1,1.0,14\r\n"
LOSS = [(4, 3), (9, 2), (14, 1)]


def write(folder, text, mode="w"):
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "metrics.csv").open(mode, newline="") as file:
        file.write(text)


def test_rows_count_once_however_much_of_a_rewrite_is_seen(job):
    folder = job.code / "lightning_logs/version_0"
    write(folder, ROWS)
    assert job.read()["loss"] == LOSS

    wider = "acc,epoch,loss,step\r\n,0,3.0,4\r\n,0,2.0,9\r\n,1,1.0,14\r\n0.5,1,,14\r\n"
    for size in range(len(wider) + 1):
        write(folder, wider[:size])
        job.read()
    write(folder, ",2,nan,19\r\n", "a")

    found = job.end()
    assert (found["loss"][:3], str(found["loss"][3:]), found["acc"]) == (LOSS, "[(19, nan)]", [(14, 0.5)])
    assert job.warnings == []


def test_rows_that_are_read_together_have_times_in_their_order(job):
    write(job.code / "version_0", ROWS)

    job.end()

    first, second, third = (line["time"] for line in job.lines)
    assert first < second < third < first + 0.001


def test_a_file_that_is_not_lightnings_is_left_alone(job):
    write(job.code / "results", ROWS)
    write(job.code / "version_0", "name,score\r\na,1\r\n")

    assert job.end() == {}


def test_the_params_beside_a_log_are_passed_on_once(job):
    for folder in (job.code / "logs/named", job.code / "downloaded"):
        folder.mkdir(parents=True)
        (folder / "hparams.yaml").write_text(f"from: {folder.name}\n")
        os.utime(folder / "hparams.yaml", (0, 0))
    write(job.code / "logs/named", "\ufeff" + ROWS)
    job.read()

    assert job.end()["loss"] == LOSS
    assert [line["hparams"] for line in job.lines if "hparams" in line] == ["from: named\n"]


def test_an_uploaded_log_is_not_counted_but_a_seeded_run_that_repeats_it_is(unstarted):
    write(unstarted.code / "logs/version_0", ROWS)
    job = unstarted.start()
    shutil.copytree(job.code / "logs", job.outputs / "logs", copy_function=shutil.copy)
    assert job.read() == {}

    write(job.code / "logs/version_1", ROWS)

    assert job.end()["loss"] == LOSS


@pytest.mark.parametrize(
    ("text", "expected"),
    [(ROWS + "1,0.5,19\r\n", [(19, 0.5)]), (ROWS, LOSS), ("loss,step\r\n7,0\r\n", [(0, 7)])],
    ids=["continued", "repeated", "replaced"],
)
def test_of_a_restored_log_only_what_this_job_wrote_counts(unstarted, text, expected):
    write(unstarted.code / "version_0", ROWS)
    os.utime(unstarted.code / "version_0/metrics.csv", (1, 1))
    job = unstarted.start()

    write(job.code / "version_0", text)

    assert job.end()["loss"] == expected


@pytest.mark.parametrize("place", [shutil.copytree, shutil.move])
def test_a_log_that_the_script_copies_or_moves_counts_once(job, place):
    write(job.code / "logs/version_0", ROWS)
    job.read()
    write(job.code / "logs/version_0", "1,0.5,19\r\n", "a")

    place(job.code / "logs", job.outputs / "logs")

    assert {name: found for name, found in job.end().items() if "loss" in name} == {"loss": [*LOSS, (19, 0.5)]}


def test_two_trainers_that_begin_alike_are_kept_apart(job):
    for version, loss in enumerate("32"):
        write(job.code / f"version_{version}", "lr,step\r\n0.1,0\r\n")
        job.read()
        write(job.code / f"version_{version}", f"loss,lr,step\r\n,0.1,0\r\n{loss},,1\r\n")
        job.read()

    assert job.end() == {"lr": [(0, 0.1)], "loss": [(1, 3)], "version_1/lr": [(0, 0.1)], "version_1/loss": [(1, 2)]}


def test_bad_and_torn_rows_are_reported_and_the_others_stored(job):
    write(job.code / "version_0", "loss,step\n3,0\n1,2,3\n\n\0\xff,x\n2,1\n1,")

    assert job.end() == {"loss": [(0, 3), (1, 2)]}
    assert [warning.removeprefix("'working-folder/version_0/metrics.csv' ") for warning in job.warnings] == [
        "has a row that does not fit its header; the other rows are stored",
        "breaks off within a row; the rows before it are stored",
    ]
