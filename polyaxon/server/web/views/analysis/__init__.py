from django.urls import path

from polyaxon.server.web.views.analysis.compare import ComparePage

urlpatterns = [path("compare/", ComparePage.as_view())]
