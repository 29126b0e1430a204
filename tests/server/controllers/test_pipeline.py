"""A pipeline's control loop. The tests end its steps themselves; test_real_pipelines.py runs real ones."""

import io
import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from polyaxon.agent.files.folder import Entry
from polyaxon.server.artifacts.outputs import store_of
from polyaxon.server.catalogue.models import Entry as CatalogueEntry
from polyaxon.server.experiments.models import Experiment, Step
from polyaxon.server.pipelines import graph as step_graph
from polyaxon.server.projects.models import Membership, Project
from polyaxon.server.scheduler.reconciler import reconcile
from tests.server.conftest import signed_in
from tests.server.controllers.workflows import Driven, finish, post, step
from tests.support.platform import polyaxonfile

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

SWEEP = {
    "hptuning": {
        "concurrency": 2,
        "grid_search": {"metric": {"name": "loss", "optimization": "minimize"}},
        "matrix": {"x": {"values": [1, 2]}},
    }
}


@pytest.fixture
def pipeline(ada):
    return lambda sections=None, **steps: Driven(post(ada, {"steps": steps, **(sections or {})}), ada)


def save(run, path, content=b"x"):
    store_of(run.outputs).put(Entry(path, len(content), 0), io.BytesIO(content))


def shown(graph):
    return {name: (one["status"], one["message"]) for name, one in graph.steps.items()}


def test_a_failure_skips_what_needs_it_and_is_the_pipelines_message(pipeline):
    graph = pipeline(
        prepare=step(),
        train=step(needs=["prepare"]),
        deploy=step(needs=["train"]),
        aside=step(),
        report=step(needs=["deploy"], trigger="all_done"),
    )
    assert graph.live == ["prepare", "aside"]
    assert shown(graph)["train"] == ("waiting", "waiting for prepare")
    pk = graph.run("prepare").pk

    assert graph.end("prepare", "failed")["message"].endswith(f"prepare (#{pk}) failed")
    assert graph.play() == ["aside", "report"]

    ended = graph.look()
    assert (ended["status"], ended["reason"]) == ("failed", "step_failed")
    assert ended["message"] == f"the step prepare (#{pk}) failed: KeyError"
    assert ended["pipeline"]["culprit"] == {"step": "prepare", "experiment": pk}
    assert shown(graph)["train"] == ("skipped", "prepare failed")
    assert shown(graph)["deploy"] == ("skipped", "train was skipped")


def test_a_trigger_of_one_starts_its_step_once_and_at_once(pipeline):
    graph = pipeline(a=step(), b=step(), alarm=step(needs=["a", "b"], trigger="one_failed"))

    graph.end("a", "failed")
    assert graph.live == ["b", "alarm"]
    graph.end("alarm")

    assert graph.end("b", "failed")["message"].startswith("2 steps failed, first a (#")
    assert graph.row.children.count() == 3


@pytest.mark.parametrize(
    ("accuracy", "expected"),
    [
        (0.95, "2 steps: 2 succeeded"),
        (0.5, "2 steps: 1 succeeded, 1 skipped"),
        ("NaN", "2 steps: 1 succeeded, 1 skipped"),
    ],
)
def test_when_decides_by_an_earlier_steps_metric(pipeline, accuracy, expected):
    graph = pipeline(a=step(), b=step(when="{{ steps.a.outputs.accuracy > 0.9 }}"))

    graph.end("a", metrics={"accuracy": accuracy})
    ran = graph.play()

    assert (graph.row.status, graph.row.message) == ("succeeded", expected)
    assert ran or shown(graph)["b"] == ("skipped", "its condition is false: {{ steps.a.outputs.accuracy > 0.9 }}")


def test_an_output_is_a_logged_value_else_a_metric_else_a_param_else_a_file(pipeline):
    names = ["all", "metric", "param", "model.pt", "cfg.depth"]
    params = {name.replace(".", "_"): f"{{{{ steps.a.outputs.{name} }}}}" for name in names}
    graph = pipeline(a=step(params={"all": 1, "metric": 1, "param": "007"}), b=step(params=params))
    save(a := graph.run("a"), "working-folder/model.pt")

    graph.end("a", metrics={"all": 2, "metric": 2}, all=[3, None], cfg={"depth": 4})

    path = f"{store_of(a.outputs).path}/working-folder/model.pt"
    b = graph.run("b")
    assert b.params == {"all": [3, None], "metric": 2.0, "param": "007", "model_pt": path, "cfg_depth": 4}
    assert [need.upstream for need in b.needs] == [a]


def test_a_step_fetches_no_outputs_for_a_value(pipeline):
    graph = pipeline(a=step(), b=step("x {{ steps.a.outputs.n }}", when="steps.a.outputs.model.pt is defined"))
    save(graph.run("a"), "model.pt")

    graph.end("a", n=1)

    assert graph.run("b").needs == []


def test_a_missing_output_fails_its_step_unless_it_has_a_default(pipeline):
    graph = pipeline(
        a=step(), b=step("x {{ steps.a.outputs.acuracy }}"), c=step("x {{ steps.a.outputs.n | default(7) }}")
    )
    pk = graph.run("a").pk

    graph.end("a", metrics={"accuracy": 1})

    assert graph.run("c").spec.command == "x 7"
    assert graph.end("c")["message"] == (
        f"the step b failed: content:1: run.cmd: steps.a.outputs.acuracy has no value: #{pk} has no metric, param or"
        " file named acuracy; did you mean accuracy?"
    )


def test_a_step_after_a_failure_reads_what_that_has_left(pipeline):
    command = "x {{ steps.a.status }} {{ steps.a.outputs.log.txt }}"
    graph = pipeline(a=step(), b=step(command, trigger="all_done"))
    save(graph.run("a"), "log.txt")

    graph.end("a", "failed")
    reconcile(graph.run("b").pk)

    assert (graph.run("b").status, graph.run("b").spec.command[:10]) == ("queued", "x failed /")


def test_of_a_sweep_a_reference_means_the_best_trial(pipeline):
    graph = pipeline(a=step("t {{ x }}", **SWEEP), b=step("e {{ steps.a.outputs.x }} {{ steps.a.id }}"))
    worse, best = graph.run("a").children.order_by("pk")

    finish(worse, metrics={"loss": 0.9})
    finish(best, metrics={"loss": 0.1})
    graph.look()

    assert graph.run("b").spec.command == f"e 2 {best.pk}"


def test_a_step_fans_out_within_the_concurrency_and_a_later_one_gathers_in_order(pipeline):
    graph = pipeline(
        {"concurrency": 2},
        split=step(),
        each=step("t {{ item.n }}", for_each="{{ steps.split.outputs.parts }}", when="item.n != 2"),
        merge=step(params={"all": "{{ steps.each.outputs.score }}"}),
    )

    graph.end("split", parts=[{"n": n} for n in range(4)])
    assert graph.live == ["each-0", "each-1"]
    graph.end("each-1", score="b")
    assert graph.live == ["each-0", "each-3"]
    assert (graph.run("each-3").spec.command, graph.run("each-3").params) == ("t 3", {"item": {"n": 3}})
    graph.end("each-3", score="d")
    graph.end("each-0", score="a")

    assert graph.run("merge").params == {"all": ["a", "b", "d"]}
    assert shown(graph)["each"] == ("succeeded", "4 items: 3 succeeded, 1 skipped")


@pytest.mark.parametrize(
    ("name", "files", "items"),
    [
        ("parts", {"parts/b.csv": b"", "parts/a/x": b"", "parts/a/y": b"", "parts/.DS_Store": b""}, ["a", "b.csv"]),
        ("parts.json", {"parts.json": '\ufeff[1, "two"]'.encode()}, [1, "two"]),
        ("parts.txt", {"parts.txt": b"\xef\xbb\xbfone 1\r\n\r\ntwo\r\n"}, ["one 1", "two"]),
        ("parts.txt", {"parts.txt": b""}, []),
    ],
)
def test_a_step_fans_out_over_a_folder_or_a_file(pipeline, name, files, items):
    graph = pipeline(a=step(), b=step(for_each=f"{{{{ steps.a.outputs.{name} }}}}"), c=step(needs=["b"]))
    for path, content in files.items():
        save(graph.run("a"), path, content)

    graph.end("a")

    found = [one["item"] for one in graph.steps["b"]["items"]]
    assert [item.rpartition("/parts/")[2] if isinstance(item, str) else item for item in found] == items
    assert graph.play()[-1] == "c"


@pytest.mark.parametrize(
    ("parts", "why"),
    [(3, "is 3, and neither a list, a folder nor a file of items"), ([0] * 5001, "the limit is 5,000")],
)
def test_what_is_no_list_of_items_fails_the_step(pipeline, parts, why):
    ended = pipeline(a=step(), b=step(for_each="{{ steps.a.outputs.parts }}")).end("a", parts=parts)

    assert ended["message"].startswith("the step b failed: for_each: steps.a.outputs.parts ")
    assert ended["message"].endswith(why)


def test_a_condition_that_is_not_about_the_items_comes_before_their_list(pipeline):
    graph = pipeline(a=step(), b=step(for_each="{{ steps.a.outputs.parts }}", when="steps.a.outputs.n > 0"))

    assert graph.end("a", n=0)["message"] == "2 steps: 1 succeeded, 1 skipped"


def test_a_failed_item_is_named(pipeline):
    graph = pipeline(a=step(for_each=["x", "y"]), b=step(needs=["a"]))

    graph.end("a-0")

    assert graph.end("a-1", "failed")["message"] == f"the step a[1] (#{graph.run('a-1').pk}) failed: KeyError"
    assert shown(graph)["b"] == ("skipped", "a failed")


def test_the_concurrency_can_be_changed_while_it_runs(pipeline, ada):
    graph = pipeline({"concurrency": 1}, a=step(for_each=[1, 2, 3, 4]))

    assert ada.patch(graph.route, {"concurrency": 3}, "json").status_code == 200

    assert (graph.look()["pipeline"]["concurrency"], len(graph.live)) == (3, 3)


def nested(pipeline):
    inner = {"steps": {"search": step("t {{ x }}", **SWEEP)}}
    return pipeline({"concurrency": 2}, a=inner, b=step(for_each=[1, 2]), c=step(needs=["a"], trigger="all_done"))


def test_a_stop_reaches_every_run_and_starts_no_more(pipeline):
    graph = nested(pipeline)

    ended = graph.ask("stop")

    assert (ended["status"], ended["message"]) == ("stopped", "stopped on request; 4 steps: 2 stopped, 2 skipped")
    assert list(Experiment.objects.values_list("status", flat=True)) == ["stopped"] * 6
    assert {name: status for name, (status, _) in shown(graph).items()} == {
        **dict.fromkeys(["a", "b", "b[0]"], "stopped"),
        **dict.fromkeys(["b[1]", "c"], "skipped"),
    }


def test_a_suspension_reaches_every_run_and_ends_for_all(pipeline, ada):
    graph = nested(pipeline)

    graph.ask("suspend")
    assert list(Experiment.objects.values_list("status", flat=True)) == ["suspended"] * 6
    refused = ada.post(f"/api/v1/experiments/{graph.run('b-0').pk}/unsuspend/")
    assert "Its pipeline is suspended" in refused.json()["detail"]

    assert graph.ask("unsuspend")["status"] == "running"
    assert list(Experiment.objects.values_list("desired_state", flat=True)) == ["run"] * 6


def test_a_deletion_counts_and_takes_every_run(pipeline, ada):
    graph = nested(pipeline)
    scope = ada.get(f"/api/v1/experiments/deletion-preview/?ids={graph.row.pk}").json()

    graph.ask("stop")

    assert scope["summary"] == "1 experiment, 3 steps and 2 trials"
    assert ada.delete(graph.route).status_code == 204
    assert (Experiment.objects.count(), Step.objects.count()) == (0, 0)


def test_a_step_that_is_deleted_keeps_its_pipeline_from_succeeding(pipeline, ada):
    graph = pipeline(a=step(), b=step(needs=["a"]))

    ada.delete(f"/api/v1/experiments/{graph.run('a').pk}/")

    ended = graph.look()
    assert (ended["status"], ended["message"]) == ("stopped", "the step a was stopped: its run was deleted")


def test_steps_have_their_pipelines_user_variables_tags_and_priority(ada):
    steps = {"a": step(tags=["own"]), "b": step(scheduling={"priority": -5})}
    response = post(ada, {"steps": steps, "tags": ["all"]}, env={"TOKEN": "abc"}, priority=3)

    a, b = Driven(response, ada).row.children.order_by("pk")

    assert (a.user.username, a.spec.environment.env, a.tags) == ("ada", {"TOKEN": "abc"}, ["all", "own"])
    assert (a.priority, b.priority) == (3, -5)


def test_the_relative_paths_of_a_steps_file_start_in_its_folder(ada):
    ada.post("/api/v1/projects/", {"name": "lab"}, "json")
    volume = CatalogueEntry.objects.create(kind="volume", name="sets", location={"folder": "/", "mount_path": "./data"})
    Project.objects.get(name="lab").granted.add(volume)
    sections = {"environment": {"data_refs": ["sets"]}, "working_folder": {"exclude": ["*.tmp", "/big/", "!big/a"]}}
    files = {"sub/t.json": polyaxonfile("t {{ x }}", kind="group", **SWEEP, **sections)}

    graph = Driven(post(ada, {"steps": {"a": {"file": "sub/t.json"}}}, "lab", files=files), ada)

    trial = graph.run("a").children.first()
    assert (trial.spec.folder, trial.attachments.links) == ("sub", {"sub/data": "sets"})
    assert trial.spec.working_folder.exclude == ["*.tmp", "/sub/big/", "!/sub/big/a"]


@pytest.mark.parametrize("sections", [{}, {"schedule": {"at": "2900-01-01"}}])
def test_no_route_of_a_run_fails_on_one_that_has_no_replicas(pipeline, ada, sections):
    pk, paths = pipeline(sections, a=step()).row.pk, ada.get("/api/v1/schema/?format=json").json()["paths"]
    calls = [(method, path) for path in paths for method in paths[path] if path.startswith("/api/v1/experiments/{id}/")]
    calls.remove(("delete", "/api/v1/experiments/{id}/"))

    codes = {call: getattr(ada, call[0])(call[1].format(id=pk, other=pk)).status_code for call in calls}

    assert len(codes) > 30
    assert [call for call, code in codes.items() if code >= 500] == []


FORBIDDEN = "environment.service_account: only an administrator may set this"


def test_what_a_step_may_not_have_is_refused_at_submission(ada):
    inner = {"steps": {"c": step("{{ steps.b.id }}", environment={"service_account": "root"}), "b": step()}}

    response = post(ada, {"steps": {"a": inner, "z": step()}})

    assert f"steps.a.steps.c: {FORBIDDEN}" in response.json()["detail"]
    assert not Experiment.objects.exists()


def test_what_only_a_value_gives_it_is_refused_at_its_start(pipeline):
    graph = pipeline(a=step(), b=step(environment={"service_account": "{{ steps.a.outputs.account }}"}))

    assert FORBIDDEN in graph.end("a", account="root")["message"]
    assert graph.row.children.count() == 1


def test_no_step_starts_for_a_user_who_has_left_the_project(pipeline):
    graph = pipeline(a=step(), b=step(needs=["a"]))
    Membership.objects.update(role="viewer")

    assert graph.end("a")["message"] == "the step b failed: ada may no longer run anything in the project"


def test_a_worker_that_dies_while_it_starts_a_step_leaves_no_trace(pipeline, monkeypatch):
    graph = pipeline(a=step(), b=step(needs=["a"]))
    finish(graph.run("a"))
    with monkeypatch.context() as patched:
        patched.setattr(step_graph, "start", lambda *_: 1 / 0)
        reconcile(graph.row.pk)
    assert graph.live == []

    graph.look()

    assert (graph.play(), graph.row.status) == (["b"], "succeeded")


def test_a_step_costs_the_same_however_many_there_are(pipeline, monkeypatch):
    def cost(count):
        chain = {f"s{n}": step(needs=[f"s{n - 1}"] * (n > 0)) for n in range(count)}
        graph = pipeline(**chain, last=step(needs=list(chain)))
        graph.end("s0")
        finish(graph.run("s1"))
        loaded = []
        with monkeypatch.context() as patched, CaptureQueriesContext(connection) as queries:
            from_db = Step.from_db
            patched.setattr(Step, "from_db", lambda *row: loaded.append(row) or from_db(*row))
            reconcile(graph.row.pk)
        assert graph.live == ["s2"]
        stored = [
            Experiment.objects.filter(pk=run.pk).values("operation", "sources")[0]
            for run in (graph.row, graph.run("s2"))
        ]
        return len(queries), len(loaded), len(str(stored[0]["operation"])), len(str(stored[1]))

    assert cost(4) == cost(60)


def test_the_best_trial_is_one_whose_files_no_promotion_has_written_over(pipeline):
    halving = {"max_iter": 3, "eta": 3, "resume": True, "resource": {"name": "epochs", "type": "int"}}
    search = {"hyperband": halving | SWEEP["hptuning"]["grid_search"], "matrix": {"x": {"uniform": [0, 1]}}}
    graph = pipeline(a=step("t {{ x }} {{ epochs }}", hptuning=search), b=step("e {{ steps.a.id }}"))
    trials = graph.run("a").children

    while trial := trials.filter(finished_at=None).first():
        finish(trial, metrics={"loss": trial.params["epochs"] + trial.params["x"]})
        graph.look()

    first, second, _ = sorted(trials.filter(params__epochs=1), key=lambda trial: trial.params["x"])
    assert first.outputs.experiments.count() == 2
    assert graph.run("b").spec.command == f"e {second.pk}"


def test_a_param_that_names_an_earlier_run_is_filled_in_once_for_all_steps(pipeline, submit):
    earlier = submit(name="base")
    params = {name: f"{{{{ experiments.base.outputs.{name} }}}}" for name in ("score", "model.pt")}
    graph = pipeline(
        {"params": {"score": params["score"], "path": params["model.pt"], "twice": "{{ score * 2 }}"}},
        a=step("x {{ twice }}", when="score > 1"),
        b=step("x {{ path }}", needs=["a"]),
    )
    assert (graph.row.status, graph.row.reason, graph.live) == ("queued", "waiting_for_upstream", [])
    save(earlier, "model.pt")

    finish(earlier, score=2)
    graph.look()
    finish(submit(name="base"), score=0)
    graph.end("a")

    assert (graph.row.params["twice"], graph.run("a").spec.command, graph.run("a").needs) == (4, "x 4", [])
    assert [need.upstream for need in graph.run("b").needs] == [earlier]


def test_it_fails_with_the_run_that_its_param_names(pipeline, submit):
    earlier = submit()
    graph = pipeline({"params": {"m": f"{{{{ experiments.{earlier.pk}.outputs.m }}}}"}}, a=step("x {{ m }}"))

    finish(earlier, "failed")

    assert (graph.look()["reason"], shown(graph)) == ("upstream_failed", {"a": ("skipped", "the pipeline failed")})


def test_a_result_is_neither_deleted_nor_resumed_while_its_pipeline_runs(pipeline, ada):
    graph = pipeline(a=step(), b=step(needs=["a"]))
    graph.end("a")
    route = f"/api/v1/experiments/{graph.run('a').pk}/"

    assert (ada.delete(route).status_code, ada.post(f"{route}resume/").status_code) == (409, 409)
    graph.play()
    assert ada.delete(route).status_code == 204


def test_a_missing_folder_may_stand_for_no_items(pipeline):
    graph = pipeline(
        a=step(),
        b=step(for_each="steps.a.outputs.parts | default([])"),
        c=step(for_each="steps.a.outputs.x/ | default([])"),
    )
    save(graph.run("a"), "x/1")

    graph.end("a", x="a param of that name")

    assert (shown(graph)["b"], graph.live) == (("succeeded", "its list has no items"), ["c-0"])


def test_a_steps_variables_reach_all_within_its_file_whoever_restarts_that(ada):
    inner = {"version": 1, "kind": "pipeline", "steps": {"s": step("t {{ x }}", **SWEEP)}}
    steps = {"a": {"file": "inner.json", "environment": {"env": {"MODE": "fast"}}}}
    graph = Driven(post(ada, {"steps": steps}, files={"inner.json": json.dumps(inner)}, env={"MINE": "1"}), ada)
    other = signed_in("bob")
    ada.post("/api/v1/projects/ada/members/", {"username": "bob", "role": "member"}, "json")

    again = Driven(other.post(f"/api/v1/experiments/{graph.run('a').pk}/restart/"), other)

    assert graph.run("a").children.get().children.first().spec.environment.env == {"MODE": "fast", "MINE": "1"}
    assert again.run("s").children.first().spec.environment.env == {"MODE": "fast"}


def test_no_step_starts_once_the_run_that_its_param_names_is_deleted(pipeline, submit, ada):
    save(earlier := submit(), "model.pt")
    finish(earlier)
    params = {"m": f"{{{{ experiments.{earlier.pk}.outputs.model.pt }}}}"}
    graph = pipeline({"params": params}, a=step(), b=step("x {{ m }}", needs=["a"]))

    ada.delete(f"/api/v1/experiments/{earlier.pk}/")

    assert graph.end("a")["message"].endswith("whose outputs its pipeline needs, was deleted")
