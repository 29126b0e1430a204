"""Records a run's metrics, params, tags, media and files; docs/concepts/tracking.md is the manual.

It runs in users' images, so it uses only the standard library of Python 3.7.
"""

from __future__ import annotations

from .calls import (
    end,
    get_artifacts_path,
    get_outputs_path,
    get_tensorboard_path,
    log_artifact,
    log_artifacts,
    log_failed,
    log_inputs,
    log_meta,
    log_metric,
    log_metrics,
    log_outputs,
    log_params,
    log_progress,
    log_status,
    log_stopped,
    log_succeeded,
    log_tags,
    set_description,
    set_name,
)
from .charts import (
    log_confusion_matrix,
    log_curve,
    log_mpl_image,
    log_mpl_plotly_chart,
    log_plotly_chart,
    log_pr_curve,
    log_roc_auc_curve,
    log_sklearn_pr_curve,
    log_sklearn_roc_auc_curve,
)
from .job import (
    get_cluster_def,
    get_data_paths,
    get_experiment_info,
    get_log_level,
    get_outputs_refs_paths,
    get_params,
    get_task_info,
)
from .media import (
    log_audio,
    log_dataframe,
    log_histogram,
    log_html,
    log_image,
    log_np_histogram,
    log_table,
    log_text,
    set_readme,
)
from .models import ModelError, NoSuchModel, download_model, log_model
from .pages import log_altair_chart, log_bokeh_chart, log_image_with_boxes, log_video
from .references import (
    log_artifact_ref,
    log_code_ref,
    log_data_ref,
    log_dir_ref,
    log_env,
    log_file_ref,
    log_model_ref,
    log_tensorboard_ref,
)
from .run import Run, get_or_create_run, init

__all__ = [
    "ModelError",
    "NoSuchModel",
    "Run",
    "download_model",
    "end",
    "get_artifacts_path",
    "get_cluster_def",
    "get_data_paths",
    "get_experiment_info",
    "get_log_level",
    "get_or_create_run",
    "get_outputs_path",
    "get_outputs_refs_paths",
    "get_params",
    "get_task_info",
    "get_tensorboard_path",
    "init",
    "log_altair_chart",
    "log_artifact",
    "log_artifact_ref",
    "log_artifacts",
    "log_audio",
    "log_bokeh_chart",
    "log_code_ref",
    "log_confusion_matrix",
    "log_curve",
    "log_data_ref",
    "log_dataframe",
    "log_dir_ref",
    "log_env",
    "log_failed",
    "log_file_ref",
    "log_histogram",
    "log_html",
    "log_image",
    "log_image_with_boxes",
    "log_inputs",
    "log_meta",
    "log_metric",
    "log_metrics",
    "log_model",
    "log_model_ref",
    "log_mpl_image",
    "log_mpl_plotly_chart",
    "log_np_histogram",
    "log_outputs",
    "log_params",
    "log_plotly_chart",
    "log_pr_curve",
    "log_progress",
    "log_roc_auc_curve",
    "log_sklearn_pr_curve",
    "log_sklearn_roc_auc_curve",
    "log_status",
    "log_stopped",
    "log_succeeded",
    "log_table",
    "log_tags",
    "log_tensorboard_ref",
    "log_text",
    "log_video",
    "set_description",
    "set_name",
    "set_readme",
]


def __getattr__(name: str) -> Run | None:
    if name == "TRACKING_RUN":  # where scripts for Polyaxon 2 find the run that `init` has begun
        return Run.current
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
