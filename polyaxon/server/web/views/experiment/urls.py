"""Not in `__init__`: the group's pages import the frame from this package, and these routes import them."""

from django.http import HttpRequest, HttpResponseBase
from django.urls import path

from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.models.experiment import having
from polyaxon.server.web.views.analysis.charts import ChartsPage
from polyaxon.server.web.views.analysis.group import GroupPage
from polyaxon.server.web.views.experiment.logs import LogsPage
from polyaxon.server.web.views.experiment.outputs import OutputsPage
from polyaxon.server.web.views.experiment.overview import OverviewPage
from polyaxon.server.web.views.experiment.spec import SpecPage


def overview(request: HttpRequest, pk: int) -> HttpResponseBase:
    """Either page checks who is asking."""
    page = GroupPage if Experiment.objects.filter(having("has_trials"), pk=pk).exists() else OverviewPage
    return page.as_view()(request, pk=pk)


urlpatterns = [
    path("experiments/<int:pk>/", overview),
    path("experiments/<int:pk>/logs/", LogsPage.as_view()),
    path("experiments/<int:pk>/charts/", ChartsPage.as_view()),
    path("experiments/<int:pk>/outputs/", OutputsPage.as_view()),
    path("experiments/<int:pk>/spec/", SpecPage.as_view()),
]
