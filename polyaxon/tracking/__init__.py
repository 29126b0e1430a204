"""Records a run's metrics, params, tags, media and files; docs/concepts/tracking.md is the manual.

It runs in users' images, so it uses only the standard library of Python 3.7.
"""

from .calls import (
    end,
    get_outputs_path,
    init,
    log_artifact,
    log_artifacts,
    log_metric,
    log_metrics,
    log_outputs,
    log_params,
    log_tags,
    set_description,
    set_name,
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
from .media import log_audio, log_histogram, log_html, log_image, log_table, log_text
from .models import ModelError, NoSuchModel, download_model, log_model

__all__ = [
    "ModelError",
    "NoSuchModel",
    "download_model",
    "end",
    "get_cluster_def",
    "get_data_paths",
    "get_experiment_info",
    "get_log_level",
    "get_outputs_path",
    "get_outputs_refs_paths",
    "get_params",
    "get_task_info",
    "init",
    "log_artifact",
    "log_artifacts",
    "log_audio",
    "log_histogram",
    "log_html",
    "log_image",
    "log_metric",
    "log_metrics",
    "log_model",
    "log_outputs",
    "log_params",
    "log_table",
    "log_tags",
    "log_text",
    "set_description",
    "set_name",
]
