"""The cache, `resume` and `restart --from`."""

import hashlib
import io
import tarfile
from datetime import timedelta

import pytest
from django.utils import timezone

from polyaxon.agent.files.store import has
from polyaxon.server.artifacts.outputs import store_of
from polyaxon.server.experiments.models import Experiment, OutputsFolder, Snapshot
from polyaxon.server.ops import retention
from tests.server.controllers.test_pipeline import SWEEP, save
from tests.server.controllers.workflows import Driven, finish, post, step

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]


@pytest.fixture
def start(ada):
    return lambda steps, params=None, **fields: Driven(post(ada, {"steps": steps, "params": params}, **fields), ada)


def reused(graph):
    return {name: one["reused"] for name, one in graph.steps.items() if one["reused"]}


CACHED = {
    "a": step("prepare {{ size }}", cache=True),
    "b": step("train {{ lr }} {{ steps.a.outputs.data }} {{ steps.a.outputs.n }}", cache=True),
    "c": step(needs=["b"]),
}


def first_run(start):
    graph = start(CACHED, {"size": 1, "lr": 1})
    save(graph.run("a"), "data")
    graph.end("a", metrics={"n": 3})
    graph.play()
    return graph


def test_a_cached_step_takes_the_run_that_did_the_same_and_says_which(start):
    first = first_run(start)
    made = {name: first.run(name).pk for name in "ab"}

    for _ in range(2):
        graph = start(CACHED, {"size": 1, "lr": 1})
        assert (reused(graph), graph.play()) == (made, ["c"])

    a = graph.run("a")
    assert a.message == f"reused #{made['a']}, which has the same command, params, code, image and inputs"
    assert (a.metrics, a.logged_outputs, a.jobs.count()) == ({}, {"n": 3}, 0)


def test_a_param_changes_only_the_steps_that_use_it(start):
    first_run(start)

    assert list(reused(start(CACHED, {"size": 1, "lr": 2}))) == ["a"]
    assert reused(start(CACHED, {"size": 2, "lr": 1})) == {}


@pytest.mark.parametrize(
    ("changed", "fields", "hits"),
    [
        ({"tags": ["x"], "description": "d", "termination": {"timeout": 5}}, {"name": "other"}, True),
        ({}, {"submitter_env": {"DATA": "one", "TERM": "xterm"}}, True),
        ({"cache": False}, {}, False),
        ({"run": {"cmd": "other $DATA"}}, {}, False),
        ({"params": {"x": 1}}, {}, False),
        ({"build": {"image": "other"}}, {}, False),
        ({"environment": {"env": {"A": "1"}}}, {}, False),
        ({}, {"env": {"A": "1"}}, False),
        ({}, {"code": "1" * 64}, False),
        ({}, {"project": "other"}, False),
        ({}, {"submitter_env": {"DATA": "two"}}, False),
        ({}, {"submitter_env": {"DATA": "one", "VIRTUAL_ENV": "/other"}}, False),
    ],
)
def test_the_cache_compares_what_decides_the_result(start, ada, changed, fields, hits):
    shell = {"submitter_env": {"DATA": "one"}}
    first = start({"a": step("prepare $DATA")}, **shell)
    first.play()
    Snapshot.objects.create(user=first.row.user, digest="1" * 64, size=1, offered_at=timezone.now())
    ada.post("/api/v1/projects/", {"name": "other"}, "json")

    graph = start({"a": step("prepare $DATA", cache=True) | changed}, **shell | fields)

    assert bool(reused(graph)) == hits


@pytest.mark.parametrize("edge", [{"needs": ["fetch"]}, {"when": "steps.fetch.status == 'succeeded'"}])
def test_a_step_misses_when_one_before_it_has_changed(start, edge):
    steps = {"fetch": step("fetch {{ day }}"), "b": step(**edge, cache=True)}
    start(steps, {"day": 1}).play()

    assert start(steps, {"day": 1}).play() == ["fetch"]
    assert start(steps, {"day": 2}).play() == ["fetch", "b"]


@pytest.mark.parametrize("spoil", ["failed", "resumed", "expired", "deleted"])
def test_a_run_whose_outputs_are_not_as_it_left_them_is_not_reused(start, ada, spoil):
    first = start({"a": step(cache=True)})
    a = first.run("a")
    first.end("a", "failed" if spoil == "failed" else "succeeded")
    if spoil == "resumed":
        finish(Experiment.objects.get(pk=ada.post(f"/api/v1/experiments/{a.pk}/resume/").json()["id"]))
    elif spoil == "expired":
        OutputsFolder.objects.filter(pk=a.outputs_id).update(expired_at=timezone.now())
    elif spoil == "deleted":
        ada.delete(f"/api/v1/experiments/{a.pk}/")

    assert start({"a": step(cache=True)}).live == ["a"]


def test_reused_outputs_outlive_the_run_that_made_them_and_go_with_their_last_user(start, ada):
    first = first_run(start)
    second, store = start(CACHED, {"size": 1, "lr": 2}), store_of(first.run("a").outputs)

    assert ada.delete(first.route).status_code == 204
    assert has(store, "data")
    second.play()
    third = start(CACHED, {"size": 1, "lr": 2})
    assert (list(reused(third)), third.play()) == (["a", "b"], ["c"])

    assert [ada.delete(graph.route).status_code for graph in (second, third)] == [204, 204]
    assert not has(store, "data")


def end_sweep(graph, name):
    for trial in graph.run(name).children.filter(finished_at=None):
        save(trial, "model.pt")
        finish(trial, metrics={"loss": trial.params["x"]})
    graph.look()


def test_a_cached_sweep_keeps_its_best_trial_when_the_first_pipeline_is_deleted(start, ada):
    steps = {
        "a": step("t {{ x }}", cache=True, **SWEEP),
        "wait": step(),
        "b": step("{{ steps.a.outputs.model.pt }}", needs=["wait"]),
    }
    end_sweep(first := start(steps), "a")
    first.play()
    best = first.run("a").children.get(params__x=1)

    second = start(steps)
    assert ada.delete(first.route).status_code == 204
    second.end("wait")

    assert [need.upstream for need in second.run("b").needs] == [best]
    assert has(store_of(best.outputs), "model.pt")


def test_a_cached_inner_pipeline_caches_its_steps(start):
    steps = {"a": {"steps": {"inner": step()}, "cache": True}}
    first = start(steps)
    finish(first.run("a").children.get())
    first.look()

    assert start(steps).row.status == "succeeded"


def test_retention_keeps_all_within_a_running_pipeline_and_the_outputs_that_it_reuses(start, settings):
    settings.OUTPUTS_RETENTION = settings.LOG_RETENTION = 3600
    old = first_run(start)
    graph = start(CACHED | {"s": step("t {{ x }}", **SWEEP)}, {"size": 1, "lr": 2})
    end_sweep(graph, "s")
    Experiment.objects.exclude(finished_at=None).update(finished_at=timezone.now() - timedelta(days=1))

    retention.expire()

    assert set(Experiment.objects.exclude(outputs__expired_at=None)) == {old.row, old.run("b"), old.run("c")}
    assert set(Experiment.objects.exclude(logs_expired_at=None)) == set(old.row.children.all())


STEPS = {
    "a": step(),
    "each": step("{{ item }} {{ steps.a.outputs.n }}", for_each=[1, 2]),
    "last": step(needs=["each"]),
    "aside": step(),
    "report": step(needs=["last"], trigger="all_done"),
}


def failed_run(start):
    graph = start(STEPS)
    graph.end("a", n=5)
    graph.end("each-1", "failed")
    assert graph.play() == ["aside", "each-0", "report"]
    return graph


def test_resume_runs_what_failed_or_was_left_and_what_comes_after_that(start):
    first = failed_run(start)

    graph = first.again("resume")

    again = graph.run("each-1")
    assert (again.spec.command, again.outputs_id) == ("2 5", first.run("each-1").outputs_id)
    assert graph.play() == ["each-1", "last", "report"]
    assert reused(graph) == {"a": first.run("a").pk, "each[0]": first.run("each-0").pk, "aside": first.run("aside").pk}
    assert graph.row.status == "succeeded"
    assert graph.refusal("resume")[0] == 409


def test_a_resume_that_was_stopped_at_once_loses_nothing(start, ada):
    first = failed_run(start)
    pk = ada.post(f"{first.route}resume/").json()["id"]
    ada.post(f"/api/v1/experiments/{pk}/stop/")
    first.look()

    assert Driven(ada.post(f"/api/v1/experiments/{pk}/resume/"), ada).play() == ["each-1", "last", "report"]


def test_resume_runs_a_deleted_step_and_all_after_it_again(start, ada):
    first = failed_run(start)
    ada.delete(f"/api/v1/experiments/{first.run('a').pk}/")

    graph = first.again("resume")
    graph.end("a", n=6)

    assert graph.play() == ["each-0", "each-1", "last", "report"]
    assert graph.run("each-1").outputs_id != first.run("each-1").outputs_id


def test_resume_goes_on_with_a_sweep_that_was_stopped(start):
    first = start({"a": step("t {{ x }}", **SWEEP)})
    finish(first.run("a").children.get(params__x=1), metrics={"loss": 1})
    first.ask("stop")

    assert [trial.params for trial in first.again("resume").run("a").children.all()] == [{"x": 2}]


def test_restart_from_a_step_runs_it_and_all_after_it_even_if_they_are_cached(start):
    first = first_run(start)

    graph = first.again("restart", from_step="b")

    assert (list(reused(graph)), graph.play()) == (["a"], ["b", "c"])
    assert graph.run("b").outputs_id != first.run("b").outputs_id
    assert first.again("restart").play() == ["c"]


def test_restart_from_says_what_is_wrong(start, submit, ada):
    graph = start(STEPS)
    plain = ada.post(f"/api/v1/experiments/{submit().pk}/restart/", {"from_step": "a"}, "json")

    assert graph.refusal("restart", from_step="reprot") == (
        400,
        f"The pipeline {graph.row.pk} has no step 'reprot'; did you mean report?",
    )
    assert graph.refusal("restart", from_step="a") == (409, f"The pipeline {graph.row.pk} is running; stop it first.")
    assert graph.refusal("restart", copy=True) == (400, "A pipeline has no outputs of its own to copy.")
    assert "Only a pipeline is restarted from a step" in plain.json()["detail"]


def play_all(graph):
    """Lets the steps of inner pipelines succeed too, and returns those that ran."""
    ran = []
    while run := Experiment.objects.filter(finished_at=None, kind="experiment").order_by("pk").first():
        ran.append(run.name)
        finish(run)
        graph.look()
    return ran


NESTED = {
    "fetch": step("fetch {{ day }}"),
    "inner": {"needs": ["fetch"], "steps": {"x": step(cache=True)}},
    "use": step(needs=["inner"]),
    "last": step(needs=["use"]),
}


def test_an_inner_pipelines_cache_heeds_the_steps_before_it_and_restart_from(start):
    play_all(first := start(NESTED, {"day": 1}))

    assert "x" not in play_all(start(NESTED, {"day": 1}))
    assert "x" in play_all(start(NESTED, {"day": 2}))
    assert play_all(first.again("restart", from_step="inner")) == ["x", "use", "last"]


def test_what_follows_an_inner_pipeline_runs_again_only_if_one_of_its_steps_does(start, ada):
    play_all(first := start(NESTED | {"inner": {"steps": {"x": step()}}}, {"day": 1}))
    assert play_all(first.again("restart", from_step="last")) == ["last"]

    ada.delete(f"/api/v1/experiments/{first.run('inner').children.get().pk}/")

    assert play_all(first.again("restart", from_step="last")) == ["x", "use", "last"]


def test_a_second_resume_never_writes_over_what_the_first_has_made(start):
    first = start({"a": step()})
    first.end("a", "failed")
    (second := first.again("resume")).play()

    assert first.again("resume").run("a").outputs_id != second.run("a").outputs_id


def test_a_resumed_step_has_what_its_first_run_logged(start):
    first = start(
        {"a": step(), "b": step("x {{ steps.a.outputs.acc }} {{ steps.a.outputs.loss }} {{ steps.a.outputs.n }}")}
    )
    first.end("a", "failed", metrics={"acc": 0.5, "loss": 2}, n=1)
    graph = first.again("resume")

    graph.end("a", metrics={"loss": 1})

    assert graph.run("b").spec.command == "x 0.5 1.0 1"


@pytest.mark.parametrize(("name", "hits"), [("SEED", False), ("TERM", True), ("PWD", True)])
def test_a_variable_of_the_shell_counts_if_the_code_names_it(start, ada, name, hits):
    script, packed = b'# LONG_TERM\nprint(os.popen("printenv SEED"), os.getenv("PWD"))', io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        (member := tarfile.TarInfo("prepare.py")).size = len(script)
        archive.addfile(member, io.BytesIO(script))
    code = hashlib.sha256(packed.getvalue()).hexdigest()
    assert ada.put(f"/api/v1/code/{code}/", packed.getvalue(), content_type="application/gzip").status_code == 201
    start({"a": step(cache=True)}, code=code, submitter_env={name: "1"}).play()

    assert bool(reused(start({"a": step(cache=True)}, code=code, submitter_env={name: "2"}))) == hits


@pytest.mark.parametrize(("first_on_path", "hits"), [("python", False), ("editor", True)])
def test_another_python_on_the_path_is_another_image(start, tmp_path, first_on_path, hits):
    (tmp_path / first_on_path).touch(0o755)
    start({"a": step(cache=True)}, submitter_env={"PATH": "/usr/bin"}).play()

    assert bool(reused(start({"a": step(cache=True)}, submitter_env={"PATH": f"{tmp_path}:/usr/bin"}))) == hits


@pytest.mark.parametrize(("action", "body"), [("resume", {}), ("restart", {"from_step": "last"})])
def test_a_name_in_its_params_goes_on_meaning_the_same_run(start, submit, action, body):
    finish(submit(name="fit"), n=1)
    first = start(
        {"fit": step("x {{ n }}"), "last": step("y {{ n }}", needs=["fit"])}, {"n": "{{ experiments.fit.outputs.n }}"}
    )
    first.end("fit", n=2)
    first.end("last", "failed")

    graph = first.again(action, **body)

    assert (graph.live, graph.run("last").spec.command) == (["last"], "y 1")
    assert first.again("restart").run("fit").spec.command == "x 2"
