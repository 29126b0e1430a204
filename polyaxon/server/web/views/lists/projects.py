from collections import Counter, defaultdict
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count, Max, Q

from polyaxon.lifecycle.statuses import Status
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.access import visible_projects
from polyaxon.server.web.pages import Page

PAGE_SIZE = 100
UNDER_WAY = {
    **dict.fromkeys((Status.STARTING, Status.RUNNING, Status.STOPPING), "running"),
    **dict.fromkeys((Status.CREATED, Status.BUILDING, Status.QUEUED), "queued"),
}
COUNTED_AS = {**UNDER_WAY, Status.SUCCEEDED: "succeeded", Status.FAILED: "failed"}


class ProjectsPage(Page):
    template_name, section = "web/lists/projects.html", "projects"

    def content(self) -> dict[str, Any]:
        search = self.request.GET.get("search", "").replace("\0", "").strip()
        projects = visible_projects(self.user).filter(Q(name__icontains=search) | Q(description__icontains=search))
        page = Paginator(projects.select_related("owner").order_by("name"), PAGE_SIZE)
        shown = page.get_page(self.request.GET.get("page"))
        # Archiving hides a run, but does not stop it.
        is_counted = Q(archived=False) | Q(status__in=UNDER_WAY)
        runs = Experiment.objects.filter(is_counted, project__in=[project.pk for project in shown])
        counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
        latest: dict[int, Any] = {}
        for pk, status, count, time in runs.values_list("project", "status").annotate(Count("pk"), Max("created_at")):
            counts[pk].update({COUNTED_AS.get(Status(status), "other"): count, "all": count})
            latest[pk] = max(time, latest.get(pk, time))
        rows = [(project, dict(counts[project.pk]), latest.get(project.pk)) for project in shown]
        return {"search": search, "page": shown, "rows": rows}
