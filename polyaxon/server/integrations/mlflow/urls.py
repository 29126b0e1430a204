from django.urls import path, re_path

from polyaxon.server.integrations.mlflow import artifacts, calls, errors, links
from polyaxon.server.integrations.mlflow.registry import urls as registry
from polyaxon.server.integrations.mlflow.search import urls as search
from polyaxon.server.integrations.mlflow.views import route

PREFIX = r"^(?:(?:ajax-)?api/[23]\.0|v1/traces|gateway)(?:/|$)"

urlpatterns = [
    route("post", "mlflow/runs/log-batch", calls.log_batch),
    route("post", "mlflow/runs/log-metric", calls.log_metric),
    route("post", "mlflow/runs/log-parameter", calls.log_parameter),
    route("post", "mlflow/runs/log-inputs", calls.log_inputs),
    route("post", "mlflow/runs/log-model", calls.log_model),
    route("post", "mlflow/runs/set-tag", calls.set_tag),
    route("post", "mlflow/runs/delete-tag", calls.delete_tag),
    route("post", "mlflow/runs/create", calls.create_run),
    route("post", "mlflow/runs/update", calls.update_run),
    route("post", "mlflow/runs/delete", calls.delete_run),
    route("post", "mlflow/runs/restore", calls.restore_run),
    route("get", "mlflow/runs/get", calls.get_run),
    route("get", "mlflow/metrics/get-history", calls.get_history),
    route("get", "mlflow/metrics/get-history-bulk-interval", calls.sample_histories),
    route("get", "mlflow/metrics/get-history-bulk-interval", calls.sample_histories, under="ajax-api"),
    route("get", "mlflow/metrics/get-history-bulk", calls.get_histories, under="ajax-api"),
    route("get", "mlflow/experiments/get", calls.get_experiment),
    route("get", "mlflow/experiments/get-by-name", calls.get_experiment_by_name),
    route("post", "mlflow/experiments/create", calls.create_experiment),
    route("post", "mlflow/experiments/update", calls.rename_experiment),
    route("post", "mlflow/experiments/delete", calls.delete_experiment),
    route("post", "mlflow/experiments/restore", calls.restore_experiment),
    route("post", "mlflow/experiments/set-experiment-tag", calls.set_experiment_tag),
    route("post", "mlflow/experiments/delete-experiment-tag", calls.delete_experiment_tag),
    *registry.urlpatterns,
    route("get", "mlflow/artifacts/list", artifacts.list_run_artifacts),
    route("get", "mlflow-artifacts/artifacts", artifacts.list_artifacts),
    path("api/2.0/mlflow-artifacts/artifacts/<str:run_id>/<path:path>", artifacts.ArtifactView.as_view()),
    path(
        "api/2.0/mlflow-artifacts/artifacts/<str:run_id>/", artifacts.ArtifactView.as_view(http_method_names=["delete"])
    ),
    re_path(r"^mlflow/experiments/(?P<experiment_id>[0-9]{1,18})/(?:runs/(?P<run_id>\w+)/)?$", links.open_link),
    *search.urlpatterns,
    re_path(PREFIX, errors.not_served),
]
