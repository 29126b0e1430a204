"""A job reopens a run whose id it finds in the outputs that it has resumed or copied."""

import pytest

from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.submission import reruns
from polyaxon.server.registry.models import ModelVersion
from tests.server.integrations.mlflow.calling import (
    ARTIFACTS,
    content_of,
    data,
    end,
    files,
    fresh,
    get,
    info,
    job_of,
    log,
    new_experiment,
    point,
    post,
    put,
    start,
    values,
)
from tests.server.registry.helpers import stored_texts

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]


def again(origin, *steps):
    """Gives the last of a chain of reruns, and its job's client."""
    for step in steps:
        Experiment.objects.filter(pk=origin.pk).update(status="stopped")
        origin = fresh(origin)
        if step == "resume":
            origin = reruns.resume(origin, origin.user)
        else:
            origin = reruns.restart(origin, origin.user, copy=step == "copy")
        Experiment.objects.filter(pk=origin.pk).update(
            progress={"on_backend": True}, status="running", outputs_seed=None
        )
    return origin, job_of(origin, "master-0")


def trained(job, name="", **fields):
    run = start(job, name, **fields)
    log(job, run, [point(0.5)])
    put(job, run, "model.pt", b"old")
    end(job, run)
    return run


def read(client, run, path):
    return content_of(client.get(f"{ARTIFACTS}/{run}/{path}"))


@pytest.mark.parametrize("steps", ["resume", "copy", "copy copy", "copy resume", "resume copy"])
def test_a_job_that_reopens_the_run_in_its_checkpoint_records_into_its_own_experiment(ada, job, managed, steps):
    earlier = trained(job)
    rerun, client = again(managed, *steps.split())

    end(client, earlier, "RUNNING")
    log(client, earlier, [point(0.25, 2)])
    put(client, earlier, "model.pt", b"new")

    assert (fresh(rerun).metrics, fresh(managed).metrics) == ({"loss": 0.25}, {"loss": 0.5})
    assert (read(client, earlier, "model.pt"), info(ada, earlier)["status"]) == (b"new", "FINISHED")
    assert read(ada, earlier, "model.pt") == (b"new" if steps == "resume" else b"old")
    assert post(client, "runs/delete", earlier).status_code == 403


@pytest.mark.parametrize("steps", ["restart", "copy restart", "restart copy"])
def test_a_job_that_has_not_got_a_runs_outputs_may_not_reopen_it(job, managed, steps):
    earlier = trained(job)

    _, client = again(managed, *steps.split())

    assert post(client, "runs/update", earlier, status="RUNNING").status_code == 403


def test_a_copy_that_begins_a_run_of_its_own_still_reads_the_earlier_runs_artifacts(job, managed):
    earlier = trained(job)
    _, client = again(managed, "copy")

    put(client, start(client), "model.pt", b"new")

    assert read(client, earlier, "model.pt") == b"old"


@pytest.mark.parametrize("step", ["resume", "copy"])
def test_each_reopened_run_of_a_loop_goes_on_in_a_child_of_its_own(ada, job, managed, step):
    iris = new_experiment(job, "iris")
    earlier = [trained(job, name, experiment_id=iris) for name in "ab"]
    rerun, client = again(managed, step)
    assert (post(client, "runs/delete", earlier[0]).status_code, rerun.children.count()) == (403, 0)

    for number, run in enumerate(earlier):
        end(client, run, "RUNNING")
        log(client, run, [point(number, 2)])
        put(client, run, "plot.txt", b"new")
        end(client, run)

    children = list(rerun.children.order_by("pk"))
    assert [(one.name, one.metrics, one.status, info(ada, one)["experiment_id"]) for one in children] == [
        ("a", {"loss": 0}, "succeeded", iris),
        ("b", {"loss": 1}, "succeeded", iris),
    ]
    assert [child.metrics for child in managed.children.all()] == [{"loss": 0.5}] * 2
    assert (files(client, earlier[0]), files(ada, earlier[0])) == (["model.pt", "plot.txt"], ["model.pt"])
    assert [read(client, earlier[0], path) for path in ("model.pt", "plot.txt")] == [b"old", b"new"]


@pytest.fixture(params=["job", "child"])
def earlier(request, job):
    run = trained(job, "a")
    if request.param == "child":
        trained(job, "b")
    return run


@pytest.mark.parametrize("step", ["resume", "copy"])
def test_a_job_reads_a_reopened_run_as_one_with_what_it_has_added(ada, job, managed, earlier, step):
    log(job, earlier, [point(3, 9, "size")], params={"lr": "0.1", "seed": "1"})
    post(job, "runs/outputs", earlier, models=[{"model_id": "m-old"}])
    _, client = again(managed, step)

    end(client, earlier, "RUNNING")
    log(client, earlier, [point(0.25, 2), point(4, 1, "size")], params={"lr": "0.2"})
    post(client, "runs/outputs", earlier, models=[{"model_id": "m-new", "step": 2}])

    run = get(client, "runs/get", earlier).json()["run"]
    assert (run["info"]["run_id"], run["info"]["status"], "end_time" in run["info"]) == (earlier, "RUNNING", False)
    assert run["outputs"]["model_outputs"] == [{"model_id": "m-old", "step": 0}, {"model_id": "m-new", "step": 2}]
    assert data(client, earlier, "params").items() >= {"lr": "0.2", "seed": "1"}.items()
    assert (data(client, earlier, "metrics"), values(client, earlier)) == ({"loss": 0.25, "size": 3}, [0.5, 0.25])
    assert (data(ada, earlier, "metrics"), values(ada, earlier)) == ({"loss": 0.5, "size": 3}, [0.5])


@pytest.mark.parametrize("step", ["resume", "copy"])
def test_the_earlier_points_that_log_model_sends_again_do_not_become_the_jobs_own(managed, earlier, step):
    rerun, client = again(managed, step)

    log(client, earlier, [one | {"model_id": "m-1"} for one in (point(0.5), point(1, key="new"))])

    assert (rerun.children.first() or fresh(rerun)).metrics == {"new": 1}


@pytest.mark.parametrize("steps", ["resume resume", "copy copy", "resume copy", "copy resume"])
def test_a_third_job_reads_and_registers_the_files_of_the_second(managed, earlier, steps):
    second, client = again(managed, steps.split()[0])
    log(client, earlier, [point(0.25, 2)])
    put(client, earlier, "model.pt", b"new")
    _, client = again(second, steps.split()[1])

    post(client, "registered-models/create", name="net")
    post(client, "model-versions/create", name="net", source=f"runs:/{earlier}/model.pt")

    assert (read(client, earlier, "model.pt"), values(client, earlier)) == (b"new", [0.5, 0.25])
    assert (stored_texts(), ModelVersion.objects.get().run) == (["new"], second.children.first() or second)
