"""The index of params follows every way in which a run's params are written, and lists read it."""

import itertools

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from polyaxon.query.params import MAX_NAME_LENGTH, ParamType, as_text
from polyaxon.query.parsing import parse_query, parse_sort
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments import external
from polyaxon.server.experiments.lists import filtering, ordering
from polyaxon.server.experiments.lists.listing import Listing
from polyaxon.server.experiments.models import Experiment, Param
from polyaxon.server.experiments.submission import reruns
from tests.server.reconciling import to_the_end
from tests.server.tracked import log, report
from tests.support.stores import committed_stores

pytestmark = pytest.mark.sql


@pytest.fixture
def tracked(database, ada):
    def make(params, name=""):
        run = external.begin(User.objects.get(username="ada"), "ada", name=name)
        report(run, {"params": params})
        return run

    return make


def indexed(run):
    return {row.name: row.value for row in run.indexed_params.exclude(type=ParamType.MAP)}


def listed(query="", sort="id", limit=100):
    listing, found, cursor = Listing(Experiment.objects.all(), parse_query(query), parse_sort(sort)), [], None
    while True:
        rows, cursor = listing.page(limit, cursor)
        found += [row.experiment.name for row in rows]
        if not cursor:
            return found


def test_nested_params_are_flattened_and_keep_their_types(tracked):
    leaves = {
        "n": 1,
        "f": 1e-8,
        "s": "1",
        "yes": True,
        "no": None,
        "list": [1, {"a": "'"}],
        "empty": {},
        "big": 10**400,
    }

    run = tracked({**leaves, "optim": {"lr": 0.1, "betas": {"0": 0.9}}})

    assert indexed(run) == leaves | {"optim.lr": 0.1, "optim.betas.0": 0.9}
    assert [type(indexed(run)[name]) for name in ("n", "s", "yes")] == [int, str, bool]
    assert as_text({"optim": {"lr": 0.1, "fused": False}}) == {"optim.lr": "0.1", "optim.fused": "False"}


def test_of_two_params_with_one_dotted_name_the_less_nested_counts(tracked):
    tracked({"a": {"b": 2}, "a.b": 1}, "both")
    tracked({"a": {"b": 1}}, "nested")

    assert (listed("params.a.b:1"), listed("params.a.b:2")) == (["both", "nested"], [])
    assert listed('params."a.b":1') == ["both"]
    assert listed("params.a:*") == ["both", "nested"]


def test_it_follows_submission_logging_a_reset_and_a_restart(database, submit):
    run = submit(params={"optim": {"lr": 0.1, "wd": 0}, "seed": 1})
    given = {"optim.lr": 0.1, "optim.wd": 0, "seed": 1}
    assert indexed(run) == given

    report(run, {"params": {"optim.lr": 0.5, "model": {"depth": 3}}})
    assert indexed(run) == given | {"optim.lr": 0.5, "model.depth": 3}
    report(run, {"params": {"model": "vit"}})
    assert indexed(run) == given | {"optim.lr": 0.5, "model": "vit"}
    report(run, {"params": {"epochs": 2}, "reset": True})
    assert indexed(run) == given | {"epochs": 2}
    assert indexed(reruns.restart(to_the_end(run), run.user)) == given


def test_it_follows_a_value_that_an_earlier_run_hands_on(database, submit):
    to_the_end(submit(name="tuning", params={"layers": 3}))

    later = to_the_end(submit(params={"n": "{{ experiments.tuning.outputs.layers }}"}))

    assert indexed(later) == {"n": 3}


def test_params_that_are_refused_are_not_indexed_and_deletion_leaves_none(tracked):
    run = tracked({"kept": 1})

    report(run, {"params": {"kept": 2, "huge": "x" * 10**6}})

    assert indexed(run) == run.params == {"kept": 1}
    run.delete()
    assert not Param.objects.exists()


def test_long_values_and_names_are_stored_and_found(tracked):
    varied = "".join(chr(0x20000 + number * 7919 % 40_000) for number in range(900))  # 4 bytes each, and incompressible
    outer, inner = varied[:200], varied[200 : MAX_NAME_LENGTH - 1]
    tracked({outer: {inner: varied + "a", inner + "x": 1}}, "a")
    tracked({outer: {inner: varied + "b"}}, "b")

    assert listed(f"params.{outer}.{inner}:{varied}b") == listed(f"params.{outer}.{inner}:%B") == ["b"]
    assert listed(f"params.{outer}.{inner}:{varied[:200]}") == []
    with pytest.raises(ValueError, match="at most 400 characters"):
        listed(f"params.{outer}.{inner}x:1")


def test_metrics_and_unchanged_params_do_not_touch_it(tracked):
    run = tracked({"lr": 0.1, "optim": {"wd": 0}})

    with CaptureQueriesContext(connection) as queries:
        log(run, loss=1)
        report(run, {"params": {"lr": 0.1}})
        report(run, {"params": {f"p{number}": number for number in range(100)}})

    assert [query["sql"].split()[0] for query in queries if Param._meta.db_table in query["sql"]] == ["INSERT"]


def test_a_filter_that_matches_nothing_reads_no_run(tracked):
    log(tracked({"x": "a", "y": 1}), loss=1)

    for query in ("params.x:b", "params.y:>1", "params.z:%a%", "metric.loss:<0"):
        with CaptureQueriesContext(connection) as queries:
            assert listed(query, "-id") == []
        assert [query for query in queries if Experiment._meta.db_table in query["sql"]] == []


@pytest.mark.parametrize(("scan", "candidates"), [(1, 0), (3, 4), (5000, 2000)])
def test_every_way_through_the_index_gives_the_same_pages(tracked, monkeypatch, scan, candidates):
    monkeypatch.setattr(ordering, "MAX_INDEX_SCAN", scan)
    monkeypatch.setattr(filtering, "MAX_CANDIDATES", candidates)
    values = {"a": 2, "b": "sgd", "c": "2", "d": [1], "e": 10, "f": "Z", "g": 2.0, "h": "sgd", "i": None, "j": -1}
    for number, (name, value) in enumerate(values.items()):
        tracked({"x": value, "odd": number % 2}, name)
    expected = {"params.x": "jacgefbhdi", "-params.x": "egcajhbfid", "params.x,-id": "jgcaefhbid"}

    for (sort, names), limit in itertools.product(expected.items(), (1, 3)):
        assert "".join(listed("", sort, limit)) == names
        assert listed("params.odd:1", sort, limit) == [name for name in names if name in "bdfhj"]


@pytest.mark.slow
def test_the_params_that_an_earlier_version_stored_are_found(own_platform):
    platform = own_platform()
    committed_stores()[0].unpack_as(platform.home)
    runs = list(platform.client.experiments(query="archived:*"))
    stored = {(name, value) for run in runs for name, value in run["params"].items() if type(value) in (int, float)}

    assert stored
    for name, value in stored:
        found = platform.client.experiments(query=f'archived:*, params."{name}":{value}')
        assert [run["id"] for run in found] == [run["id"] for run in runs if run["params"].get(name) == value]


@pytest.mark.sql
def test_its_texts_are_stored_in_bulk_and_ordered_by_code_point(database, submit):
    run = submit()

    Param.objects.bulk_create(Param(experiment=run, name=name, is_nested=False) for name in "aBé_")

    assert list(run.indexed_params.order_by("name").values_list("name", flat=True)) == ["B", "_", "a", "é"]
