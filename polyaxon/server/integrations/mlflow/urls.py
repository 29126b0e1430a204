from django.urls import URLPattern, path, re_path

from polyaxon.server.integrations.mlflow import errors, views

PREFIX = r"^api/[23]\.0/mlflow(?:-artifacts)?(?:/|$)"


def _call(method: str, route: str, call: views.Call) -> URLPattern:
    return path(f"api/2.0/{route}", views.CallView.as_view(call=call, http_method_names=[method]))


urlpatterns = [
    _call("post", "mlflow/runs/log-batch", views.log_batch),
    _call("post", "mlflow/runs/log-metric", views.log_metric),
    _call("post", "mlflow/runs/log-parameter", views.log_parameter),
    _call("post", "mlflow/runs/log-inputs", views.log_inputs),
    _call("post", "mlflow/runs/set-tag", views.set_tag),
    _call("post", "mlflow/runs/delete-tag", views.delete_tag),
    _call("post", "mlflow/runs/create", views.create_run),
    _call("post", "mlflow/runs/update", views.update_run),
    _call("get", "mlflow/runs/get", views.get_run),
    path("api/2.0/mlflow/metrics/get-history", views.HistoryView.as_view(http_method_names=["get"])),
    _call("get", "mlflow/experiments/get", views.get_experiment),
    _call("get", "mlflow/experiments/get-by-name", views.get_experiment_by_name),
    _call("post", "mlflow/experiments/create", views.create_experiment),
    _call("get", "mlflow/artifacts/list", views.list_run_artifacts),
    _call("get", "mlflow-artifacts/artifacts", views.list_artifacts),
    path("api/2.0/mlflow-artifacts/artifacts/<str:run_id>/<path:path>", views.ArtifactView.as_view()),
    re_path(PREFIX, errors.not_served),
]
