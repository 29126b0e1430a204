from django.urls import include, path

from polyaxon.server.web.views import analysis, lists, signing_in, workspace
from polyaxon.server.web.views.experiment import urls as experiment

urlpatterns = [path("", include(area)) for area in (lists, experiment, analysis, workspace, signing_in)]
