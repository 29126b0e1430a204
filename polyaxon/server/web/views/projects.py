from collections import Counter, defaultdict
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count, Exists, Max, OuterRef, Q

from polyaxon.backends.kubernetes.allowlist import allowances
from polyaxon.lifecycle.statuses import Status
from polyaxon.server.api.inputs import LIMITS
from polyaxon.server.catalogue.entries import granted_to
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.access import find_project, may, visible_projects
from polyaxon.server.projects.models import Role
from polyaxon.server.web.views.base import Page

PAGE_SIZE = 100
UNDER_WAY = {
    **dict.fromkeys((Status.STARTING, Status.RUNNING, Status.STOPPING), "running"),
    **dict.fromkeys((Status.CREATED, Status.BUILDING, Status.QUEUED), "queued"),
}
COUNTED_AS = {**UNDER_WAY, Status.SUCCEEDED: "succeeded", Status.FAILED: "failed"}
EVENTS_A_PAGE = 25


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


class ProjectSettings(Page):
    template_name = "web/workspace/settings.html"
    section = "projects"

    def content(self, name: str) -> dict[str, Any]:
        project = find_project(self.user, name)
        is_admin = may(self.user, project, Role.ADMIN)
        events = project.events.annotate(has_run=Exists(project.experiments.filter(pk=OuterRef("experiment_id"))))
        return {
            "project": project,
            "is_admin": is_admin,
            "memberships": project.memberships.select_related("user").order_by("user__username"),
            "roles": Role.values,
            "limits": {resource: project.quota.get(resource) for resource in LIMITS},
            "allowances": [*allowances.FLAGS, *(f"{word}=" for word in allowances.WITH_A_VALUE)],
            "entries": granted_to([project]).order_by("kind", "name"),
            "events": Paginator(events, EVENTS_A_PAGE).get_page(self.request.GET.get("page")) if is_admin else None,
        }
