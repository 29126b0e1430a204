from django.urls import path

from polyaxon.server.integrations.mlflow.search import calls
from polyaxon.server.integrations.mlflow.views import CallView, route

urlpatterns = [
    route("post", "mlflow/runs/search", calls.search_runs),
    path(
        "api/2.0/mlflow/experiments/search",
        CallView.as_view(call=calls.search_experiments, http_method_names=["get", "post"]),
    ),
]
