"""The lists of projects and of experiments."""

from django.urls import path, re_path

from polyaxon.server.web.views.lists.experiments import ExperimentsPage
from polyaxon.server.web.views.lists.projects import ProjectsPage

urlpatterns = [
    path("", ProjectsPage.as_view()),
    path("experiments/", ExperimentsPage.as_view()),
    re_path(r"^projects/(?P<name>[^/\x00]+)/$", ExperimentsPage.as_view()),
]
