"""An experiment's charts. A group's are those of its best trials."""

from typing import Any

from polyaxon.server.sweeps.state import load_state
from polyaxon.server.web.templatetags.ui import value
from polyaxon.server.web.views.analysis import curves
from polyaxon.server.web.views.analysis.ranking import Ranking, runs_of
from polyaxon.server.web.views.experiment.frame import ExperimentPage

OVERLAID = 10


class ChartsPage(ExperimentPage):
    template_name = "web/analysis/charts.html"
    tab = "charts"

    def content(self, pk: int) -> dict[str, Any]:
        if not self.experiment.traits.has_trials:
            return {"curves": curves.by_replica(self.experiment)}
        ranking = Ranking(load_state(self.experiment), self.request.GET)
        runs = runs_of(rows := ranking.top(OVERLAID))
        rows = [row for row in rows if row.run in runs]
        notes = [
            ", ".join(f"{name}={value(one)}" for name, one in params.items()) for params in ranking.params_of(rows)
        ]
        return {
            "ranking": ranking,
            "overlaid": [row.run for row in rows],
            "curves": curves.by_run([runs[row.run] for row in rows], notes),
        }
