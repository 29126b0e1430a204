"""Fills our database and MLflow's with the same runs, by SQL. Each has 10 metrics, 10 params and 5 tags."""

import contextlib
from collections.abc import Iterator

import psycopg

from benchmarks.sides import Side

# A hash makes the columns independent, and each run of a benchmark alike.
FACTS = """
CREATE TEMPORARY TABLE facts AS
SELECT n, 'm' || k AS metric, 'p' || k AS param,
    (hashtextextended(n || 'm' || k, 0) >> 11) / 2::float8 ^ 53 + 0.5 AS value,
    'v' || (hashtextextended(n || 'p' || k, 0) & 3) AS text
FROM generate_series(1, {count}) n, generate_series(0, 9) k ORDER BY n, k;
CREATE TEMPORARY TABLE tag_facts AS SELECT n, key, value FROM generate_series(1, {count}) n, LATERAL (VALUES
    ('mlflow.user', 'ada'), ('mlflow.source.name', 'train.py'), ('mlflow.source.type', 'LOCAL'),
    ('batch', 'b' || n / 50)
) tag (key, value) ORDER BY n;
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
    'started_at', to_timestamp(n), 'params', own.params, 'metrics', own.metrics
)) copy;
INSERT INTO mlflow_record SELECT copy.* FROM (SELECT n FROM facts WHERE metric = 'm0') own,
    jsonb_populate_record((SELECT model FROM mlflow_record model), jsonb_build_object('experiment_id', n + 1)) copy;
INSERT INTO metrics_summary
    (experiment_id, name, last, min, max, job, attempt, step, time, furthest, furthest_step, furthest_time)
SELECT n + 1, metric, value, value, value, 'master-0', 1, 0, n, value, 0, n FROM facts;
INSERT INTO experiments_param (experiment_id, name, is_nested, type, text, rest)
SELECT n + 1, param, false, 'text', text, '' FROM facts;
INSERT INTO mlflow_tag (experiment_id, key, value) SELECT n + 1, key, value FROM tag_facts;
UPDATE experiments_experiment SET archived = true WHERE id = 1;
UPDATE mlflow_record SET deleted = true WHERE experiment_id = 1;
SELECT setval('experiments_experiment_id_seq', max(id)) FROM experiments_experiment
"""
THEIR_ROWS = """
INSERT INTO runs (run_uuid, name, user_id, status, start_time, lifecycle_stage, artifact_uri, experiment_id)
SELECT md5(n::text), 'run-' || n, 'ada', 'FINISHED', 1000 * n, 'active', 'mlflow-artifacts:/' || n, 0
FROM facts WHERE metric = 'm0';
INSERT INTO params (run_uuid, key, value) SELECT md5(n::text), param, text FROM facts;
INSERT INTO tags (run_uuid, key, value) SELECT md5(n::text), key, value FROM tag_facts;
INSERT INTO tags (run_uuid, key, value) SELECT run_uuid, 'mlflow.runName', name FROM runs;
INSERT INTO latest_metrics (run_uuid, key, value, timestamp, step, is_nan)
SELECT md5(n::text), metric, value, 1000 * n, 0, false FROM facts
"""


@contextlib.contextmanager
def filled(us: Side, them: Side, count: int) -> Iterator[psycopg.Connection]:
    """Yields a connection with the table `facts`, from which the right answers can be worked out."""
    us.new_run()  # which the others are copies of, and which is then deleted
    with _fill(them, THEIR_ROWS, count), _fill(us, OUR_ROWS, count) as database:
        yield database


def _fill(side: Side, rows: str, count: int) -> psycopg.Connection:
    database = psycopg.connect(side.database_url, autocommit=True)
    database.execute(FACTS.format(count=count))
    database.execute(rows)
    database.execute("VACUUM ANALYZE")
    return database
