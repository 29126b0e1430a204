"""The media tab: a run's own media, or for a group that of its best trials side by side."""

from typing import Any

from polyaxon.server.experiments.models import Experiment
from polyaxon.server.sweeps.state import load_state
from polyaxon.server.web.views.experiment.base import ExperimentPage
from polyaxon.server.web.views.experiment.ranking import ranking_of

BEST_TRIALS = 5


class MediaPage(ExperimentPage):
    template_name = "web/media/tab.html"
    tab = "media"

    def content(self, pk: int) -> dict[str, Any]:
        if not self.experiment.traits.has_trials:
            return {"runs": [self.experiment], "own": True}
        ranking = ranking_of(load_state(self.experiment), self.request.GET)
        best = [row.run for row in ranking.top(BEST_TRIALS)]
        found = Experiment.objects.only("name", "status").in_bulk(best)
        return {"runs": [found[run] for run in best if run in found], "ranking": ranking}
