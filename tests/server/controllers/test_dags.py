"""The dags of Polyaxon 1.1 and 2.x: what a skip means, and when the cache is implied."""

from datetime import timedelta

import pytest
from django.utils import timezone

from polyaxon.server.catalogue.entries import save_entry
from polyaxon.server.catalogue.models import EntryKind
from polyaxon.server.experiments.models import Step
from tests.server.controllers.test_pipeline import save
from tests.server.controllers.workflows import Driven, finish, post

pytestmark = pytest.mark.usefixtures("database")


def operation(name, *needs, **keys):
    return {"name": name, "dependencies": list(needs), "cmd": name, **keys}


@pytest.fixture
def start(ada):
    def start(*operations, **keys):
        document = {"kind": "component", "run": {"kind": "dag", "operations": operations}, **keys}
        return Driven(post(ada, document), ada)

    return start


def test_a_skip_counts_as_a_success_unless_it_is_to_spread(start):
    graph = start(
        operation("a", conditions="false"),
        operation("goes-on", "a"),
        operation("spreads", "a", skipOnUpstreamSkip=True, trigger="all_done"),
    )

    assert graph.play() == ["goes-on"]
    assert (graph.row.status, graph.steps["spreads"]["status"]) == ("succeeded", "skipped")


def test_what_a_failure_has_kept_back_does_not_count_as_a_success(start):
    graph = start(
        operation("a"),
        operation("b", "a"),
        operation("deploy", "b"),
        operation("alert", "deploy", trigger="one_failed"),
        operation("on-event", events=[{"ref": "ops.a", "kinds": ["run_status_failed"]}]),
    )
    graph.end("a", "failed")

    assert sorted(graph.play()) == ["alert", "on-event"]
    assert (graph.row.status, graph.steps["deploy"]["message"]) == ("failed", "b was skipped")


def test_refs_give_an_operations_values_params_uuid_and_files(start):
    names = {"n": "outputs.n", "all": "outputs", "lr": "inputs.lr", "uuid": "globals.uuid", "file": "artifacts.model"}
    params = {name: {"ref": "ops.a", "value": value, "contextOnly": True} for name, value in names.items()}
    init = [{"artifacts": {"files": ["{{ file }}"]}}]
    graph = start(
        operation("a", outputs=[{"name": "n"}], params={"lr": {"value": "{{ globals.name }}", "contextOnly": True}}),
        operation("b", params=params, init=init),
    )
    save(first := graph.run("a"), "model")
    graph.end("a", n=[1, 2])

    uuid, second = first.uuid.hex, graph.run("b")
    assert second.params == {
        "n": [1, 2],
        "all": {"n": [1, 2]},
        "lr": "a",
        "uuid": uuid,
        "file": f"{uuid}/outputs/model",
    }
    assert [need.upstream for need in second.needs] == [first]


def test_a_ref_to_a_param_gives_the_facts_of_the_run_that_had_it(start):
    first = operation("a", params={"at": {"value": "{{ globals.created_at }}", "contextOnly": True}})
    graph = start(first, operation("b", params={"at": {"ref": "ops.a", "value": "inputs.at", "contextOnly": True}}))
    graph.end("a")

    assert graph.run("b").params == {"at": graph.run("a").created_at.isoformat(timespec="seconds")}


def test_tags_have_the_facts_of_their_run(start):
    graph = start(operation("a", tags=["by-{{ globals.username }}"]), tags=["dag-{{ globals.uuid }}"])

    assert graph.run("a").tags == [f"dag-{graph.row.uuid.hex}", "by-ada"]


def test_a_second_run_of_a_dag_reuses_all_up_to_what_has_changed(start):
    def run(cmd):
        return start(operation("a"), operation("b", "a", cmd=cmd), operation("c", "b")).play()

    assert [run("one"), run("one"), run("two")] == [["a", "b", "c"], [], ["b", "c"]]


def test_two_operations_that_are_alike_both_run(start):
    run = {"kind": "dag", "concurrency": 1, "operations": [operation(name, cmd="repeat") for name in "ab"]}
    assert start(run=run).play() == ["a", "b"]


CLONE = {"url": "file:///repository"}


@pytest.mark.parametrize(
    ("keys", "implied", "asked_for"),
    [
        ({"container": {"image": "trainer:1.2"}}, [], []),
        ({"init": [{"git": CLONE | {"revision": "a" * 40}}]}, [], []),
        ({"init": [{"git": CLONE | {"revision": "main"}}]}, ["a", "b"], ["a", "b"]),
        ({"container": {"image": "trainer"}}, ["a", "b"], []),
        ({"cmd": "fetch s3://bucket/today"}, ["a", "b"], []),
        ({"init": [{"file": {"content": "fetch s3://bucket/today"}}]}, ["a", "b"], []),
        ({"cmd": "python /srv/ada/train.py"}, ["a", "b"], []),
        ({"cmd": ["set -x", "cat ~/data.csv"]}, ["a", "b"], []),
        ({"cmd": "/bin/cp a/b {{ globals.run_outputs_path }}/b $OUT/b ${OUT}/b 2>/dev/null"}, [], []),
        ({"connections": ["data"]}, ["a", "b"], []),
        ({"cmd": "stamp {{ globals.created_at }} {{ dag.globals.uuid }}"}, ["a", "b"], ["a", "b"]),
    ],
)
def test_what_may_have_changed_unseen_runs_again(start, root, tmp_path, keys, implied, asked_for):
    save_entry(root, EntryKind.VOLUME, "data", location={"folder": str(tmp_path)}, all_projects=True)

    def again(**own):
        return start(operation("a", **keys | own), operation("b", "a")).play()

    again()
    assert (again(), again(cache={"disable": False})) == (implied, asked_for)


@pytest.mark.parametrize(("seed", "is_reused"), [({}, False), ({"seed": 0}, True), ({"seed": 7}, True)])
def test_a_random_search_is_reused_only_if_it_has_a_seed(start, seed, is_reused):
    matrix = {"kind": "random", "numRuns": 1, "params": {"x": {"kind": "uniform", "value": [0, 1]}}, **seed}
    search = operation("a", cmd="a {{ x }}", matrix=matrix)
    first = start(search)
    finish(first.run("a").children.get())
    assert first.look()["status"] == "succeeded"

    assert (start(search).run("a").reason == "reused") is is_reused


def test_a_result_is_reused_only_within_its_ttl_however_often_it_was_reused(start):
    def run():
        return start(operation("a", cache={"ttl": 60})).play()

    assert [run(), run()] == [["a"], []]
    Step.objects.filter(pk=Step.objects.order_by("pk")[0].pk).update(ended_at=timezone.now() - timedelta(seconds=61))
    assert run() == ["a"]


def test_a_scheduled_dag_runs_though_the_same_has_run_before(start):
    start(operation("a", cmd="a {{ globals.name }}")).play()

    schedule = start(operation("a", cmd="a {{ globals.name }}"), schedule={"kind": "interval", "frequency": 3600})

    assert schedule.row.children.get().children.get().reason != "reused"


def test_a_run_that_the_user_may_not_read_gives_no_files(start, outsider):
    run = start(operation("a")).run("a")
    document = {"kind": "component", "cmd": "go", "init": [{"artifacts": {"dirs": [run.uuid.hex]}}]}

    response = post(outsider, document, project="mallory")

    assert response.status_code == 400
    assert f"init[0]: there is no run {run.uuid.hex} among those that you may read" in response.content.decode()


@pytest.mark.parametrize(
    ("url", "status"),
    [("https://git.example.com/b", 201), ("https://git.example.org/a", 400), ("http://git.example.com/a", 400)],
)
def test_a_repositorys_login_is_only_for_its_own_host(ada, root, tmp_path, url, status):
    save_entry(root, EntryKind.SECRET, "login", location={"file": str(tmp_path / "login")}, all_projects=True)
    location = {"url": "https://git.example.com/a", "secret": "login"}
    save_entry(root, EntryKind.REPOSITORY, "private", location=location, all_projects=True)

    response = post(ada, {"kind": "component", "cmd": "go", "init": [{"git": {"url": url}, "connection": "private"}]})

    assert response.status_code == status
    assert ("is for https://git.example.com alone" in response.content.decode()) == (status == 400)
