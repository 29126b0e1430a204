from django.urls import path, re_path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.routers import SimpleRouter

from polyaxon.server.api.views import (
    accounts,
    artifacts,
    catalogue,
    cluster,
    environments,
    experiments,
    logs,
    media,
    models,
    projects,
    services,
    submissions,
    tracking,
)
from polyaxon.server.catalogue.models import EntryKind

NAME = r"[^/\x00]+"
PROJECT = rf"^projects/(?P<name>{NAME})"

router = SimpleRouter()
router.register("projects", projects.Projects)
router.register("experiments", experiments.Experiments)

urlpatterns = [
    *router.urls,
    re_path(rf"{PROJECT}/experiments/$", experiments.ProjectExperiments.as_view()),
    re_path(rf"{PROJECT}/experiments/csv/$", experiments.Csv.as_view()),
    re_path(rf"{PROJECT}/dry-run/$", submissions.DryRun.as_view()),
    re_path(rf"{PROJECT}/external-runs/$", tracking.ExternalRuns.as_view()),
    re_path(rf"{PROJECT}/members/$", projects.Members.as_view()),
    re_path(rf"{PROJECT}/members/(?P<username>{NAME})/$", projects.Member.as_view()),
    re_path(rf"{PROJECT}/audit/$", projects.Audit.as_view()),
    path("experiments/csv/", experiments.Csv.as_view()),
    path("experiments/deletion-preview/", experiments.DeletionPreview.as_view()),
    path("experiments/<int:pk>/logs/", logs.Logs.as_view()),
    path("experiments/<int:pk>/logs/download/", logs.LogDownload.as_view()),
    path("experiments/<int:pk>/code/", artifacts.ExperimentCode.as_view()),
    path("experiments/<int:pk>/environment/", environments.Environments.as_view()),
    path("experiments/<int:pk>/diff/<int:other>/", environments.Diff.as_view()),
    path("experiments/<int:pk>/outputs/", artifacts.Outputs.as_view()),
    path("experiments/<int:pk>/outputs/marks/", artifacts.SavingMarks.as_view()),
    path("experiments/<int:pk>/outputs/file/", artifacts.OutputFile.as_view()),
    path("experiments/<int:pk>/outputs/preview/", artifacts.OutputPreview.as_view()),
    path("experiments/<int:pk>/outputs/archive/", artifacts.OutputArchive.as_view()),
    path("experiments/<int:pk>/outputs/table/", media.OutputTable.as_view()),
    path("experiments/<int:pk>/outputs/sandbox/", media.OutputSandbox.as_view()),
    path("experiments/<int:pk>/media/", media.Media.as_view()),
    path("experiments/<int:pk>/media/files/", media.MediaFiles.as_view()),
    path("experiments/<int:pk>/metrics/", tracking.Metrics.as_view()),
    path("experiments/<int:pk>/curves/", tracking.Curves.as_view()),
    path("experiments/<int:pk>/tracking/", tracking.Reports.as_view()),
    path("experiments/<int:pk>/app/", services.Service.as_view()),
    path("experiments/<int:pk>/link/", services.Link.as_view()),
    path("experiments/<int:pk>/tensorboard-runs/", services.ShownRuns.as_view()),
    path("models/", models.Models.as_view()),
    path("models/resolve/", models.Resolve.as_view()),
    path("models/<int:pk>/", models.OneModel.as_view()),
    path("model-versions/", models.Versions.as_view()),
    path("model-versions/<int:pk>/", models.OneVersion.as_view()),
    path("model-versions/<int:pk>/file/", models.VersionFile.as_view()),
    path("model-versions/<int:pk>/archive/", models.VersionArchive.as_view()),
    path("model-versions/<int:pk>/code/", models.VersionCode.as_view()),
    path("logged-models/", models.LoggedModels.as_view()),
    re_path(rf"^logged-models/(?P<model_id>{NAME})/archive/$", models.LoggedArchive.as_view()),
    path("me/", projects.Me.as_view()),
    path("me/password/", accounts.MyPassword.as_view()),
    path("me/login-link/", accounts.MyLoginLink.as_view()),
    path("tokens/", accounts.Tokens.as_view()),
    path("tokens/<int:pk>/", accounts.OneToken.as_view()),
    path("users/", accounts.Users.as_view()),
    re_path(rf"^users/(?P<username>{NAME})/invitation/$", accounts.Invitation.as_view()),
    path("catalogue/", catalogue.Catalogue.as_view()),
    re_path(rf"^catalogue/(?P<kind>{'|'.join(EntryKind)})/(?P<entry>{NAME})/$", catalogue.CatalogueEntry.as_view()),
    re_path(r"^code/(?P<digest>[0-9a-f]{64})/$", artifacts.Code.as_view()),
    path("check/", submissions.Check.as_view()),
    path("cluster/", cluster.Cluster.as_view()),
    path("schema/", SpectacularAPIView.as_view(), name="schema"),
    path("docs/", SpectacularSwaggerSplitView.as_view(url_name="schema", http_method_names=["get"]), name="docs"),
]
