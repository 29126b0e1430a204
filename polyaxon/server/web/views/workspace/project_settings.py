"""A project's members, limits, grants and audit trail."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import Exists, OuterRef

from polyaxon.backends.kubernetes.allowlist import allowances
from polyaxon.server.api.inputs import LIMITS
from polyaxon.server.catalogue.entries import granted_to
from polyaxon.server.projects.access import find_project, may
from polyaxon.server.projects.models import Role
from polyaxon.server.web.pages import Page

EVENTS_A_PAGE = 25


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
