"""The views that serve calls. The shapes are MLflow's, so no serializer describes them and our schema omits them."""

from collections.abc import Callable
from typing import Any

from django.http import HttpResponse
from django.urls import URLPattern, path
from rest_framework.exceptions import Throttled
from rest_framework.request import Request

from polyaxon.server.api.authentication import BrowserSession, HasToken, user_of
from polyaxon.server.api.downloads import DownloadView
from polyaxon.server.integrations.mlflow import errors
from polyaxon.server.integrations.mlflow.callers import Caller, CallerToken
from polyaxon.server.integrations.mlflow.messages import Body, Message
from polyaxon.server.metrics import points

Call = Callable[[Caller, Message], Body]
CREATING = ("/runs/create", "/experiments/create", "/runs/log-inputs", "/runs/outputs", "/logged-models")
"""The calls of a training script that the client takes for unsafe to repeat, and so retries only after a 429."""


class MlflowView(DownloadView):
    authentication_classes = [CallerToken, BrowserSession]
    permission_classes = [HasToken]
    schema = None

    @property
    def caller(self) -> Caller:
        return self.request.auth if isinstance(self.request.auth, Caller) else Caller(user_of(self.request))

    def handle_exception(self, exc: Exception) -> Any:
        if isinstance(exc, Throttled):
            wait = str(exc.wait)  # type: ignore[attr-defined]  # the stubs lack it
            return errors.failure(429, "REQUEST_LIMIT_EXCEEDED", exc, {"Retry-After": wait})
        response = errors.error_response(exc)
        if response.status_code == 503 and self.request.method == "POST" and self.request.path.endswith(CREATING):
            response.status_code = 429
        return response


class CallView(MlflowView):
    call: Call | None = None

    def get(self, request: Request) -> HttpResponse:
        assert self.call
        answer = self.call(self.caller, Message.of(request._request))
        return HttpResponse(points.encoded(answer), content_type="application/json")

    post = patch = delete = get


def route(method: str, address: str, call: Call, under: str = "api") -> URLPattern:
    return path(f"{under}/2.0/{address}", CallView.as_view(call=call, http_method_names=[method]))
