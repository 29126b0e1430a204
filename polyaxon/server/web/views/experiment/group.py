"""A group's overview: its progress, its leaderboard and its plots."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from polyaxon.formats.reader import advice_for
from polyaxon.lifecycle.statuses import Reason, Status
from polyaxon.lifecycle.sweep_state import SweepState, TrialRow
from polyaxon.query.parsing import MAX_VALUES
from polyaxon.search import algorithms
from polyaxon.search.trials import Outcome
from polyaxon.server.sweeps.importance import importance
from polyaxon.server.sweeps.state import load_state
from polyaxon.server.web.views.experiment.base import ExperimentPage
from polyaxon.server.web.views.experiment.ranking import Ranking, SettingRanking, ranking_of, runs_of
from polyaxon.server.web.views.grouped import GroupChoice
from polyaxon.spec.search import NO_LIMIT, Axis

LEADERS = 10
COMPARED = 5
FURTHER_METRICS = 3
UNREMARKABLE = (Reason.SEARCHING, Reason.COMPLETED)
BEST_PLOTTED = 200
OTHERS_PLOTTED = 800


class GroupPage(ExperimentPage):
    template_name = "web/analysis/group.html"

    def content(self, pk: int) -> dict[str, Any]:
        sweep, advice = load_state(self.experiment), advice_for(self.experiment.spec)
        ranking, against = ranking_of(sweep, self.request.GET), self.request.GET.get("y", "")
        if against not in ranking.names:
            against = ranking.metric.name if ranking.metric else ""
        mattered, algorithm = importance(sweep, ranking.metric), sweep.search.algorithm
        return {
            "sweep": sweep,
            "importance": mattered,
            "shares": list(mattered.params.items()),
            "noun": "setting" if sweep.search.seed_axes else "trial",
            "plottable": len(ranking.ranked) + len(ranking.unranked),
            "ranking": ranking,
            "search_title": advice.search_title or advice.algorithm_names.get(algorithm, algorithm),
            "report_example": advice.report_example.format(name=ranking.metric.name if ranking.metric else "loss"),
            "is_remarkable": self.experiment.reason not in UNREMARKABLE,
            "plots": plots(ranking, against),
            **_progress(sweep),
            **_leaderboard(ranking),
            **GroupChoice.of(self.request.GET).of_sweep(self.experiment, ranking.metric, with_bands=False),
        }


def plots(ranking: Ranking, against: str) -> dict[str, Any]:
    """Returns the data of the group's plots. `against` names the metric of the scatter plot."""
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
        "seeds": ranking.state.seed_count,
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


def _progress(sweep: SweepState) -> dict[str, Any]:
    made, pending = len(sweep.rows), sweep.having(Outcome.PENDING)
    room = algorithms.budget(sweep.search, NO_LIMIT)
    order = [Status.SUCCEEDED, Status.STOPPED, Status.FAILED, "deleted", *reversed(Status)]
    return {
        "counts": sorted(sweep.counts.items(), key=lambda item: order.index(item[0])),
        "ended": made - len(pending),
        "total": sweep.budget and max(sweep.budget, made),
        "unmade": max((sweep.budget or 0) - made, 0),
        "room": None if room == NO_LIMIT else room,
        "is_exhausted": sweep.counts.get(Status.SUCCEEDED, 0) == room,
        "failed": [row for row in sweep.rows if row.status == Status.FAILED],
        "waiting": [row for row in pending if row.status == Status.QUEUED and row.reason != Reason.AWAITING_ADMISSION],
    }


def _leaderboard(ranking: Ranking) -> dict[str, Any]:
    runs = runs_of(rows := ranking.top(LEADERS))
    rows = [row for row in rows if row.run in runs]
    params, metric = ranking.params_of(rows), ranking.metric.name if ranking.metric else ""
    names = ranking.names_in(params)
    further = [name for name in ranking.names if name != metric][:FURTHER_METRICS]
    leaders = [
        {
            "rank": rank if rank <= len(ranking.ranked) else None,
            "row": row,
            "run": runs[row.run],
            "value": ranking.values.get(row.run, runs[row.run].metrics.get(metric)),
            "cells": [*map(one.get, names), *map(runs[row.run].metrics.get, further)],
        }
        for rank, (row, one) in enumerate(zip(rows, params, strict=True), 1)
    ]
    if not isinstance(ranking, SettingRanking):
        return {"leaders": leaders, "columns": [*names, *further], "compared": [row.run for row in rows[:COMPARED]]}
    for leader, row, one in zip(leaders, rows, params, strict=True):
        leader |= {"cells": [*map(one.get, names)], **_seeds(ranking, row)}
    return {"leaders": leaders, "columns": names}


def _seeds(ranking: SettingRanking, row: TrialRow) -> dict[str, Any]:
    setting = ranking.settings[row.run]
    trials = [trial for one in setting.trials if (trial := ranking.state.rows[one.number]).run]
    return {
        "value": ranking.values.get(row.run),
        "std": setting.std,
        "n": len(setting.finished),
        "query": "id:" + "|".join(str(trial.run) for trial in trials[:MAX_VALUES]),
        "trials": len(trials),
        "others": list(Counter(trial.status for trial in trials if trial.status != Status.SUCCEEDED).items()),
    }


def _sample(ranking: Ranking, records: Sequence[TrialRow]) -> list[TrialRow]:
    """Returns the trials to plot: the best, those that once were, and an even spread of the rest."""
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
