"""An experiment's first tab: how it stands, and where it came from."""

import re
from typing import Any

from polyaxon.lifecycle.statuses import Status
from polyaxon.server.experiments.models import Experiment, Job
from polyaxon.server.web.views.experiment.frame import ExperimentPage, has_tab
from polyaxon.server.web.views.experiment.lineage import lineage_of
from polyaxon.server.web.views.experiment.replicas import roles_of
from polyaxon.server.web.views.experiment.timeline import timeline_of

TONES = {Status.FAILED: "bad", Status.SUCCEEDED: "good", Status.QUEUED: "warn", Status.SUSPENDED: "warn"}
TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f]")
MAX_VALUES = 200


class OverviewPage(ExperimentPage):
    template_name = "web/experiment/overview.html"

    def content(self, pk: int) -> dict[str, Any]:
        experiment, shows_all = self.experiment, "all" in self.request.GET
        attempts = range(1, experiment.attempt + 1)
        attempt = next((n for n in attempts if str(n) == self.request.GET.get("attempt")), experiment.attempt)
        culprit, roles = _culprit(experiment), roles_of(experiment, attempt, shows_all=shows_all)
        most = None if shows_all else MAX_VALUES
        return {
            "tone": TONES.get(Status(experiment.status), ""),
            "culprit": culprit,
            "last_lines": TERMINAL_CODE.sub("", "\n".join(culprit.last_lines)) if culprit else "",
            "has_logs": has_tab(experiment, "logs"),
            "attempt": attempt,
            "attempts": attempts,
            "roles": roles,
            "has_crowd": any(len(role.shown) > 1 for role in roles),
            # As pairs, since a template would take a param named `items` for the method.
            "params": list(experiment.params.items())[:most],
            "metrics": sorted(experiment.metrics.items())[:most],
            "timeline": timeline_of(experiment, shows_all=shows_all),
            "lineage": lineage_of(experiment, self.user),
        }


def _culprit(experiment: Experiment) -> Job | None:
    """The run that failed, and not a successor that has taken its name."""
    if not experiment.culprit:
        return None
    runs = experiment.jobs.named(experiment.culprit)
    return runs.filter(status=Status.FAILED).last() or runs.last()
