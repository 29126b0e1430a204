import re

from django.http import HttpRequest, HttpResponse
from django.urls import include, path

from polyaxon.server.admin.site import site
from polyaxon.server.integrations.mlflow import errors as mlflow_errors
from polyaxon.server.integrations.mlflow import urls as mlflow_urls
from polyaxon.server.ops import probes
from polyaxon.server.web import errors


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if re.match(mlflow_urls.PREFIX, request.path_info[1:]):
        return mlflow_errors.failure(400, "BAD_REQUEST", errors.why_bad(exception))
    return errors.bad_request(request, exception)


urlpatterns = [
    *(path(route, view) for route, view in probes.BY_PATH.items()),
    path("admin/", site.urls),
    path("api/v1/", include("polyaxon.server.api.urls")),
    path("api/v1/", include("polyaxon.server.transfer.urls")),
    path("", include(mlflow_urls)),
    path("", include("polyaxon.server.web.urls")),
]
handler400 = bad_request
handler403 = errors.refused
handler404 = errors.not_found
handler500 = errors.server_error
