"""The logs tab. Its script reads the lines from the REST API."""

from typing import Any

from polyaxon.server.web.views.experiment.base import ExperimentPage


class LogsPage(ExperimentPage):
    template_name = "web/experiment/logs.html"
    tab = "logs"

    def content(self, pk: int) -> dict[str, Any]:
        replicas = self.experiment.jobs.filter(attempt=1, restart=0).values_list("role", "index")
        return {
            "replicas": [f"{role}-{index}" for role, index in replicas],
            "takes_turns": any(role.takes_turns for role in self.experiment.spec.roles),
            "attempts": range(1, self.experiment.attempt + 1),
        }
