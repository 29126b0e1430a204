"""A script with one run is its job, and a loop of runs is so many children."""

import io
import os
import re

import pytest

from polyaxon.agent.files import store
from polyaxon.agent.files.folder import Entry
from polyaxon.backends.base import Attempt
from polyaxon.server.artifacts.outputs import set_aside, store_of
from polyaxon.server.experiments.models import Experiment, OutputsFolder
from polyaxon.server.integrations.mlflow import first_runs, lifecycle, runs
from polyaxon.server.integrations.mlflow.models import MlflowExperiment, Record
from polyaxon.server.metrics import reading, recording
from polyaxon.server.registry import logged
from polyaxon.spec.attachments import Volume
from tests.server.integrations.mlflow.calling import (
    ARTIFACTS,
    content_of,
    data,
    end,
    error,
    files,
    fresh,
    get,
    info,
    job_of,
    log,
    new_experiment,
    pairs,
    point,
    post,
    put,
    start,
    values,
)

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

GIVEN = {"layers": [8, 4], "lr": 0.1, "commit": "123"}


def loop(job, numbers=(1, 2, 3), **fields):
    ids = []
    for number in numbers:
        ids.append(run := start(job, f"C={number}", **fields))
        log(job, run, [point(number), point(number / 2, 1)], {"C": str(number), "lr": "0.5"}, {"n": str(number)})
        put(job, run, "plot.txt", str(number).encode())
        end(job, run)
    return ids


def seen(run):
    run = fresh(run)
    return run.name, run.params, run.metrics, run.tags, [entry.path for entry in store_of(run.outputs).entries()]


def test_a_single_run_records_into_its_job_and_keeps_its_own_name_for_mlflow(ada, job, managed):
    Experiment.objects.update(name="nightly")

    (run,) = loop(job, [1])

    assert Experiment.objects.count() == 1
    assert seen(managed) == ("nightly", GIVEN | {"C": 1, "lr": 0.5}, {"loss": 0.5}, ["n=1"], ["plot.txt"])
    assert fresh(managed).status == "running"
    assert [info(ada, run)[key] for key in ("run_id", "run_name", "status")] == [run, "C=1", "FINISHED"]
    assert Record.objects.get().params == {}


@pytest.mark.parametrize("name", ["", "nightly"])
def test_each_run_of_a_loop_is_a_child_with_only_its_own_data(ada, job, managed, name):
    Experiment.objects.update(name=name)

    ids = loop(job)

    children = list(managed.children.order_by("pk"))
    assert [child.uuid.hex for child in children] == ids
    assert list(map(seen, children)) == [
        (f"C={n}", {"C": n, "lr": 0.5}, {"loss": n / 2}, [f"n={n}"], ["plot.txt"]) for n in (1, 2, 3)
    ]
    assert [child.status for child in children] == ["succeeded"] * 3
    assert [values(ada, run) for run in ids] == [[1, 0.5], [2, 1], [3, 1.5]]
    assert [content_of(ada.get(f"{ARTIFACTS}/{run}/plot.txt")) for run in ids] == [b"1", b"2", b"3"]
    assert ["mlflow.parentRunId" in data(ada, run, "tags") for run in ids] == [False] * 3
    assert seen(managed) == (name, GIVEN, {}, [], [])
    assert fresh(managed).param_conflicts == {}
    assert (managed.series.count(), managed.summaries.count(), managed.mlflow_tags.count()) == (0, 0, 0)
    assert sorted(managed.indexed_params.values_list("name", flat=True)) == sorted(GIVEN)
    assert set(runs.within(MlflowExperiment.objects.all())) == set(children)


def test_a_loop_shows_in_the_list_and_on_its_jobs_page(ada, job, managed, client):
    first, *_ = loop(job)
    start(job, "fold", tags={"mlflow.parentRunId": first})
    client.force_login(managed.user)

    listed = ada.get("/api/v1/projects/ada/experiments/", {"query": "independent:true"}).json()["results"]
    shown = ada.get(f"/api/v1/experiments/{managed.pk}/").json()["runs"]
    page = client.get(f"/experiments/{managed.pk}/").content.decode()

    assert [row["name"] for row in listed] == ["C=3", "C=2", "C=1", None]
    assert [(row["name"], row["params"], row["metrics"]) for row in shown["results"]] == [
        (f"C={n}", {"C": n}, {"loss": n / 2}) for n in (1, 2, 3)
    ]
    assert f'href="/compare/?ids={",".join(str(row["id"]) for row in shown["results"])}"' in page


def test_the_first_run_takes_along_its_times_status_description_datasets_models_and_nested_runs(job, managed):
    begun = round(managed.created_at.timestamp()) * 1000 + 2000
    first = start(job, tags={"mlflow.note.content": "Why"}, start_time=begun, user_id="grace")
    nested = start(job, "fold", tags={"mlflow.parentRunId": first})
    post(job, "runs/log-inputs", first, datasets=[{"dataset": {"name": "iris", "digest": "1"}}])
    model = logged.create(managed.user, managed.project, "1", "model", run=managed, source_run_id=first)
    logged.link(managed.pk, model.pk, is_output=True, step=0)
    end(job, first, "FAILED", end_time=begun + 5000)
    before = get(job, "runs/get", first).json()["run"]

    start(job)

    after, child = get(job, "runs/get", first).json()["run"], Experiment.objects.get(uuid=first)
    assert after["info"] == before["info"] == before["info"] | {"start_time": begun}
    assert (after["inputs"], after["outputs"]) == (before["inputs"], before["outputs"])
    assert (len(after["inputs"]["dataset_inputs"]), len(after["outputs"]["model_outputs"])) == (1, 1)
    assert (child.status, child.duration, child.description, fresh(managed).description) == ("failed", 5, "Why", "")
    assert (child.logged_models.get(), child.children.get().uuid.hex) == (model, nested)
    assert not managed.mlflow_datasets.exists()


def test_what_is_logged_to_the_first_run_later_reaches_the_child(job, managed):
    first, _ = start(job, "a"), start(job, "b")

    log(job, first, [point(1)])
    put(job, first, "late.txt")
    end(job, first)

    assert seen(Experiment.objects.get(uuid=first)) == ("a", {}, {"loss": 1}, [], ["late.txt"])
    assert seen(managed) == ("", GIVEN, {}, [], [])


def test_a_point_on_its_way_while_the_first_run_moves_reaches_the_child(job, managed, monkeypatch):
    first, lock = start(job, "a"), recording.locked

    def move_first(pk):
        monkeypatch.setattr(recording, "locked", lock)
        first_runs.move_out(managed, first)
        return lock(pk)

    monkeypatch.setattr(recording, "locked", move_first)
    log(job, first, [point(1)])

    assert (Experiment.objects.get(uuid=first).metrics, fresh(managed).metrics) == ({"loss": 1}, {})


def test_what_the_job_has_from_elsewhere_stays_with_it(job, managed):
    earlier = start(job, "training", "train.py")
    log(job, earlier, [point(3, key="epoch")], {"C": "0.10"}, {"n": "0"})
    end(job, earlier)
    recording.receive(Attempt(managed.pk, 1), "master-0", b'{"metrics": {"loss": 9}}\n' * 300)
    store_of(managed.outputs).put(Entry("plot.txt", 1), io.BytesIO(b"0"))
    first = start(job, "a", "test.py")
    recording.receive(Attempt(managed.pk, 1), "master-0", b'{"metrics": {"speed": 4}}\n{"params": {"seed": 7}}\n')
    log(job, first, [point(1, 400)], {"C": "1"}, {"n": "1"})
    put(job, first, "plot.txt")
    end(job, first)

    start(job, "b", "test.py")

    assert seen(managed) == (
        "training",
        GIVEN | {"C": "0.10", "seed": 7},
        {"epoch": 3, "loss": 9, "speed": 4},
        ["n=0"],
        ["plot.txt"],
    )
    assert seen(Experiment.objects.get(uuid=first)) == ("a", {"C": 1}, {"loss": 1}, ["n=1"], ["plot.txt"])
    assert (values(job, earlier), values(job, first)) == ([9] * 300, [1])
    assert [info(job, earlier)[key] for key in ("run_name", "status")] == ["training", "FINISHED"]


def test_a_trial_keeps_its_first_runs_results_for_its_sweep(job, managed, submit):
    Experiment.objects.filter(pk=managed.pk).update(parent=submit(), relation="trial")

    first, second, _ = loop(job)

    assert fresh(managed).metrics == {"loss": 0.5}
    assert [(child.metrics, child.top_level) for child in managed.children.order_by("pk")] == [
        ({"loss": n / 2}, False) for n in (1, 2, 3)
    ]
    log(job, first, [point(0.25, 2)])
    log(job, second, [point(0.75, 3)])
    assert fresh(managed).metrics == data(job, first, "metrics") == {"loss": 0.25}


def test_replicas_share_the_first_run_and_ranks_of_one_replica_do_not_move_it(job, managed):
    worker = job_of(managed, "worker-0")

    first, workers, other_rank = start(job, "a"), start(worker, "w"), start(job, "a")
    log(job, first, [point(1)], {"rank": "0"})
    log(worker, workers, [point(2)], {"rank": "1"})

    assert first == workers != other_rank
    assert (fresh(managed).name, fresh(managed).metrics, managed.children.count()) == ("a", {"loss": 1}, 1)
    end(job, first)
    start(job, "b")
    assert (values(job, first), values(worker, first)) == ([1], [2])


def test_a_job_without_a_name_takes_the_first_that_any_of_its_scripts_gives(job, managed):
    unnamed = start(job)
    assert fresh(managed).name == ""

    named = start(job, "fit", "fit.py")

    assert (fresh(managed).name, info(job, named)["run_name"]) == ("fit", "fit")
    assert re.fullmatch("[a-z]+-[a-z]+-[0-9]+", info(job, unnamed)["run_name"])


def test_a_loop_is_seen_whether_or_not_its_client_names_the_script(job, managed):
    first = start(job, "a", script="")

    start(job, "b", script="train.py")

    assert Experiment.objects.get(uuid=first).parent == managed


def test_the_jobs_own_id_still_names_the_job_after_a_loop_in_the_active_experiment(job, managed):
    iris = new_experiment(job, "iris")
    get(job, "experiments/get", experiment_id=iris)
    first, *_ = loop(job, experiment_id=iris)

    assert info(job, managed)["experiment_id"] == iris
    end(job, managed, "RUNNING")
    log(job, managed, [point(7, key="best")])

    assert (fresh(managed).metrics, data(job, first, "metrics")) == ({"best": 7}, {"loss": 0.5})
    assert managed in runs.within(MlflowExperiment.objects.filter(pk=iris))


def test_a_job_that_deletes_its_first_run_or_its_experiment_is_not_archived_with_it(job, managed):
    iris = new_experiment(job, "iris")
    first, other = start(job, "a"), start(job, "b", "test.py", experiment_id=iris)

    post(job, "runs/delete", first)
    assert post(job, "experiments/delete", experiment_id=iris).json() == {}

    assert [info(job, run)["lifecycle_stage"] for run in (first, other)] == ["deleted"] * 2
    assert not fresh(managed).archived


def test_a_run_from_before_the_job_is_a_child_with_its_own_times(job, managed):
    run = start(job, start_time=1000)

    assert (Experiment.objects.get(uuid=run).parent, info(job, run)["start_time"]) == (managed, 1000)


def test_a_refused_first_run_does_not_use_up_the_job(job, managed):
    assert post(job, "runs/create", tags=pairs({"no?": ""})).status_code == 400

    log(job, start(job), [point(1)])

    assert fresh(managed).metrics == {"loss": 1}


def test_files_that_could_not_move_do_so_on_the_retry_which_makes_no_double(job, managed, monkeypatch):
    def fail(*_):
        raise ConnectionError

    (first,) = loop(job, [1])
    with monkeypatch.context() as patch:
        patch.setattr(store, "move", fail)
        assert error(post(job, "runs/create", run_name="b")) == (429, "TEMPORARILY_UNAVAILABLE")
    start(job, "b")

    assert [child.name for child in managed.children.order_by("pk")] == ["C=1", "b"]
    assert (files(job, first), files(job, managed)) == (["plot.txt"], [])


def test_a_first_run_deletes_only_its_own_artifacts(job, managed):
    store_of(managed.outputs).put(Entry("checkpoint", 1), io.BytesIO(b"0"))
    (first,) = loop(job, [1])

    assert job.delete(f"{ARTIFACTS}/{first}/").json() == {}

    assert files(job, managed) == ["checkpoint"]


def test_scripts_that_log_the_same_metric_are_runs_of_their_own(ada, job, managed):
    scores = {"forest": 0.9, "boosting": 0.5, "svm": 0.7}

    for name, score in scores.items():
        run = start(job, name, f"{name}.py")
        log(job, run, [point(1, key="system/cpu")], {"model": name}, {"family": name})
        log(job, run, [point(score)])
        put(job, run, "plot.txt", name.encode())
        end(job, run)

    found = {child.name: child for child in managed.children.all()}
    assert {name: seen(child) for name, child in found.items()} == {
        name: (name, {"model": name}, {"loss": score, "system/cpu": 1}, [f"family={name}"], ["plot.txt"])
        for name, score in scores.items()
    }
    assert [content_of(ada.get(f"{ARTIFACTS}/{found[name].uuid.hex}/plot.txt")).decode() for name in scores] == [
        *scores
    ]
    assert [child.status for child in found.values()] == ["succeeded"] * 3
    assert seen(managed) == ("", GIVEN, {}, [], [])
    assert set(runs.within(MlflowExperiment.objects.all())) == set(found.values())


def test_scripts_stay_one_run_if_only_counters_system_metrics_or_other_replicas_have_the_same_names(job, managed):
    worker = job_of(managed, "worker-0")

    log(job, start(job, "train"), [point(1), point(5, key="system/cpu"), point(0, key="epoch")])
    log(job, start(job, "test", "test.py"), [point(2, 1, key) for key in ("score", "system/cpu", "epoch")])
    log(worker, start(worker, "work", "worker.py"), [point(3)])

    assert (fresh(managed).metrics, managed.children.count()) == (
        {"loss": 1, "score": 2, "system/cpu": 2, "epoch": 2},
        0,
    )


def test_a_trial_gets_each_metric_from_the_first_of_its_runs_that_has_it(job, managed, submit):
    """Autolog and the Trainer end their run with the training, so a score that is logged after it begins another."""
    Experiment.objects.filter(pk=managed.pk).update(parent=submit(), relation="trial")
    loop(job, [1])
    nested = start(job, tags={"mlflow.parentRunId": managed.uuid.hex})
    scoring, later = start(job), start(job)

    log(job, nested, [point(0.1, key="fold"), point(0.1, key="score")])
    log(job, scoring, [point(7, 5), point(0.8, key="score")])
    log(job, scoring, [point(0.9, 1, key="score")])
    log(job, later, [point(0.2, 2, key="score")])

    assert fresh(managed).metrics == {"loss": 0.5, "score": 0.9}


@pytest.mark.parametrize("is_trial", [False, True])
def test_a_long_history_changes_hands_whole_without_being_read(job, managed, submit, monkeypatch, is_trial):
    if is_trial:
        Experiment.objects.filter(pk=managed.pk).update(parent=submit(), relation="trial")
    first = start(job, "a")
    log(job, first, [point(step / 2, step) for step in range(3000)])
    end(job, first)

    with monkeypatch.context() as patch:
        patch.delattr(reading, "histories")
        start(job, "b")
    log(job, first, [point(1500, 3000)])

    whole = [step / 2 for step in range(3001)]
    assert (values(job, first), values(job, managed)) == (whole, whole if is_trial else [])
    assert data(job, first, "metrics") == Experiment.objects.get(uuid=first).metrics == {"loss": 1500}


def test_a_first_runs_artifact_is_renamed_and_not_copied(job, managed):
    (first,) = loop(job, [1])
    before = (set_aside(managed.pk).path / first / "plot.txt").stat().st_ino

    start(job, "b")

    assert (store_of(Experiment.objects.get(uuid=first).outputs).path / "plot.txt").stat().st_ino == before


def test_a_first_run_keeps_an_artifact_whose_path_the_job_writes_again_before_the_next_run(job, managed):
    outputs, ids = store_of(managed.outputs), []
    for model in (b"1", b"2"):
        outputs.put(Entry("model.pt"), io.BytesIO(model))
        ids.append(start(job))
        put(job, ids[-1], "model.pt", model)
        end(job, ids[-1])

    assert [content_of(job.get(f"{ARTIFACTS}/{run}/model.pt")) for run in (*ids, managed.uuid.hex)] == [
        b"1",
        b"2",
        b"2",
    ]


@pytest.mark.parametrize("change", ["replaces", "writes into", "removes"])
def test_a_first_run_keeps_an_artifact_whose_path_was_free_and_which_the_job_then_changes(job, managed, change):
    (first,), outputs = loop(job, [1]), store_of(managed.outputs)
    if change == "replaces":
        outputs.put(Entry("plot.txt", 1, 1_700_000_000), io.BytesIO(b"2"))
    elif change == "writes into":
        (outputs.path / "plot.txt").write_bytes(b"2")
        os.utime(outputs.path / "plot.txt", (0, 1_700_000_000))
    else:
        outputs.remove("plot.txt")

    start(job, "b")

    assert (files(job, first), content_of(job.get(f"{ARTIFACTS}/{first}/plot.txt"))) == (["plot.txt"], b"1")
    assert [path.read_bytes() for path in outputs.path.glob("*")] == ([] if change == "removes" else [b"2"])


def test_a_move_that_broke_off_after_a_file_does_not_give_the_run_the_jobs_file_instead(job, managed, monkeypatch):
    def move_and_fail(*arguments):
        move(*arguments)
        raise ConnectionError

    (first,), move = loop(job, [1]), store.move
    store_of(managed.outputs).put(Entry("plot.txt", 1, 1_700_000_000), io.BytesIO(b"2"))
    with monkeypatch.context() as patch:
        patch.setattr(store, "move", move_and_fail)
        assert post(job, "runs/create", run_name="b").status_code == 429
    start(job, "b")

    assert content_of(job.get(f"{ARTIFACTS}/{first}/plot.txt")) == b"1"


def test_a_first_run_that_moves_after_its_attempt_takes_its_artifacts_from_the_outputs(job, managed):
    (first,) = loop(job, [1])
    set_aside(managed.pk).clear()

    first_runs.split_off(managed, [first])

    assert (content_of(job.get(f"{ARTIFACTS}/{first}/plot.txt")), files(job, managed)) == (b"1", [])


def test_an_output_that_a_pod_saves_after_it_was_logged_stays_with_the_job(job, managed):
    (first,) = loop(job, [1])
    store_of(managed.outputs).put(Entry("plot.txt", 1, 1_700_000_000), io.BytesIO(b"1"))

    start(job, "b")

    assert (files(job, first), files(job, managed)) == (["plot.txt"], ["plot.txt"])


def test_a_first_run_whose_job_has_its_outputs_out_of_the_servers_sight_keeps_its_artifacts(job, managed):
    OutputsFolder.objects.update(volume=Volume(name="scratch", pvc="scratch"))
    first = start(job, "a")
    log(job, first, [point(1)])
    assert files(job, first) == []

    assert put(job, first, "plot.txt").status_code == 200

    assert seen(Experiment.objects.get(uuid=first)) == ("a", {}, {"loss": 1}, [], ["plot.txt"])


def test_a_trial_is_ranked_by_the_one_rank_that_logs_though_another_began_its_run_first(job, managed, submit):
    Experiment.objects.filter(pk=managed.pk).update(parent=submit(), relation="trial")
    quicker, logging = start(job), start(job)

    log(job, quicker, [point(1, key="speed")])
    log(job, logging, [point(0.5), point(2, 1, key="speed")])

    assert fresh(managed).metrics == {"loss": 0.5, "speed": 1}


def test_files_that_take_too_long_to_move_have_the_client_ask_again(job, managed, monkeypatch):
    monkeypatch.setattr(lifecycle, "SECONDS_TO_MOVE", 0)
    (first,) = loop(job, [1])
    put(job, first, "second.txt")

    answer = post(job, "runs/create", run_name="b")
    start(job, "b")

    assert (error(answer), answer.headers["Retry-After"]) == ((429, "REQUEST_LIMIT_EXCEEDED"), "1")
    assert [child.name for child in managed.children.order_by("pk")] == ["C=1", "b"]
    assert files(job, first) == ["plot.txt", "second.txt"]


def as_rank(job, rank, name=""):
    return start(job, name, tags={lifecycle.RANK_0_TAG: str(rank == 0)})


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 1, 0)])
@pytest.mark.parametrize("ends_at_once", [False, True])
def test_the_job_is_rank_0s_run_whichever_rank_is_quickest(job, managed, order, ends_at_once):
    for rank in order:
        run = as_rank(job, rank)
        if rank == 0:
            log(job, run, [point(0.5)], {"C": "1"})
            put(job, run, "plot.txt")
        if ends_at_once:
            end(job, run)

    assert seen(managed) == ("", GIVEN | {"C": 1}, {"loss": 0.5}, [], ["plot.txt"])
    assert [seen(child)[1:] for child in managed.children.all()] == [({}, {}, [], [])] * 2


def test_a_quicker_rank_takes_along_what_it_has_logged(job, managed):
    quicker = as_rank(job, 1, "rank 1")
    log(job, quicker, [point(1)], {"rank": "1"})
    put(job, quicker, "1.txt")

    leading = as_rank(job, 0, "rank 0")
    log(job, leading, [point(0.5)], {"rank": "0"})

    assert seen(managed) == ("rank 0", GIVEN | {"rank": 0}, {"loss": 0.5}, [], [])
    assert seen(managed.children.get()) == ("rank 1", {"rank": 1}, {"loss": 1}, [], ["1.txt"])


def test_a_rank_that_alone_begins_a_run_has_the_job(job, managed):
    log(job, as_rank(job, 3), [point(1)])

    assert (fresh(managed).metrics, managed.children.count()) == ({"loss": 1}, 0)


@pytest.mark.parametrize("rank", [0, 1])
def test_a_ranks_loop_is_still_so_many_children(job, managed, rank):
    loop(job, tags={lifecycle.RANK_0_TAG: str(rank == 0)})

    assert [child.metrics for child in managed.children.order_by("pk")] == [{"loss": n / 2} for n in (1, 2, 3)]
    assert fresh(managed).metrics == {}
