"""Searches and groups 100,000 runs: in our own lists, and through MLflow's protocol."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import psycopg

from benchmarks import sides, stored_runs
from benchmarks.results import Result, medians, seconds
from benchmarks.sides import MLFLOW, Side

RUNS = 100_000
TOP = 50
ROUNDS = 9
LIST = "/api/v1/projects/ada/experiments/"
FILTERS = {
    "Top 50 of 100,000 experiments": (0.5, "v1"),
    "The same, when no param matches": (0.5, "none"),
    "The same, when no metric matches": (-1, "v1"),
}
"""Each is a bound for m1, which is uniform from 0 to 1, and a value for p1, which has four."""
SEARCHES = {
    "`search_runs`: top 50 of 100,000": ("metrics.m1 < 0.5 and params.p1 = 'v1'", ["metrics.m0 DESC"], TOP),
    "`search_runs`: no param matches": ("metrics.m1 < 0.5 and params.p1 = 'none'", ["metrics.m0 DESC"], TOP),
    "`search_runs`: the latest 1,000": ("", [], 1000),
    "`search_runs`: the 50 with a tag": ("tags.batch = 'b7'", [], 1000),
    "`search_runs`: one by its name": ("run_name = 'run-7'", [], 1000),
    "`search_runs`: the first 50 by a param": ("", ["params.p1"], TOP),
}
GROUPINGS = {
    "Grouping 100,000 by a param": ("p1", ["p1"]),
    "Grouping 100,000 by three params": ("p1,p2,p3", ["p1", "p2", "p3"]),
    "Grouping 100,000 over a param, so by nine": ("~p0", [f"p{number}" for number in range(1, 10)]),
}
"""Each is what is asked for, and the params that then tell the groups apart."""

RIGHT_RUNS = """
SELECT 'run-' || n FROM facts ranked JOIN facts bounded USING (n)
WHERE ranked.metric = 'm0' AND bounded.metric = 'm1' AND bounded.value < %s AND bounded.text = %s
ORDER BY ranked.value DESC LIMIT %s
"""
RIGHT_GROUPS = """
SELECT texts, count(*), avg(value), stddev_samp(value) FROM facts
JOIN (SELECT n, array_agg(text ORDER BY param) AS texts FROM facts WHERE param = ANY(%s) GROUP BY n) own USING (n)
WHERE metric = 'm0' GROUP BY texts ORDER BY avg(value) DESC LIMIT %s
"""

Ask = Callable[[], httpx.Response]


def measure(folder: Path) -> Iterator[Result]:
    with sides.both(folder) as (us, them), stored_runs.filled(us, them, RUNS) as facts:
        yield from lists(us, them, facts)
        yield from searches(us, them)
        yield from groupings(us, them, facts)


def lists(us: Side, them: Side, facts: psycopg.Connection) -> Iterator[Result]:
    for work, (bound, text) in FILTERS.items():
        ask_us = partial(us.get, LIST, query=f"metric.m1:<{bound}, params.p1:{text}", sort="-metric.m0", limit=TOP)
        ask_them = partial(top, them, bound, text)
        found, runs = ask_us().json()["results"], ask_them().json().get("runs", [])
        expected = [name for (name,) in facts.execute(RIGHT_RUNS, [bound, text, TOP])]
        assert [one["name"] for one in found] == [run["info"]["run_name"] for run in runs] == expected
        assert all(len(one["params"]) == len(one["metrics"]) == 10 for one in found)
        yield timed(work, ask_us, ask_them, at_most=1 / 4 if found else 1)


def searches(us: Side, them: Side) -> Iterator[Result]:
    for work, wanted in SEARCHES.items():
        ask_us, ask_them = partial(search, us, *wanted), partial(search, them, *wanted)
        assert _contents(ask_us()) == _contents(ask_them())
        assert bool(_contents(ask_us())) != ("'none'" in wanted[0])
        yield timed(work, ask_us, ask_them)


def groupings(us: Side, them: Side, facts: psycopg.Connection) -> Iterator[Result]:
    """MLflow cannot group, so its side is the search for the top 50."""
    for work, (group_by, names) in GROUPINGS.items():
        wanted = {"group_by": group_by, "columns": "metric.m0", "sort": "-metric.m0", "limit": TOP}
        ask_us = partial(us.get, f"{LIST}grouped/", **wanted)
        expected = facts.execute(RIGHT_GROUPS, [names, TOP]).fetchall()
        for group, (texts, count, mean, spread) in zip(ask_us().json()["results"], expected, strict=True):
            figure = group["figures"]["metric.m0"]
            assert ([group["params"][name] for name in names], figure["n"]) == (texts, count)
            assert math.isclose(figure["mean"], mean)
            assert figure["std"] == spread or math.isclose(figure["std"], spread)  # a group of one has none
        yield timed(work, ask_us, partial(top, them, 0.5, "v1"), "MLflow's top 50")


def timed(work: str, ask_us: Ask, ask_them: Ask, beside: str = "MLflow", at_most: float = 1) -> Result:
    ours, theirs = medians(partial(seconds, ask_us), partial(seconds, ask_them), rounds=ROUNDS)
    return Result(work, 1000 * ours, beside, 1000 * theirs, "ms", at_most=at_most)


def top(side: Side, bound: float, text: str) -> httpx.Response:
    return search(side, f"metrics.m1 < {bound} and params.p1 = '{text}'", ["metrics.m0 DESC"], TOP)


def search(side: Side, text: str, order: list[str], size: int) -> httpx.Response:
    return side.post(f"{MLFLOW}/runs/search", experiment_ids=["0"], filter=text, order_by=order, max_results=size)


def _contents(response: httpx.Response) -> list[Any]:
    return [
        (run["info"]["run_id"], {part: {one["key"]: one["value"] for one in run["data"][part]} for part in run["data"]})
        for run in response.json().get("runs", [])
    ]
