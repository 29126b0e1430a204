from django.http import HttpRequest, HttpResponseBase
from django.urls import path, re_path

from polyaxon.server.experiments.models import Experiment
from polyaxon.server.web.views import accounts, cluster, compare, editor, experiments, models, notebooks, projects
from polyaxon.server.web.views.experiment import charts, group, logs, media, outputs, overview, pipeline, schedule, spec
from polyaxon.spec.kinds import Kind

OVERVIEWS = {"has_trials": group.GroupPage, "has_steps": pipeline.PipelinePage, "has_firings": schedule.SchedulePage}


def first_tab(request: HttpRequest, pk: int) -> HttpResponseBase:
    """Shows the overview that suits the experiment's kind. Each page checks who is asking."""
    traits = Kind(Experiment.objects.filter(pk=pk).values_list("kind", flat=True).first() or Kind.EXPERIMENT).traits
    page = next((page for trait, page in OVERVIEWS.items() if getattr(traits, trait)), overview.OverviewPage)
    return page.as_view()(request, pk=pk)


urlpatterns = [
    path("", projects.ProjectsPage.as_view()),
    path("experiments/", experiments.ExperimentsPage.as_view()),
    re_path(r"^projects/(?P<name>[^/\x00]+)/$", experiments.ExperimentsPage.as_view()),
    re_path(r"^projects/(?P<name>[^/\x00]+)/settings/$", projects.ProjectSettings.as_view()),
    path("experiments/<int:pk>/", first_tab),
    path("experiments/<int:pk>/logs/", logs.LogsPage.as_view()),
    path("experiments/<int:pk>/charts/", charts.ChartsPage.as_view()),
    path("experiments/<int:pk>/outputs/", outputs.OutputsPage.as_view()),
    path("experiments/<int:pk>/media/", media.MediaPage.as_view()),
    path("experiments/<int:pk>/spec/", spec.SpecPage.as_view()),
    path("models/", models.ModelsPage.as_view()),
    re_path(r"^projects/(?P<name>[^/\x00]+)/models/$", models.ModelsPage.as_view()),
    path("models/<int:pk>/", models.ModelPage.as_view()),
    path("models/<int:pk>/versions/<int:number>/", models.VersionPage.as_view()),
    path("compare/", compare.ComparePage.as_view()),
    path("cluster/", cluster.Cluster.as_view()),
    path("new/", editor.Editor.as_view()),
    path("notebooks/", notebooks.Notebooks.as_view()),
    path("account/", accounts.Account.as_view()),
    path("login/", accounts.SignIn.as_view()),
    path("logout/", accounts.SignOut.as_view()),
]
