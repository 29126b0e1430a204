"""Hypothesis draws filters and orders, and MLflow's own server and ours must give its client the same answers."""

import contextlib
import os
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.server.integrations.mlflow.side_by_side import Player, SideBySide
from tests.support.platform import Platform

pytestmark = [pytest.mark.frameworks, pytest.mark.extended, pytest.mark.xdist_group("mlflow")]

EXAMPLES = int(os.environ.get("POLYAXON_TEST_EXAMPLES", "150"))
drawn = settings(max_examples=EXAMPLES, derandomize="POLYAXON_TEST_EXAMPLES" not in os.environ, deadline=None)

RUNS = 40
INVALID = {"error": "INVALID_PARAMETER_VALUE"}
KEYS = ["a", "optim.lr", "val/top 5", "größe"]
NUMBERS = [-1, 0, 0.001, 0.5, 1, 1e30]
TEXTS = ["", "1", "1.0", "10", "9", "True", "adam", "Adam", "a_b", "a%b", "a b", "a\\b", "[a]*?", "it's", "é日"]
TEXTS += ["x" * 200, "x" * 200 + "a", "x" * 200 + "b"]
NAMES, CONTEXTS = ["iris", "wine", "Wine"], ["train", "eval"]
STATUSES = ["RUNNING", "FINISHED", "FAILED", "KILLED"]

STORE = """
experiments = [client.create_experiment(f"{prefix}{name}", tags=tags) for name, tags in described]
def store(number, run):
    tags = {"mlflow.user": run["user"], "number": str(number), **run["tags"]}
    made = client.create_run(experiments[run["experiment"]], run["start"], tags, run["name"]).info.run_id
    metrics = [Metric(key, float(value), time, step) for key, value, time, step in run["points"]]
    client.log_batch(made, metrics, [Param(key, value) for key, value in run["params"].items()])
    for name, context in run["datasets"].items():
        tags = [InputTag("mlflow.data.context", context)] if context else []
        client.log_inputs(made, [DatasetInput(Dataset(name, name[::-1], "code", "{}"), tags)])
    if run["status"] != "RUNNING":
        client.set_terminated(made, run["status"], run["end"])
    if run["deleted"]:
        client.delete_run(made)
    return made
ids = [store(number, run) for number, run in enumerate(runs)]
client.delete_experiment(experiments[-1])
def pages(search, *where, **options):
    found = [search(*where, **options)]
    while found[-1].token:
        found.append(search(*where, **options, page_token=found[-1].token))
    return found
"""
SEARCH_RUNS = """
[[run.data.tags["number"] for run in page] for page in pages(
    client.search_runs, [experiments[n] for n in among], text.format(*ids), view, size, order
)]
"""
SEARCH_EXPERIMENTS = """
[[one.name.removeprefix(prefix) for one in page] for page in pages(
    client.search_experiments, view, size, f"name LIKE '{prefix}%' " + text.format(*experiments), order
)]
"""


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def filled(request, both_servers, tmp_path_factory):
    """MLflow's server and ours, on either database, with the same runs."""
    with contextlib.ExitStack() as stack:
        both = both_servers
        if request.param == "postgres":
            folder, database = tmp_path_factory.mktemp("search"), request.getfixturevalue("postgres").new_database()
            platform = stack.enter_context(contextlib.closing(Platform(folder, POLYAXON_DATABASE_URL=database)))
            ours = Player(folder / "ours", platform.client.url, platform.home.token_file.read_text().strip())
            both = SideBySide(both.theirs, stack.enter_context(contextlib.closing(ours)), platform)
        chance = random.Random(0)
        described = [(name, _some(chance, KEYS, TEXTS)) for name in ["b", "a b", "Z", "é", "a_b", "gone"]]
        runs = [_run(chance, start) for start in chance.sample(range(1000, 1000 + RUNS), RUNS)]
        assert both.same(STORE, prefix=f"drawn-{request.param}-", described=described, runs=runs) == [None]
        yield both


def _run(chance, start):
    """No two start together, since ties would then go by the ids, which differ between the servers."""
    values = [*NUMBERS, "nan", "inf", "-inf"]
    steps = [(key, step) for key in KEYS for step in chance.sample(range(3), chance.choice([0, 1, 1, 2]))]
    return {
        "experiment": chance.choice([0, 0, 0, 1, 1, 5]),
        "name": chance.choice(TEXTS[1:]),
        "user": chance.choice(["ada", "Grace"]),
        "start": start,
        "end": 2000 + chance.randrange(5),
        "status": chance.choice(STATUSES),
        "deleted": chance.random() < 0.2,
        "points": [(key, chance.choice(values), chance.randrange(1, 4), step) for key, step in steps],
        "params": _some(chance, KEYS, TEXTS),
        "tags": _some(chance, KEYS, TEXTS),
        "datasets": _some(chance, NAMES, [*CONTEXTS, None]),
    }


def _some(chance, keys, values):
    return {key: chance.choice(values) for key in keys if chance.random() < 0.7}


def one_of(*values):
    return st.sampled_from(values)


def joined(*parts):
    return st.tuples(*(st.just(part) if isinstance(part, str) else part for part in parts)).map("".join)


def keyword(*words):
    return st.sampled_from([f" {word} " for word in words for word in (word, word.lower())])


def quoted(texts):
    return texts.flatmap(lambda text: one_of(*(mark + text + mark for mark in "'\"" if mark not in text)))


def listed(texts):
    return st.lists(quoted(texts), min_size=1, max_size=3).map(lambda found: f"({', '.join(found)})")


def member(*families):
    keys = [f"{mark}{key}{mark}" for key in [*KEYS, "absent"] for mark in '`"']
    return joined(one_of(*families), ".", one_of("a", "optim.lr", *keys))


def attribute(*names):
    return joined(one_of("attributes.", "attribute.", "attr.", "run."), one_of(*names))


def text_comparison(*texts):
    pieces = one_of("%", "%", "_", "a", "A", "1", "x", "b", "[", "*", "?", "é", "\\b")
    patterns = one_of(*texts) | one_of(*texts).map(lambda text: f"{text[:2].swapcase() if text.isascii() else ''}%")
    patterns |= st.lists(pieces, max_size=4).map("".join)
    return joined(one_of("=", " = ", "!=", " != "), quoted(one_of(*texts))) | joined(
        keyword("LIKE", "ILIKE"), quoted(patterns)
    )


def in_list(texts):
    return joined(keyword("IN", "NOT IN"), listed(texts))


def filters(comparisons):
    return st.tuples(keyword("AND"), st.lists(comparisons, max_size=3)).map(lambda made: made[0].join(made[1]))


def orders(*fields):
    chosen = st.lists(one_of(*range(len(fields))), max_size=3, unique=True)
    return chosen.flatmap(
        lambda some: st.tuples(*(joined(fields[n], one_of("", " ASC", " DESC", " desc")) for n in some))
    )


METRICS, PARAMS, TAGS = member("metrics", "metric"), member("params", "param", "parameters"), member("tags", "tag")
SIGNS = one_of(" = ", " != ", " < ", " <= ", " > ", " >= ", ">", "<=")
IS_NULL = keyword("IS NULL", "IS NOT NULL")
RUN_IDS = st.integers(0, RUNS - 1).map(lambda number: f"{{{number}}}")
TIMES = one_of("0", "1000", "1020", "1020.5", "1039", "2002", "2002.0", "1e20")
OF_RUNS = st.one_of(
    joined(METRICS, SIGNS, one_of("-1", "0", "0.0", "1e-3", ".5", "0.5", "1", "1e30")),
    joined(PARAMS | TAGS, text_comparison(*TEXTS) | IS_NULL),
    joined(attribute("run_name", "`Run Name`") | one_of("run_name", "tags.mlflow.runName"), text_comparison(*TEXTS)),
    joined(attribute("status") | st.just("status"), text_comparison(*STATUSES)),
    joined(attribute("user_id"), text_comparison("ada", "Grace")),
    joined(attribute("start_time", "end_time", "created", "Created"), SIGNS, TIMES),
    joined(attribute("run_id") | st.just("run_id"), in_list(RUN_IDS) | joined(one_of("=", "!="), quoted(RUN_IDS))),
    joined(one_of("datasets.name", "dataset.name"), text_comparison(*NAMES) | in_list(one_of(*NAMES))),
    joined("datasets.digest", text_comparison("siri", "eniW") | in_list(one_of("siri", "eniW"))),
    joined("datasets.context", text_comparison(*CONTEXTS) | in_list(one_of(*CONTEXTS))),
)
RUN_ORDERS = orders(
    METRICS,
    PARAMS,
    TAGS,
    attribute("start_time", "created"),
    *(attribute(name) | st.just(name) for name in ("end_time", "status", "user_id", "run_name")),
)
EXPERIMENT_IDS = one_of("{0}", "{1}", "{2}", "{5}")
OF_EXPERIMENTS = st.one_of(
    joined(TAGS, text_comparison(*TEXTS) | IS_NULL),
    joined(one_of("name", "attribute.name"), keyword("LIKE", "ILIKE"), quoted(one_of("%b", "%a_b", "%z", "%Z", "%é"))),
    joined("experiment_id", in_list(EXPERIMENT_IDS) | joined(one_of(" = ", " != "), quoted(EXPERIMENT_IDS))),
    joined(one_of("creation_time", "last_update_time"), SIGNS, one_of("0", "99999999999999")),
)
VIEWS = one_of(1, 1, 2, 3, 3)


def test_drawn_searches_for_runs_get_the_same_pages(filled):
    sizes = set()

    @drawn
    @given(filters(OF_RUNS), RUN_ORDERS, VIEWS, one_of(7, 16, 1000), one_of([0], [1], [0, 1, 2, 5]))
    def search(text, order, view, size, among):
        (pages,) = filled.same(SEARCH_RUNS, text=text, order=list(order), view=view, size=size, among=among)
        assert isinstance(pages, list), pages
        sizes.add(sum(map(len, pages)))

    search()

    assert len(sizes) > 10, "the filters tell too few runs apart"


def test_drawn_searches_for_experiments_get_the_same_pages(filled):
    fields = map(st.just, ("name", "experiment_id", "creation_time", "last_update_time"))

    @settings(drawn, max_examples=EXAMPLES // 3)
    @given(filters(OF_EXPERIMENTS), orders(*fields), VIEWS, one_of(2, 1000))
    def search(text, order, view, size):
        text = text and f"and {text}"
        (pages,) = filled.same(SEARCH_EXPERIMENTS, text=text, order=list(order), view=view, size=size)
        assert isinstance(pages, list), pages

    search()


def test_the_frame_of_runs_is_the_same(filled):
    """But that MLflow's database turns an infinite metric into the largest float, and ours keeps it."""
    filled.forget_ids()
    (frame,) = filled.same("""
        import math, sys
        found = mlflow.search_runs(experiment_names=[prefix + "b"], order_by=["metrics.a"], run_view_type=ViewType.ALL)
        found.replace({math.inf: sys.float_info.max, -math.inf: -sys.float_info.max})
    """)

    assert len(frame) > RUNS / 3


def test_what_mlflow_refuses_is_refused_with_the_same_code(filled):
    wrong = [
        *("metrics.a > 1 or metrics.a < 0", "(metrics.a > 1)", "metrics.a = '1'", "metrics.a IS NULL", "metrics.a =="),
        *(
            "metrics.a LIKE '1'",
            "metrics.val/top > 1",
            "params.a = 1",
            "params.a > '1'",
            "params.a IN ('1')",
            "a = '1'",
        ),
        *("params.a <> '1'", "params.a NOT LIKE '1'", "tags.a = b", "tags.a = 'b", "metrcs.a > 1", "datasets.a = '1'"),
        *("status IN ('FAILED')", "run_id IN ()", "run_id IN (1)", "start_time > '1'", "tags.a = ''; tags.b = ''"),
    ]
    calls = [f"client.search_runs(experiments, {text!r})" for text in wrong]
    calls += [
        f"client.search_runs(experiments, order_by=[{text!r}])" for text in ("a", "metrics.a up", "datasets.name")
    ]
    calls += [f"client.search_runs(experiments, {option})" for option in ("max_results=50001", "page_token='x'")]
    calls += [f"client.search_experiments(filter_string={text!r})" for text in ("params.a = '1'", "name > 'a'")]
    calls += ["client.search_runs(['mnist'])", "client.search_experiments(order_by=['tags.a'])"]

    assert filled.same("\n".join(calls)) == [INVALID] * len(calls)
