from django.http import HttpRequest, HttpResponseBase

from polyaxon.server.accounts.middleware import Handler, policy_headers
from polyaxon.server.ops import logs, views


def observation(inner: Handler) -> Handler:
    """Comes first: probes and scrapers call a pod by its address and over HTTP, and their routes read no cookie."""
    direct = {f"/{path}": policy_headers(view) for path, view in views.BY_PATH.items()}

    def handle(request: HttpRequest) -> HttpResponseBase:
        with logs.concerning(logs.experiment_in(request.path_info)):
            return direct.get(request.path_info, inner)(request)

    return handle
