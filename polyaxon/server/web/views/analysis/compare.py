"""Several runs: their curves overlaid, and what differs."""

from typing import Any

from polyaxon.server.core.ids import id_in
from polyaxon.server.experiments.access import visible_experiments
from polyaxon.server.experiments.models.experiment import having
from polyaxon.server.projects.access import may
from polyaxon.server.projects.models import Role
from polyaxon.server.web.pages import Page
from polyaxon.server.web.views.analysis import curves, differences
from polyaxon.server.web.views.experiment.frame import has_tab

MAX_RUNS = 20
SUGGESTED = 50


class ComparePage(Page):
    template_name = "web/analysis/compare.html"
    section = "experiments"

    def content(self) -> dict[str, Any]:
        words = ",".join(self.request.GET.getlist("ids")).replace(",", " ").split()
        meant = {word: id_in(word.removeprefix("#")) for word in words}
        asked = list(dict.fromkeys(pk for pk in meant.values() if pk is not None))
        ids, visible = asked[:MAX_RUNS], visible_experiments(self.user)
        found = visible.select_related("project", "user", "code").in_bulk(ids)
        runs = [found[pk] for pk in ids if pk in found]
        projects = {run.project for run in runs}
        project = next(iter(projects)) if len(projects) == 1 else None
        nearby = visible.filter(project__in=projects) if projects else visible
        suggested = (
            nearby.filter(having("has_metrics"), having("has_outputs"), ~having("is_service"))
            .exclude(pk__in=ids)
            .order_by("-pk")
        )
        sections, has_results = differences.sections(runs), all(has_tab(run, "charts") for run in runs)
        return {
            "runs": runs,
            "ids": [run.pk for run in runs],
            "project": project,
            "may_board": project and has_results and may(self.user, project, Role.MEMBER),
            "live": "off" if all(run.is_final for run in runs) else "on",
            "most": MAX_RUNS,
            "left_out": len(asked) - len(ids),
            "missing": [pk for pk in ids if pk not in found],
            "unreadable": [word for word in words if meant[word] is None],
            "suggested": suggested.values_list("pk", "name", "status")[:SUGGESTED],
            "sections": sections,
            "differing": sum(section.differing for section in sections),
            "curves": curves.by_run(runs),
        }
