import time

import pytest

from polyaxon.backends.base import Attempt
from polyaxon.server.experiments.models import Experiment, storage
from polyaxon.server.metrics import matching, printed, recording
from polyaxon.storage.logs import records
from tests.server.reconciling import to_the_end
from tests.server.tracked import lines, report

pytestmark = pytest.mark.usefixtures("database")

PAIRS = r"([\w/]+)=(\S+)"


@pytest.fixture
def running(submit):
    def start(*patterns, workers=0, **section):
        experiment = submit(workers=workers, metrics={"patterns": list(patterns or [PAIRS]), **section})
        Experiment.objects.filter(pk=experiment.pk).update(status="running")
        storage().begin_logs(experiment.pk, experiment.attempt)
        return experiment

    return start


def write(experiment, text, job="master-0", *, ends=True):
    stamp, text = records.stamp_now(), text.encode()
    batch = records.split_line(stamp, text) if ends else [records.Record(stamp, records.PIECE, text)]
    with storage().job_log(experiment.pk, experiment.attempt, job).open("ab") as log:
        log.write(b"".join(map(bytes, batch)))


def stored(client, experiment, key="value"):
    found = client.get(f"/api/v1/experiments/{experiment.pk}/metrics/").json()
    return {name: [point[key] for point in points] for name, points in found.items()}


def warnings(client, experiment):
    found = client.get(f"/api/v1/experiments/{experiment.pk}/statuses/").json()["results"]
    return [entry["message"] for entry in found if entry["reason"] == "warning"]


def test_what_a_job_prints_is_stored_by_the_time_that_it_has_ended(submit, ada):
    script = r"printf 'epoch 3: loss 0.5\n'; printf 'epoch 7: loss 0.25' >&2"

    experiment = to_the_end(submit(script, metrics={"patterns": r"epoch (?P<step>\d+): loss (?P<loss>\S+)"}))

    assert stored(ada, experiment) == {"loss": [0.5, 0.25]}
    assert stored(ada, experiment, "step") == {"loss": [3, 7]}


@pytest.mark.sql
def test_each_point_is_stored_once_whoever_reads_the_log_and_however_often(running, ada):
    experiment, monitor = running(), printed.PrintedMetrics()
    write(experiment, "loss=1 loss=2 device=cpu")
    monitor.read()
    assert stored(ada, experiment) == {"loss": [1, 2]}

    write(experiment, "\x1b[32mloss=3\x1b[0m")
    printed.PrintedMetrics().read()
    printed.drain(experiment)
    monitor.read()

    assert stored(ada, experiment) == {"loss": [1, 2, 3]}


def test_a_progress_bar_counts_as_it_is_drawn_and_half_a_number_never_does(running, ada):
    experiment = running()
    write(experiment, "loss=0.9\rloss=0.8\rloss=0.", ends=False)
    printed.drain(experiment)
    assert stored(ada, experiment) == {"loss": [0.9, 0.8]}

    write(experiment, "7", ends=False)
    printed.drain(experiment)
    write(experiment, "5")
    printed.drain(experiment)

    assert stored(ada, experiment) == {"loss": [0.9, 0.8, 0.75]}


@pytest.mark.parametrize("between", ["\r\x1b[K", "\r\x1b[2K\x1b[?25l", "\x1b[A", "\x1b[1G", "\b\b\b\b"])
def test_a_terminals_codes_are_no_part_of_a_name_or_a_value(running, ada, between):
    experiment = running(names=["val_loss"])
    write(experiment, f"val_loss=0.5{between}\x1b[1mval\x1b(B\x1b[m_loss=\x1b[31m\x1b[K0.25{between}3/10")

    printed.drain(experiment)

    assert stored(ada, experiment) == {"val_loss": [0.5, 0.25]}


def test_a_huge_line_loses_no_point(running, ada):
    experiment = running()
    write(experiment, "x" * 10**6 + " " + " ".join(f"{'.' * 50} loss={number}" for number in range(3000)))

    printed.drain(experiment)

    assert experiment.series.get().count == 3000
    assert stored(ada, experiment)["loss"][-1] == 2999


@pytest.mark.parametrize(("replicas", "values"), [([], [0]), (["worker"], [1, 2]), (["master", "worker-1"], [0, 2])])
def test_only_the_chosen_replicas_report_and_only_the_declared_names(running, replicas, values):
    experiment = running(workers=2, replicas=replicas, names=["loss"])
    jobs = ["master-0", "worker-0", "worker-1"]
    for number, job in enumerate(jobs):
        write(experiment, f"loss={number} val_loss=9", job)

    printed.PrintedMetrics().read()
    printed.drain(experiment)

    assert sorted(experiment.series.values_list("job", "name", "count")) == [(jobs[at], "loss", 1) for at in values]


def test_a_pattern_that_would_backtrack_for_ever_takes_no_time(running, ada):
    experiment, began = running(r"((?:a+)+)+=(\d+)$"), time.thread_time()
    write(experiment, "a" * 5000 + "=1!")
    write(experiment, "aa=2")

    printed.drain(experiment)

    assert stored(ada, experiment) == {"aa": [2]}
    assert time.thread_time() - began < 2


def test_patterns_that_are_too_slow_are_given_up_with_a_warning(running, ada, monkeypatch):
    monkeypatch.setattr(matching, "MAX_SECONDS", 0.2)
    experiment = running(PAIRS, r"(a)(.*z)?")
    for line in ["loss=1", *["a" * 30_000] * 50, "loss=2"]:
        write(experiment, line)

    printed.drain(experiment)
    printed.drain(experiment)

    assert stored(ada, experiment) == {"loss": [1]}
    assert warnings(ada, experiment) == [
        "master-0: its metrics' patterns are too slow, so no more are read; make them simpler"
    ]


def test_a_run_whose_metrics_were_given_up_does_not_succeed(submit, monkeypatch):
    monkeypatch.setattr(matching, "MAX_SECONDS", -1)

    experiment = to_the_end(submit("echo loss=1", metrics={"patterns": PAIRS}))

    assert (experiment.status, experiment.reason) == ("failed", "outputs_lost")
    assert "master-0 ended well, but its patterns were too slow" in experiment.message


def test_the_lines_of_a_file_are_matched_and_stored_once(running, ada):
    experiment = running()
    spool = [lines({"text": f"loss={number}", "time": 5.0}) for number in (1, 1, 2)]

    for count in (2, 3):
        recording.receive(Attempt(experiment.pk, 1), "master-0", b"".join(spool[:count]), "a", 0)

    assert stored(ada, experiment) == {"loss": [1, 1, 2]}


def test_a_loggers_metric_does_not_mix_with_a_declared_one(running, ada):
    experiment = running(names=["accuracy"])
    write(experiment, "accuracy=0.7")

    report(experiment, {"via": "events", "step": 0, "metrics": {"accuracy": 0.99, "loss": 1}})
    printed.drain(experiment)

    assert stored(ada, experiment) == {"accuracy": [0.7], "events/accuracy": [0.99], "loss": [1]}
