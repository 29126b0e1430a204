"""What happens to a step's results and inputs between two pipelines decides whether it is reused."""

import os

import pytest

from polyaxon.server.artifacts.outputs import store_of
from polyaxon.server.experiments.models import Experiment
from tests.server.controllers.test_pipeline import save
from tests.server.controllers.test_pipeline_reuse import reused
from tests.server.controllers.workflows import Driven, finish, post, step

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

STEPS = {"a": step("prepare $DATA", cache=True), "b": step("train {{ steps.a.outputs.data }}")}


@pytest.fixture
def start(ada):
    return lambda steps, params=None, **fields: Driven(post(ada, {"steps": steps, "params": params}, **fields), ada)


@pytest.fixture
def base(submit):
    save(run := submit(name="base"), "model.pt")
    finish(run, n=1)
    return run


def failed_in_b(start, **fields):
    graph = start(STEPS, **fields)
    for name in ("data/rows", "data/.zattrs", "data/.git/index"):
        save(graph.run("a"), name)
    graph.end("a")
    graph.end("b", "failed")
    return graph


def first_message(ada, run):
    return ada.get(f"/api/v1/experiments/{run.pk}/statuses/").json()["results"][0]["message"]


@pytest.mark.parametrize(
    ("written", "is_resumed", "is_cached"),
    [
        ("rows", False, False),
        (".zattrs", False, False),
        (None, False, False),
        ("cached_tokens", True, False),
        ("rows.lock", True, True),
        (".seen", True, True),
        (".git/index", True, True),
    ],
)
def test_what_a_later_local_step_writes_in_its_input(start, ada, written, is_resumed, is_cached):
    first = failed_in_b(start)
    folder = store_of(first.run("a").outputs).path / "data"
    if written:
        (folder / written).write_text("y")
    else:
        (folder / "rows").unlink()

    resumed = first.again("resume")

    assert ("a" in reused(resumed)) == is_resumed
    if is_resumed:
        assert resumed.run("b").outputs_id == first.run("b").outputs_id
    else:
        why = f"afresh since a later job has changed the files of #{first.run('a').pk}"
        assert first_message(ada, resumed.run("a")).endswith(why)
    assert ("a" in reused(start(STEPS))) == is_cached


def test_a_resume_does_not_mind_old_files_that_a_later_step_has_unpacked(start):
    first = start(STEPS)
    save(first.run("a"), "data/rows.tar")
    os.utime((folder := store_of(first.run("a").outputs).path / "data") / "rows.tar")
    first.end("a")
    first.end("b", "failed")
    (folder / "rows").touch()
    os.utime(folder / "rows", (1e9, 1e9))

    assert list(reused(first.again("resume"))) == ["a"]


FAN_OUT = {
    "a": step(),
    "each": step("x {{ item }}", for_each="{{ steps.a.outputs.parts }}"),
    "last": step(needs=["each"]),
}


def failed_among_items(start):
    graph = start(FAN_OUT)
    for name in "pqr":
        save(graph.run("a"), f"parts/{name}")
    graph.end("a")
    graph.end("each-1", "failed")
    graph.play()
    return graph, store_of(graph.run("a").outputs).path / "parts"


def commands(graph):
    return [graph.run(name).spec.command.rpartition("/")[2] for name in graph.live]


@pytest.mark.parametrize(
    ("action", "body", "expected"), [("resume", {}, ["q"]), ("restart", {"from_step": "each"}, ["p", "q", "r"])]
)
def test_files_that_items_have_left_beside_their_inputs_become_no_items(start, action, body, expected):
    first, folder = failed_among_items(start)
    for name in "pqr":
        (folder / f"{name}.idx").touch()

    assert commands(first.again(action, **body)) == expected


def test_an_item_never_takes_the_run_of_another(start):
    first, folder = failed_among_items(start)
    first.row.steps.update(files="")  # as if the change were not seen
    (folder / "p").rename(folder / "s")

    graph = first.again("resume")

    assert commands(graph) == ["q", "r", "s"]
    assert graph.run("each-1").outputs_id != first.run("each-1").outputs_id


@pytest.mark.parametrize(("action", "body"), [("resume", {}), ("restart", {"from_step": "b"})])
def test_a_resume_from_another_shell_does_not_pass_a_result_off_as_that_shells(start, action, body):
    first = failed_in_b(start, submitter_env={"DATA": "mnist"})

    assert "a" in reused(first.again(action, submitter_env={"DATA": "cifar"}, **body))

    assert reused(start(STEPS, submitter_env={"DATA": "cifar"})) == {}
    assert reused(start(STEPS, submitter_env={"DATA": "mnist"})) == {"a": first.run("a").pk}


MODEL = {"m": "{{ experiments.base.outputs.model.pt }}"}


@pytest.mark.parametrize(("of_the_pipeline", "of_the_step"), [(MODEL, {}), ({}, MODEL)])
def test_a_step_runs_again_once_a_resume_has_written_in_what_it_read(start, ada, base, of_the_pipeline, of_the_step):
    steps = {"a": step("x {{ m }}", cache=True, params=of_the_step), "aside": step(), "b": step(needs=["a"])}
    first = start(steps, of_the_pipeline)
    first.end("a")
    first.end("aside")
    first.end("b", "failed")
    writer = Experiment.objects.get(pk=ada.post(f"/api/v1/experiments/{base.pk}/resume/").json()["id"])
    finish(writer)
    ada.patch(f"/api/v1/experiments/{writer.pk}/", {"name": "other"}, "json")

    assert reused(start(steps, of_the_pipeline)) == {}
    resumed = first.again("resume")
    assert list(reused(resumed)) == ["aside"]
    assert f"#{writer.pk} has since written in outputs that" in first_message(ada, resumed.run("a"))

    resumed.end("a")
    assert reused(start(steps, of_the_pipeline)) == {"a": resumed.run("a").pk}


def test_a_resume_takes_no_other_run_for_one_that_was_deleted(start, ada, base, submit):
    first = start({"a": step("x {{ n }}")}, {"n": "{{ experiments.base.outputs.n }}"})
    first.end("a", "failed")
    finish(submit(name="base"), n=2)
    ada.delete(f"/api/v1/experiments/{base.pk}/")

    status, detail = first.refusal("resume")

    assert (status, f"the run that #{first.row.pk} took is deleted" in detail) == (400, True)
    assert first.again("restart").run("a").spec.command == "x 2"


def test_deleting_a_named_run_fails_only_the_steps_that_are_given_its_files(start, ada, base):
    steps = {"a": step(), "value": step("x {{ n }}", needs=["a"]), "file": step("x {{ m }}", needs=["a"])}
    graph = start(steps, {"n": "{{ experiments.base.outputs.n }}", **MODEL})

    ada.delete(f"/api/v1/experiments/{base.pk}/")
    graph.end("a")

    assert (graph.live, graph.run("value").spec.command) == (["value"], "x 1")
    assert graph.steps["file"]["message"] == "experiments.base, whose outputs its pipeline needs, was deleted"
