from django.http import HttpResponse
from django.urls import URLPattern, path, re_path
from rest_framework.request import Request

from polyaxon.server.integrations.mlflow.messages import Message
from polyaxon.server.integrations.mlflow.registry import artifacts, calls, logged_calls, searches
from polyaxon.server.integrations.mlflow.views import Call, MlflowView
from polyaxon.server.metrics import points


class CallsView(MlflowView):
    """Serves a route that has a call for each of several methods, and may have fields in its path."""

    calls: dict[str, Call] = {}

    def get(self, request: Request, **in_path: str) -> HttpResponse:
        has_fields = request.method == "GET" or request._request.body
        message = Message.of(request._request) if has_fields else Message({})
        answer = self.calls[str(request.method).lower()](self.caller, Message(message.fields | in_path))
        return HttpResponse(points.encoded(answer), content_type="application/json")

    post = patch = delete = get


def _route(address: str, **by_method: Call) -> URLPattern:
    return path(f"api/2.0/mlflow/{address}", CallsView.as_view(calls=by_method, http_method_names=list(by_method)))


urlpatterns = [
    _route("runs/outputs", post=logged_calls.log_outputs),
    _route("logged-models", post=logged_calls.create),
    _route("logged-models/search", post=searches.search_logged_models),
    _route("logged-models/<model_id>", get=logged_calls.get, patch=logged_calls.finalize, delete=logged_calls.delete),
    _route("logged-models/<model_id>/params", post=logged_calls.log_params),
    _route("logged-models/<model_id>/tags", patch=logged_calls.set_tags),
    _route("logged-models/<model_id>/tags/<path:tag_key>", delete=logged_calls.delete_tag),
    _route("logged-models/<model_id>/artifacts/directories", get=artifacts.list_of_logged_model),
    _route("registered-models/create", post=calls.create_model),
    _route("registered-models/get", get=calls.get_model),
    _route("registered-models/update", patch=calls.update_model),
    _route("registered-models/rename", post=calls.rename_model),
    _route("registered-models/delete", delete=calls.delete_model),
    _route("registered-models/search", get=searches.search_models),
    _route("registered-models/set-tag", post=calls.set_model_tag),
    _route("registered-models/delete-tag", delete=calls.delete_model_tag),
    _route("registered-models/get-latest-versions", get=calls.get_latest_versions, post=calls.get_latest_versions),
    _route("registered-models/alias", get=calls.get_by_alias, post=calls.set_alias, delete=calls.delete_alias),
    _route("model-versions/create", post=calls.create_version),
    _route("model-versions/get", get=calls.get_version),
    _route("model-versions/get-download-uri", get=calls.get_download_uri),
    _route("model-versions/update", patch=calls.update_version),
    _route("model-versions/transition-stage", post=calls.transition_stage),
    _route("model-versions/delete", delete=calls.delete_version),
    _route("model-versions/search", get=searches.search_versions),
    _route("model-versions/set-tag", post=calls.set_version_tag),
    _route("model-versions/delete-tag", delete=calls.delete_version_tag),
    re_path(r"^api/2\.0/mlflow-artifacts/artifacts/(?P<address>models/.+)$", artifacts.ModelFileView.as_view()),
]
