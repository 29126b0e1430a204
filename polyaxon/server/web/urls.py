from django.http import HttpRequest, HttpResponseBase
from django.urls import path, re_path

from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.models.experiment import having
from polyaxon.server.web.views import accounts, cluster, compare, editor, experiments, models, notebooks, projects
from polyaxon.server.web.views.experiment import charts, group, logs, media, outputs, overview, spec


def first_tab(request: HttpRequest, pk: int) -> HttpResponseBase:
    """Shows the overview that suits the experiment's kind. Either page checks who is asking."""
    has_trials = Experiment.objects.filter(having("has_trials"), pk=pk).exists()
    return (group.GroupPage if has_trials else overview.OverviewPage).as_view()(request, pk=pk)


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
