"""A group's overview."""

from typing import Any

from polyaxon.formats.reader import advice_for
from polyaxon.lifecycle.statuses import Reason, Status
from polyaxon.lifecycle.sweep_state import SweepState
from polyaxon.search import algorithms
from polyaxon.search.trials import Outcome
from polyaxon.server.sweeps.state import load_state
from polyaxon.server.web.views.analysis.plots import plots
from polyaxon.server.web.views.analysis.ranking import Ranking, runs_of
from polyaxon.server.web.views.experiment.frame import ExperimentPage
from polyaxon.spec.search import NO_LIMIT

LEADERS = 10
COMPARED = 5
FURTHER_METRICS = 3
UNREMARKABLE = (Reason.SEARCHING, Reason.COMPLETED)


class GroupPage(ExperimentPage):
    template_name = "web/analysis/group.html"

    def content(self, pk: int) -> dict[str, Any]:
        sweep, advice = load_state(self.experiment), advice_for(self.experiment.spec)
        ranking, against = Ranking(sweep, self.request.GET), self.request.GET.get("y", "")
        if against not in ranking.names:
            against = ranking.metric.name if ranking.metric else ""
        return {
            "sweep": sweep,
            "ranking": ranking,
            "search_title": advice.search_title or sweep.search.algorithm,
            "report_example": advice.report_example.format(name=ranking.metric.name if ranking.metric else "loss"),
            "is_remarkable": self.experiment.reason not in UNREMARKABLE,
            "plots": plots(ranking, against),
            **_progress(sweep),
            **_leaderboard(ranking),
        }


def _progress(sweep: SweepState) -> dict[str, Any]:
    made, pending = len(sweep.rows), sweep.having(Outcome.PENDING)
    room = algorithms.budget(sweep.search, NO_LIMIT)
    order = [Status.SUCCEEDED, Status.STOPPED, Status.FAILED, "deleted", *reversed(Status)]
    return {
        "counts": sorted(sweep.counts.items(), key=lambda item: order.index(item[0])),
        "ended": made - len(pending),
        "existing": sum(bool(row.run) for row in sweep.rows),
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
    return {"leaders": leaders, "columns": [*names, *further], "compared": [row.run for row in rows[:COMPARED]]}
