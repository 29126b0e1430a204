"""Turns runs and their metrics' histories into pandas frames. Importing it needs pandas."""

from collections.abc import Iterable
from typing import Any

from polyaxon.client.transport import Json
from polyaxon.query.columns import leaves

try:
    import pandas as pd
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"Frames need pandas ({error}): pip install pandas", name=error.name) from None

TIMES = ["created_at", "started_at", "finished_at"]
FACTS = ["name", "project", "user", "kind", "status", "group", "tags", "commit", "image", *TIMES, "duration"]
METRIC_FAMILIES = {"metrics": "metric", "metrics_min": "min", "metrics_max": "max"}
POINT = {"experiment": "int64", "name": "str", "step": "int64", "value": "float64"}
SOURCE = {"job": "str", "attempt": "int64", "logged_by": "int64"}


def of_runs(runs: Iterable[Json]) -> pd.DataFrame:
    """Returns a row for each run, by id. Params and metrics have the columns' names of the query language."""
    ids, facts, params, metrics = [], [], [], []
    for run in runs:
        ids.append(run["id"])
        facts.append([run[name] for name in FACTS])
        params.append({f"params.{name}": value for name, value in leaves(run["params"]).items()})
        metrics.append(
            {
                f"{family}.{name}": float(value)  # NaN and infinities arrive as text
                for key, family in METRIC_FAMILIES.items()
                for name, value in run.get(key, {}).items()
            }
        )
    index = pd.Index(ids, dtype="int64", name="id")
    frame = pd.DataFrame(facts, index, FACTS).astype({"group": "Int64", "duration": "float64"})
    for name in TIMES:
        frame[name] = _times(frame[name])
    columns = {name: _column([row.get(name) for row in params]) for name in sorted(set().union(*params))}
    parts = [pd.DataFrame(columns, index), pd.DataFrame(metrics, index).sort_index(axis="columns")]
    return pd.concat([frame, *parts], axis="columns")


def of_histories(histories: Iterable[tuple[int, Json]]) -> pd.DataFrame:
    """Returns a row for each point. Each run's are converted before the next run's are fetched."""
    return pd.concat([_points(*each) for each in histories] or [_points(0, {})], ignore_index=True)


def _points(experiment: int, history: Json) -> pd.DataFrame:
    rows = [
        (experiment, name, p["step"], float(p["value"]), p["time"], p["job"], p["attempt"], p["experiment"])
        for name, points in history.items()
        for p in points
    ]
    frame = pd.DataFrame(rows, columns=[*POINT, "time", *SOURCE]).astype(POINT | SOURCE)
    if xs := [point["x"] for points in history.values() for point in points if "x" in point]:
        frame["x"] = pd.Series(xs, dtype="float64")
    return frame.assign(time=_times(frame["time"]))


def _column(values: list[Any]) -> Any:
    """Returns a param's values. Whole numbers stay whole where some runs lack them: as a float, a seed would change."""
    kinds = {type(value) for value in values if value is not None}
    if kinds == {int} and None in values and all(abs(value or 0) < 2**63 for value in values):
        return pd.array(values, "Int64")
    return pd.Series(values, dtype=None if kinds == {int, float} or len(kinds) == 1 else object).array


def _times(texts: "pd.Series[Any]") -> "pd.Series[Any]":
    return pd.to_datetime(texts, utc=True, format="ISO8601").dt.as_unit("us")
