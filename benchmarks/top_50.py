"""The best 50 of 100,000 experiments, filtered on a metric and a param, and sorted by another metric."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import httpx
import psycopg

from benchmarks import sides
from benchmarks.results import Result, medians, seconds
from benchmarks.sides import MLFLOW, Side

EXPERIMENTS = 100_000
TOP = 50
ROUNDS = 9
FILTERS = {
    "Top 50 of 100,000 experiments": (0.5, "v1"),
    "The same, when no param matches": (0.5, "none"),
    "The same, when no metric matches": (-1, "v1"),
}
"""Each is a bound for m1, which is uniform from 0 to 1, and a value for p1, which has four. The first has a target."""

# Both databases are filled from this. The hash makes the columns independent, and each run of the benchmark alike.
FACTS = """
CREATE TEMPORARY TABLE facts AS
SELECT n, 'm' || k AS metric, 'p' || k AS param,
    (hashtextextended(n || 'm' || k, 0) >> 11) / 2::float8 ^ 53 + 0.5 AS value,
    'v' || (hashtextextended(n || 'p' || k, 0) & 3) AS text
FROM generate_series(1, {count}) n, generate_series(0, 9) k ORDER BY n, k;
SET work_mem = '256MB';
SET session_replication_role = replica  -- which skips the checks of foreign keys
"""
OUR_ROWS = """
INSERT INTO experiments_outputsfolder (key) SELECT DISTINCT md5(n::text) FROM facts;
INSERT INTO experiments_experiment SELECT copy.* FROM (
    SELECT n, jsonb_object_agg(param, text) AS params, jsonb_object_agg(metric, value) AS metrics FROM facts GROUP BY n
    ORDER BY n
) own, jsonb_populate_record((SELECT model FROM experiments_experiment model), jsonb_build_object(
    'id', n + 1, 'uuid', md5(n::text), 'outputs_key', md5(n::text), 'name', 'run-' || n, 'status', 'succeeded',
    'params', own.params, 'metrics', own.metrics
)) copy;
INSERT INTO metrics_summary (experiment_id, name, last, min, max, job, attempt, step, time)
SELECT n + 1, metric, value, value, value, 'master-0', 1, 0, n FROM facts;
SELECT setval('experiments_experiment_id_seq', max(id)) FROM experiments_experiment
"""
THEIR_ROWS = """
INSERT INTO runs (run_uuid, name, user_id, status, start_time, lifecycle_stage, artifact_uri, experiment_id)
SELECT md5(n::text), 'run-' || n, 'ada', 'FINISHED', n, 'active', 'mlflow-artifacts:/' || n, 0
FROM facts WHERE metric = 'm0';
INSERT INTO params (run_uuid, key, value) SELECT md5(n::text), param, text FROM facts;
INSERT INTO latest_metrics (run_uuid, key, value, timestamp, step, is_nan)
SELECT md5(n::text), metric, value, n, 0, false FROM facts
"""
RIGHT_ANSWER = """
SELECT 'run-' || n FROM facts ranked JOIN facts bounded USING (n)
WHERE ranked.metric = 'm0' AND bounded.metric = 'm1' AND bounded.value < %s AND bounded.text = %s
ORDER BY ranked.value DESC LIMIT %s
"""


def measure(folder: Path) -> Iterator[Result]:
    with sides.both(folder) as (us, them):
        us.new_run()  # which the others are copies of
        expected = fill(us, OUR_ROWS)
        assert fill(them, THEIR_ROWS) == expected
        for work, wanted in FILTERS.items():
            ask_us, ask_them = partial(our_top, us, *wanted), partial(their_top, them, *wanted)
            found, runs = ask_us().json()["results"], ask_them().json().get("runs", [])
            assert [one["name"] for one in found] == [run["info"]["run_name"] for run in runs] == expected[work]
            assert all(len(one["params"]) == len(one["metrics"]) == 10 for one in found)
            ours, theirs = medians(partial(seconds, ask_us), partial(seconds, ask_them), rounds=ROUNDS)
            yield Result(work, 1000 * ours, "MLflow", 1000 * theirs, "ms", at_most=1 / 4 if found else None)


def fill(side: Side, rows: str) -> dict[str, list[str]]:
    """Gives the names that each filter must find."""
    with psycopg.connect(side.database_url, autocommit=True) as database:
        database.execute(FACTS.format(count=EXPERIMENTS))
        database.execute(rows)
        database.execute("VACUUM ANALYZE")
        return {
            work: [name for (name,) in database.execute(RIGHT_ANSWER, [*wanted, TOP])]
            for work, wanted in FILTERS.items()
        }


def our_top(us: Side, bound: float, text: str) -> httpx.Response:
    query = f"metric.m1:<{bound}, params.p1:{text}"
    return us.get("/api/v1/projects/ada/experiments/", query=query, sort="-metric.m0", limit=TOP)


def their_top(them: Side, bound: float, text: str) -> httpx.Response:
    search = {"filter": f"metrics.m1 < {bound} and params.p1 = '{text}'", "order_by": ["metrics.m0 DESC"]}
    return them.post(f"{MLFLOW}/runs/search", experiment_ids=["0"], max_results=TOP, **search)
