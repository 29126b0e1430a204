from django.db.models import QuerySet
from django.http import HttpRequest

from polyaxon.server.admin.base import Panel, actor
from polyaxon.server.audit.models import Event
from polyaxon.server.projects.access import visible_projects
from polyaxon.server.projects.models import Role


class Events(Panel):
    list_display = fields = ("created_at", "actor_name", "action", "project_name", "experiment_id", "detail")
    list_filter = ["action", "project_name", "created_at"]
    search_fields = ["actor_name", "project_name", "detail", "experiment_id__exact"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Event]:
        """Only an administrator sees what concerns accounts, or projects that are gone."""
        if (user := actor(request)).is_superuser:
            return Event.objects.all()
        return Event.objects.filter(project__in=visible_projects(user, Role.ADMIN))
