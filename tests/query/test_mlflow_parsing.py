"""MLflow's filters and orders. tests/server/integrations/mlflow/search/ compares their meaning with MLflow's server."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polyaxon.query.mlflow.grammars import EXPERIMENTS, LOGGED_MODELS, MODEL_VERSIONS, REGISTERED_MODELS, RUNS
from polyaxon.query.mlflow.parsing import parse_filter, parse_order
from polyaxon.query.scanning import BadQuery


def parsed(text, grammar=RUNS):
    return [tuple(vars(comparison).values()) for comparison in parse_filter(text, grammar)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("metrics.loss<=-1e-3", ("metrics", "loss", "<=", -0.001)),
        ("metric.`val/top 5` > .5", ("metrics", "val/top 5", ">", 0.5)),
        ('parameters."a b" != "it\'s"', ("params", "a b", "!=", "it's")),
        ("param.optim.lr like '0.%'", ("params", "optim.lr", "LIKE", "0.%")),
        ("params.größe = ''", ("params", "größe", "=", "")),
        ("`tags`.mlflow.runName ILIKE 'a and b'", ("tags", "mlflow.runName", "ILIKE", "a and b")),
        ("tag.x\n is  not\tnull", ("tags", "x", "IS NOT NULL", None)),
        (r"tags.path = 'C:\data\it''s'", ("tags", "path", "=", r"C:\data\it''s")),
        (r"tags.path = 'C:\'", ("tags", "path", "=", "C:\\")),
        ("run.`Run Name` = 'a'", ("attributes", "run_name", "=", "a")),
        ("created > 17", ("attributes", "start_time", ">", 17)),
        ("attr.run_id not in ('a', \"b\",)", ("attributes", "run_id", "NOT IN", ("a", "b"))),
        (r"dataset.name IN('it\'s')", ("datasets", "name", "IN", ("it's",))),
    ],
)
def test_a_comparison_is_read_with_its_aliases_and_quotes(text, expected):
    assert parsed(text) == [expected]


def test_a_filter_that_a_script_has_pieced_together_may_have_an_and_to_spare():
    assert parsed("") == parsed("  ") == []
    assert [key for _, key, *_ in parsed(" and tags.a = '' AnD tags.android = '' and ")] == ["a", "android"]


@pytest.mark.parametrize(
    ("text", "position", "advice"),
    [
        ("metrics.a > 1 or metrics.a < 0", 15, "have no OR"),
        ("(metrics.a > 1)", 1, "no parentheses"),
        ("metrcs.a > 1", 1, "did you mean `metrics`?"),
        ("stauts = 'FAILED'", 1, "did you mean `status`?"),
        ("loss < 1", 1, "metrics.NAME"),
        ("datasets.size = '1'", 1, "write one of name, digest, context"),
        ("metrics.val/loss < 1", 12, "put backticks"),
        ("params.lr > '0.1'", 11, "its values are text"),
        ("params.lr == '0.1'", 11, "write one of =, !=, LIKE"),
        ("params.lr = 0.1", 13, "text in quotes"),
        ("params.lr IN ('1')", 11, "takes no `IN`"),
        ("params.lr NOT LIKE '1'", 11, "takes no `NOT LIKE`"),
        ("metrics.a IS NULL", 11, "takes no `IS NULL`"),
        ("metrics.a = '1'", 13, "a number without quotes"),
        ("metrics.a = 1.2.3", 13, "a number"),
        ("metrics.a =", 12, "a number"),
        ("tags.a = 'b", 10, "never closed"),
        ("tags.`a = 'b'", 6, "never closed"),
        ("run_id IN ()", 12, "one or more"),
        ("run_id IN ('a', 1)", 17, "texts in quotes"),
        ("tags.a = 'b'; drop", 13, "a name is missing"),
        ("tags.a = '\0'", 11, "leave it out"),
        pytest.param("tags.a = '' and " * 101, 1601, "at most 100", id="comparisons"),
        pytest.param(f"tags.a LIKE '{'%' * 1001}'", 13, "at most 1,000", id="pattern"),
        pytest.param("run_id IN (" + "''," * 10_001 + ")", 30_014, "at most 10,000", id="values"),
        pytest.param(" " * 500_001, 500_001, "at most 500,000", id="length"),
    ],
)
def test_a_mistake_is_named_with_its_place(text, position, advice):
    with pytest.raises(BadQuery) as refusal:
        parse_filter(text, RUNS)

    assert advice in refusal.value.problem
    assert refusal.value.position == position
    assert len(str(refusal.value)) < 400


def test_each_search_has_its_own_names_and_operators():
    assert parsed("params.lr = 0.10", LOGGED_MODELS) == [("params", "lr", "=", "0.10")]
    assert parsed("creation_time > 5", LOGGED_MODELS) == [("attributes", "creation_timestamp", ">", 5)]
    assert parsed("version_number >= '2'", MODEL_VERSIONS) == [("attributes", "version_number", ">=", 2)]
    assert parsed("name IN ('a')", REGISTERED_MODELS) == [("attributes", "name", "IN", ("a",))]
    for text in ("name IN ('a')", "params.a = 'b'", "creation_time > 1.5", "run_id = 'a'", "experiment_id LIKE '1'"):
        with pytest.raises(BadQuery):
            parse_filter(text, EXPERIMENTS)


def test_an_order_is_a_name_and_a_direction():
    keys = parse_order(["metrics.`val loss` desc", "created", " tags.a.b  ASC ", "`params.x` DESC"], RUNS)

    assert [tuple(vars(key).values()) for key in keys] == [
        ("metrics", "val loss", True),
        ("attributes", "start_time", False),
        ("tags", "a.b", False),
        ("params", "x", True),
    ]


@pytest.mark.parametrize(
    ("clauses", "advice"),
    [
        (["datasets.name"], "has no order"),
        (["strat_time"], "did you mean `start_time`?"),
        (["metrics.a down"], "only ASC or DESC"),
        (["metrics.a, metrics.b"], "only ASC or DESC"),
        (["created", "start_time DESC"], "name it once"),
        ([""], "a name is missing"),
        ([f"tags.t{number}" for number in range(11)], "at most 10"),
    ],
)
def test_a_wrong_order_is_refused(clauses, advice):
    with pytest.raises(BadQuery) as refusal:
        parse_order(clauses, RUNS)

    assert advice in refusal.value.problem


PIECES = ["metrics", "tags", "run_id", "a", "1", "e", "and", "in", "not", "is", "null", "like", *".'\"`\\(),=<!-% \n"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text())
def test_any_text_is_read_or_refused_and_raises_nothing_else(text):
    with contextlib.suppress(BadQuery):
        assert all(comparison.operator for comparison in parse_filter(text, RUNS))
    with contextlib.suppress(BadQuery):
        assert len(parse_order([text], RUNS)) == 1
