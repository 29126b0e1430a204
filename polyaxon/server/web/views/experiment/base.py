"""The base class of an experiment's tabs, which gives its name, status and actions."""

from functools import cached_property
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404

from polyaxon.lifecycle.statuses import Reason, Status
from polyaxon.server.experiments.access import find_experiment, role_to_delete
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.access import may
from polyaxon.server.projects.models import Role
from polyaxon.server.services.access import find_service
from polyaxon.server.sweeps.resuming import why_nothing_is_left
from polyaxon.server.web.views.base import Page

TABS = ("overview", "logs", "charts", "outputs", "spec", "media")
"""The tabs, in the order of their shortcut keys. Each keeps its key, also where another is missing."""


class ExperimentPage(Page):
    """One tab. A subclass sets `tab`, gives its own `content`, and fills the block `tab` of frame.html."""

    section = "experiments"
    tab = "overview"

    @cached_property
    def experiment(self) -> Experiment:
        return find_experiment(self.user, self.kwargs["pk"])

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        experiment = self.experiment
        if not has_tab(experiment, self.tab):
            kind = f"a {experiment.kind}" if experiment.traits.is_managed else "an external run"
            raise Http404(f"Experiment {experiment.pk} is {kind}, which has no {self.tab}.")
        may_change = may(self.user, experiment.project, Role.MEMBER)
        is_anothers_notebook = experiment.traits.is_personal and experiment.user_id != self.user.pk
        return {
            "experiment": experiment,
            "project": experiment.project,
            "tab": self.tab,
            "tabs": [(key, tab) for key, tab in enumerate(TABS, 1) if has_tab(experiment, tab)],
            "live": "off" if experiment.is_final and not experiment.is_deleting else "on",
            "may_change": may_change,
            "may_delete": may(self.user, experiment.project, role_to_delete(self.user, experiment)),
            "may_rerun": may_change and experiment.traits.is_managed and not is_anothers_notebook,
            "may_open": experiment.traits.is_service and not experiment.is_final and self._may_open(),
            "can_resume": _can_resume(experiment),
            "is_reused": experiment.reason == Reason.REUSED,
            "has_results": has_tab(experiment, "charts"),
            "is_bookmarked": experiment.bookmarked_by.filter(pk=self.user.pk).exists(),
            **super().get_context_data(**kwargs),
        }

    def _may_open(self) -> bool:
        try:
            return bool(find_service(self.user, self.experiment.pk))
        except PermissionDenied:
            return False


def _can_resume(experiment: Experiment) -> bool:
    """Says whether to offer Resume. A group with nothing left to try offers its Budget form instead."""
    if experiment.traits.has_trials and experiment.is_final:
        return not why_nothing_is_left(experiment)
    if experiment.traits.has_steps:
        return experiment.status != Status.SUCCEEDED
    return not (experiment.traits.makes_image or experiment.traits.has_firings)


def has_tab(experiment: Experiment, tab: str) -> bool:
    traits = experiment.traits
    shown = {"logs": traits.has_jobs, "charts": traits.has_metrics, "outputs": traits.has_outputs}
    return (shown | {"spec": traits.is_managed, "media": traits.has_metrics}).get(tab, True)
