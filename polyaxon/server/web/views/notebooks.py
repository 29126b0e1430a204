"""The page of the user's notebooks and services, and the TensorBoards that they may open."""

from typing import Any

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from polyaxon.backends.registry import capabilities
from polyaxon.lifecycle.statuses import FINAL_STATUSES, DesiredState, Status
from polyaxon.server.experiments.access import visible_experiments
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.models.experiment import having
from polyaxon.server.services.access import views_closed_to
from polyaxon.server.services.idle_culler import idle_timeout, last_use
from polyaxon.server.web.views.base import Page
from polyaxon.server.web.views.editor import targets

ENDED_SHOWN = 10


class Notebooks(Page):
    template_name = "web/workspace/notebooks.html"
    section = "notebooks"

    def content(self) -> dict[str, Any]:
        services = (
            visible_experiments(self.user)
            .select_related("project", "user", "last_use")
            .exclude(desired_state=DesiredState.DELETE)
        )
        unreadable = views_closed_to(self.user).filter(experiment=OuterRef("pk"))
        return {
            "notebooks": _rows(services.filter(having("has_kernels"), user=self.user)),
            "services": _rows(services.filter(having("serves_own_program"), user=self.user)),
            "tensorboards": _rows(services.filter(~Exists(unreadable), having("views_runs"))),
            "has_app_domain": bool(settings.APP_DOMAIN),
            "default_image": settings.SERVICE_IMAGES["notebook"] if capabilities(settings.BACKEND).images else None,
            "default_timeout": settings.IDLE_TIMEOUT,
            **targets(self.user, self.request.GET.get("project")),
        }


def _rows(services: QuerySet[Experiment]) -> list[dict[str, Any]]:
    """Returns the running services, then the latest ended ones. A resumed one shows only as its successor."""
    successors = Experiment.objects.filter(outputs=OuterRef("outputs"), pk__gt=OuterRef("pk"))
    has_ended, services = Q(status__in=FINAL_STATUSES), services.order_by("-pk")
    latest = services.filter(has_ended, ~Exists(successors), archived=False)[:ENDED_SHOWN]
    # One query, since a service that ended between two would be found by both.
    shown = sorted(services.filter(~has_ended | Q(pk__in=latest)), key=lambda service: service.is_final)
    return [{"service": service, "idle": _idle(service), "timeout": idle_timeout(service)} for service in shown]


def _idle(service: Experiment) -> float | None:
    since = max(filter(None, [last_use(service), service.started_at]), default=None)
    return (timezone.now() - since).total_seconds() if since and service.status == Status.RUNNING else None
