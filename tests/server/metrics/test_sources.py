"""A metric that arrives in two ways is stored once, and what only one way brings is kept."""

import json
import struct
from collections import Counter

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from polyaxon.backends.base import Attempt
from polyaxon.lifecycle.statuses import Status
from polyaxon.server.experiments.models import Experiment, Relation
from polyaxon.server.metrics import chunks, job_ends, reading, recording
from polyaxon.server.metrics.logged_data import LoggedData
from polyaxon.server.metrics.models import Series, WandbRun
from polyaxon.server.scheduler.reconciler import reconcile
from tests.rig.waiting import wait_until
from tests.server.tracked import report

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

ORDERS = pytest.mark.parametrize("order", [list, reversed], ids=["direct first", "file first"])


def single(value):
    return struct.unpack("<f", struct.pack("<f", value))[0]


def curve(steps):
    return [(step, 1 / (step + 3)) for step in steps]


def send(experiment, via, name, points, job="master-0", start=1000, **more):
    """Logs (step, value) pairs, ten seconds apart."""
    timed = [(step, value, start + 10 * (at if step is None else step)) for at, (step, value) in enumerate(points)]
    if via != "mlflow":
        stored = single if via == "events" else float
        lines = ({"via": via, "step": s, "time": t, "metrics": {name: stored(v)}, **more} for s, v, t in timed)
        return report(experiment, *lines, job=job)
    data = LoggedData()
    data.metrics[name] = timed
    with transaction.atomic():
        recording.record(recording.locked(experiment.pk).first(), Attempt(experiment.pk, 1), job, data)
    return experiment.refresh_from_db()


def stored(experiment, job="master-0"):
    found = reading.histories(Series.objects.filter(experiment=experiment, job=job))
    assert all(history.series.count == len(list(history.points)) for history in found)
    assert set(experiment.summaries.values_list("name", flat=True)) == set(experiment.metrics)
    return {history.series.name: [point[:2] for point in history.points] for history in found}


def end(experiment, status=Status.SUCCEEDED):
    job_ends.settle(Attempt(experiment.pk, 1), {"master-0": status})
    experiment.refresh_from_db()


@ORDERS
@pytest.mark.parametrize("direct", ["tracking", "mlflow", "wandb"])
@pytest.mark.parametrize("count", [3, 600])
def test_the_same_points_are_stored_once_with_the_finer_value(submit, order, direct, count):
    experiment = submit()

    for via in order([direct, "events"]):
        send(experiment, via, "loss", curve(range(count)))

    assert stored(experiment) == {"loss": curve(range(count))}
    assert experiment.metrics == {"loss": 1 / (count + 2)}


@ORDERS
def test_points_that_only_one_source_has_are_kept_in_order_of_step(submit, order):
    experiment = submit()

    for via, steps in order([("tracking", range(0, 1200, 3)), ("csv", range(0, 1000, 2))]):
        for start in range(0, len(steps), 150):
            send(experiment, via, "loss", curve(steps[start : start + 150]))

    assert stored(experiment) == {"loss": curve(sorted({*range(0, 1200, 3), *range(0, 1000, 2)}))}
    assert experiment.metrics == {"loss": 1 / 1200}


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(
    batches=st.lists(
        st.tuples(
            st.sampled_from(["tracking", "mlflow", "events"]),
            st.lists(st.tuples(st.integers(1, 6), st.sampled_from([0.5, 2.0])), min_size=1, max_size=6),
        ),
        max_size=7,
    )
)
def test_each_point_is_stored_as_often_as_the_source_that_has_it_most(submit, monkeypatch, batches):
    monkeypatch.setattr(chunks, "MIN_CHUNK", 3)
    monkeypatch.setattr(chunks, "MAX_CHUNK", 4)
    experiment, brought = submit(), {via: Counter() for via in ("tracking", "mlflow", "events")}

    for via, points in batches:
        send(experiment, via, "loss", points)
        brought[via].update(points)

    assert Counter(stored(experiment).get("loss", [])) == brought["tracking"] | brought["mlflow"] | brought["events"]


@ORDERS
def test_points_without_steps_take_those_of_their_twins(submit, order):
    experiment, values = submit(), [0.3, 0.7, 0.7, float("inf")]
    lines = {
        "tracking": [{"time": 10 * at, "metrics": {"acc": value}} for at, value in enumerate(values)],
        "events": [
            {"via": "events", "time": 10 * at + 0.1, "step": 100 + at, "metrics": {"acc": single(value)}}
            for at, value in enumerate(values)
        ],
    }

    for via in order(["tracking", "events"]):
        report(experiment, *lines[via])

    assert stored(experiment) == {"acc": list(enumerate(values, 100))}


def test_replicas_do_not_pair_with_each_other(submit):
    experiment = submit()

    send(experiment, "tracking", "loss", curve(range(3)))
    send(experiment, "csv", "loss", curve(range(3)), job="worker-0")

    assert stored(experiment) == stored(experiment, "worker-0") == {"loss": curve(range(3))}


@ORDERS
@pytest.mark.parametrize(
    ("name", "alias"), [("loss", "train/loss"), ("eval_loss", "eval/loss"), ("val_loss", "validation/epoch_loss")]
)
def test_a_metric_under_two_names_becomes_one_while_the_job_runs(submit, order, name, alias):
    experiment = submit()

    for step in range(3):
        for via, as_name in order([("mlflow", name), ("events", alias)]):
            send(experiment, via, as_name, curve([step]))
    send(experiment, "events", alias, curve([3]))

    assert stored(experiment) == {name: [*curve(range(3)), (3, single(1 / 6))]}
    assert list(experiment.metrics) == [name]
    assert experiment.history.filter(message=f"master-0: copies are stored once: {alias} as {name}").count() == 1


@pytest.mark.parametrize("count", [1, 5000])
def test_a_copy_that_came_first_or_is_short_is_joined_when_its_job_ends(submit, count):
    experiment = submit()
    send(experiment, "events", "train/loss", curve(range(count)))
    send(experiment, "events", "train/train_loss", [(count, 0.25)])
    send(experiment, "mlflow", "loss", curve(range(count)))
    send(experiment, "mlflow", "train_loss", [(count, 0.25)])

    end(experiment)

    assert stored(experiment) == {"loss": curve(range(count)), "train_loss": [(count, 0.25)]}


@pytest.mark.parametrize(
    ("alias", "points"),
    [
        ("train/acc", [(0, 0.5), (1, 0.5), (2, 0.875)]),
        ("train/acc", [(5, 0.5), (6, 0.5), (7, 0.75)]),
        ("train/recall", [(0, 0.5), (1, 0.5), (2, 0.75)]),
    ],
    ids=["values part", "other steps", "other name"],
)
def test_metrics_that_are_only_alike_stay_apart(submit, alias, points):
    experiment, own = submit(), [(0, 0.5), (1, 0.5), (2, 0.75)]

    for one, other in zip(own, points, strict=True):
        send(experiment, "tracking", "acc", [one])
        send(experiment, "events", alias, [other])
    end(experiment)

    assert stored(experiment) == {"acc": own, alias: points}


@ORDERS
@pytest.mark.parametrize("via", ["events", "wandb"])
def test_joined_metrics_that_differ_later_each_get_their_own_points_back(submit, monkeypatch, order, via):
    monkeypatch.setattr(chunks, "MIN_CHUNK", 2)
    experiment, same = submit(), [(step, 2.0**-step) for step in range(5)]
    send(experiment, "mlflow", "loss", same)
    send(experiment, "csv", "train_loss", same)
    send(experiment, via, "train/loss", same)
    assert list(experiment.metrics) == ["loss"]

    for step in (5, 6):
        for source, name, value in order([("mlflow", "loss", 0.5), ("csv", "train_loss", 0.5), (via, "train/loss", 8)]):
            send(experiment, source, name, [(step, value)])
    end(experiment)

    assert stored(experiment) == {"loss": [*same, (5, 0.5), (6, 0.5)], "train/loss": [*same, (5, 8), (6, 8)]}
    assert experiment.metrics == {"loss": 0.5, "train/loss": 8}
    assert dict(experiment.summaries.values_list("name", "max")) == {"loss": 1, "train/loss": 8}


def test_metrics_without_steps_that_share_some_values_stay_apart(submit):
    experiment, own, other = submit(), [0.5, 0.625, 0.75, 0.875, 0.875], [0.25, 0.5, 0.75, 0.875, 1]

    report(
        experiment,
        *({"time": 10 + at / 10, "metrics": {"acc": value}} for at, value in enumerate(own)),
    )
    report(
        experiment,
        *(
            {"via": "events", "time": 10 + at / 10, "step": at, "metrics": {"train/acc": v}}
            for at, v in enumerate(other)
        ),
    )
    end(experiment)

    assert stored(experiment) == {"acc": list(enumerate(own)), "train/acc": list(enumerate(other))}


@pytest.mark.parametrize("beside", [None, "events"])
@pytest.mark.parametrize("min_chunk", [3, 256])
def test_mlflows_points_that_overtake_each_other_are_stored_as_logged(submit, monkeypatch, min_chunk, beside):
    monkeypatch.setattr(chunks, "MIN_CHUNK", min_chunk)
    experiment = submit()
    if beside:
        send(experiment, beside, "loss", curve([1]))

    for steps in ([1], [3], [5, 4], [6], [7], [2], [8]):
        send(experiment, "mlflow", "loss", curve(steps))
    send(experiment, "mlflow", "loss", [(4, 1.0), (5, 2.0)], start=5000)

    assert stored(experiment) == {"loss": [*curve(range(1, 9)), (4, 1), (5, 2)]}
    assert experiment.metrics == {"loss": 2}


def test_mlflows_points_stay_in_order_of_step_if_the_clock_is_set_back(submit):
    experiment = submit()

    send(experiment, "mlflow", "loss", curve([1, 2]), start=5000)
    send(experiment, "mlflow", "loss", curve([3, 4]))

    assert stored(experiment) == {"loss": curve([1, 2, 3, 4])}


def test_the_name_that_a_sweep_ranks_by_stays(submit):
    search = {"matrix": {"lr": {"values": [1]}}, "grid_search": {"metric": {"name": "eval/loss"}}}
    group = submit(kind="group", hptuning=search, cmd="echo {{ lr }}")
    reconcile(group.pk)
    trial = Experiment.objects.get(parent=group, relation=Relation.TRIAL)

    for via, names in [("mlflow", ["loss", "eval_loss"]), ("events", ["train/loss", "eval/loss"])]:
        for name in names:
            send(trial, via, name, curve(range(5)))
    end(trial)

    assert set(stored(trial)) == {"loss", "eval_loss", "eval/loss"}


def test_one_source_alone_reads_no_chunk_and_no_alias(submit):
    experiment = submit()
    send(experiment, "tracking", "loss", curve(range(300)))

    with CaptureQueriesContext(connection) as queries:
        send(experiment, "tracking", "loss", curve(range(5)))

    assert not [query for query in queries if "metrics_chunk" in query["sql"] or "metrics_alias" in query["sql"]]
    assert len(stored(experiment)["loss"]) == 305


def test_a_summary_sets_the_latest_value_and_leaves_the_history(submit):
    experiment = submit()
    send(experiment, "wandb", "acc", [(0, 0.9), (1, 0.5)], run="a")

    report(experiment, {"via": "wandb", "run": "a", "step": 1, "summary": {"acc": 0.9, "best_epoch": 0}})

    assert experiment.metrics == {"acc": 0.9, "best_epoch": 0}
    assert stored(experiment) == {"acc": [(0, 0.9), (1, 0.5)], "best_epoch": [(1, 0)]}


def begin(experiment, key, script="train.py", loss=1):
    records = [
        {"script": script},
        {"name": f"run {key}"},
        {"params": {"key": key}},
        {"step": loss, "metrics": {"loss": loss}},
    ]
    report(experiment, *({"via": "wandb", "run": key, **record} for record in records))


def test_a_scripts_first_wandb_run_is_the_job_and_its_others_are_runs_of_their_own(submit):
    experiment = submit()
    for loss, key in enumerate("abc"):
        begin(experiment, key, loss=loss)
    report(experiment, *({"via": "wandb", "run": key, "status": "succeeded"} for key in "ab"))
    assert not experiment.is_final

    end(experiment, Status.FAILED)

    runs = [experiment, *experiment.children.filter(top_level=True).order_by("pk")]
    assert [(run.name, run.params, run.metrics) for run in runs] == [
        (f"run {key}", {"key": key}, {"loss": loss}) for loss, key in enumerate("abc")
    ]
    assert [run.status for run in runs[1:]] == ["succeeded", "failed"]


def test_another_scripts_first_wandb_run_goes_on_in_the_job_and_a_files_name_stays(submit):
    experiment = submit(name="mine")

    begin(experiment, "a")
    begin(experiment, "b", script="test.py", loss=2)

    assert (experiment.name, stored(experiment)) == ("mine", {"loss": [(1, 1), (2, 2)]})
    assert not experiment.children.exists()


def delete(client, experiment):
    def is_gone():
        for pk in Experiment.objects.values_list("pk", flat=True):
            if pk == experiment.pk or not experiment.parent_id:
                reconcile(pk)
        return not Experiment.objects.filter(pk=experiment.pk).exists()

    assert client.delete(f"/api/v1/experiments/{experiment.pk}/").status_code < 300
    wait_until(is_gone, "the deletion")


def test_a_wandb_run_that_is_deleted_stays_deleted_and_its_job_can_be_deleted_too(submit, ada):
    experiment = submit()
    for key in "abc":
        begin(experiment, key)
    end(experiment)
    child = experiment.children.order_by("pk").first()

    delete(ada, child)
    begin(experiment, "b", loss=2)
    assert [run.name for run in experiment.children.all()] == ["run c"]
    assert experiment.metrics == {"loss": 1}

    delete(ada, experiment)
    assert not Experiment.objects.exists()
    assert not WandbRun.objects.exists()


def test_lightnings_params_are_read_without_making_their_objects(submit):
    experiment = submit()
    text = (
        "lr: 1.0e-05\nbetas: !!python/tuple [0.9, 1]\nday: 2026-01-02\nopt: {name: adam, decay: null}\n"
        "data: !!python/object/apply:pathlib.PosixPath [/, data]\nact: !!python/name:torch.relu ''\n"
        "net: !!python/object:torch.nn.Linear {training: true}\n"
        "layers: [1, !!python/object:torch.nn.ReLU {}]\n"
        "model: {depth: 2, make: !!python/object/apply:functools.partial []}\n"
        "decay: !!python/object/apply:numpy._core.multiarray.scalar\n"
        "- !!python/object/apply:numpy.dtype {args: [f8, false, true], state: !!python/tuple [3, <]}\n"
        "- !!binary mpmZmZmZuT8=\n"
    )

    report(experiment, {"hparams": text})

    assert experiment.params == {
        "lr": 1e-5,
        "betas": [0.9, 1],
        "day": "2026-01-02",
        "opt": {"name": "adam", "decay": None},
        "data": "/data",
        "act": "torch.relu",
        "model": {"depth": 2},
        "decay": 0.1,
    }


def test_a_class_or_an_object_that_is_made_of_a_param_is_no_conflict(submit):
    given = {"optimizer": "adam", "act": "relu", "backbone": "resnet18", "loss": "mse", "norm": "batch"}
    experiment = submit(declarations=given)
    text = "optimizer: !!python/name:torch.optim.adam.Adam ''\nbackbone: !!python/object:models.ResNet {}\nloss: MSE"

    report(experiment, {"hparams": text}, {"via": "wandb", "run": "a", "params": {"act": "ReLU()", "norm": "layer"}})

    assert experiment.params == given | {"norm": "layer"}
    assert list(experiment.param_conflicts) == ["norm"]


@pytest.mark.parametrize("via", ["hparams", "wandb"])
def test_credentials_in_a_copied_config_are_masked(submit, via):
    experiment = submit()
    harmless = {"pad_token": "<|endoftext|>", "sort_key": "top1_accuracy", "tokenizer": "bert-base-2", "token": None}
    secret = {"hub": "hf_" + "a1" * 17, "db": "postgres://me:hunter2hunter2@db/x", "llm": {"api_key": "0123456789ab"}}
    config = harmless | secret

    report(
        experiment, {"hparams": json.dumps(config)} if via == "hparams" else {"via": via, "run": "a", "params": config}
    )

    masked = {"hub": "*" * 37, "db": f"postgres://{'*' * 17}@db/x", "llm": {"api_key": "*" * 12}}
    assert experiment.params == harmless | masked


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        ({"hparams": "a: [b"}, "hparams.yaml is not valid YAML"),
        ({"hparams": "a: &a [*a]"}, "hparams.yaml is not valid YAML"),
        ({"hparams": "- 1"}, "hparams.yaml is not a map"),
        (
            {"hparams": "a0: &a0 1\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))},
            "hparams.yaml has over 20,000 values",
        ),
        ({"via": "pigeon", "metrics": {"x": 1}}, "a line's via is none of tracking, wandb, csv, events, collected"),
    ],
)
def test_a_bad_line_of_a_logger_is_named_and_the_next_is_stored(submit, record, problem):
    experiment = submit()

    report(experiment, record, {"via": "csv", "metrics": {"loss": 1}})

    assert experiment.history.filter(message__endswith=problem).exists()
    assert experiment.metrics == {"loss": 1}
