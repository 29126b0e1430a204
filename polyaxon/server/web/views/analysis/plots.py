"""What a group's plots draw."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from polyaxon.lifecycle.sweep_state import TrialRow
from polyaxon.server.web.views.analysis.ranking import Ranking
from polyaxon.spec.search import Axis

BEST_PLOTTED = 200
OTHERS_PLOTTED = 800


def plots(ranking: Ranking, against: str) -> dict[str, Any]:
    """`against` names the metric of the scatter plot."""
    records, ranks = ranking.records, {row.run: rank for rank, row in enumerate(ranking.ranked, 1)}
    rows = _sample(ranking, records)
    params = ranking.params_of(rows)
    names = ranking.names_in(params)
    metric, logs = ranking.metric, set(_log_scaled(ranking.state.search.axes))
    is_other = metric and against != metric.name
    others = {run: value for run, (value, _) in ranking.reports_of(against).items()} if is_other else ranking.values
    return {
        "metric": metric and metric.name,
        "goal": metric and metric.optimization,
        "against": against,
        "params": [{"name": name, "log": name in logs} for name in names],
        "records": [row.run for row in records],
        "trials": [
            {
                "id": row.run,
                "status": row.status,
                "rank": ranks.get(row.run),
                "value": ranking.values.get(row.run),
                "other": others.get(row.run),
                "time": ranking.reports.get(row.run, (None, None))[1],
                "params": [one.get(name) for name in names],
            }
            for row, one in zip(rows, params, strict=True)
        ],
    }


def _sample(ranking: Ranking, records: Sequence[TrialRow]) -> list[TrialRow]:
    """The best, those that once were, and an even spread of the rest: thousands of lines are only a blot."""
    rest = [*ranking.ranked[BEST_PLOTTED:], *ranking.unranked]
    spread = rest[:: math.ceil(len(rest) / OTHERS_PLOTTED) or 1]
    kept = {row.run for row in (*ranking.ranked[:BEST_PLOTTED], *records, *spread)}
    return [row for row in ranking.state.rows if row.run in kept]


def _log_scaled(axes: Sequence[Axis], under: str = "") -> Iterator[str]:
    for axis in axes:
        if "log" in axis.kind or axis.kind == "geomspace":
            yield under + axis.name
        for _, inner in axis.options:
            yield from _log_scaled(inner, f"{under}{axis.name}.")
