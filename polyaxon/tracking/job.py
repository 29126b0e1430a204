"""What the platform tells a job about itself. Outside a job, each answer is empty."""

from __future__ import annotations

import json
import os
from typing import Any


def get_params() -> dict[str, Any]:
    """Returns the file's params, as they were resolved for this run."""
    return _decoded("POLYAXON_PARAMS")


def get_data_paths() -> dict[str, str]:
    """Returns the path of each data volume, by its name."""
    return _decoded("POLYAXON_RUN_DATA_PATHS")


def get_outputs_refs_paths() -> dict[str, list[str]]:
    """Returns the outputs folders of upstream runs, under `jobs` and `experiments`."""
    return {"jobs": [], "experiments": [], **_decoded("POLYAXON_REFS_OUTPUTS_PATHS")}


def get_cluster_def() -> dict[str, list[str]]:
    """Returns each role's list of `host:port`."""
    return _decoded("POLYAXON_CLUSTER")


def get_task_info() -> dict[str, Any]:
    """Returns this replica's `type` and `index`."""
    return _decoded("POLYAXON_AGENT_TASK_INFO") or _decoded("POLYAXON_TASK_INFO")


def get_experiment_info() -> dict[str, Any]:
    """Returns `project_name`, `experiment_name`, `experiment_group_name` and `experiment_uuid`."""
    return _decoded("POLYAXON_EXPERIMENT_INFO")


def get_log_level() -> str | None:
    """Returns the file's `logging.level`."""
    return os.environ.get("POLYAXON_LOG_LEVEL") or None


def is_managed() -> bool:
    return "POLYAXON_EXPERIMENT_INFO" in os.environ or bool(spool_path())


def is_no_op() -> bool:
    return _is_set("POLYAXON_NO_OP")


def is_offline() -> bool:
    return _is_set("POLYAXON_OFFLINE") or _is_set("POLYAXON_IS_OFFLINE")


def spool_path() -> str | None:
    """Returns the job's spool folder. An MPI agent's value wins, since a rank may have the launcher's variables."""
    return os.environ.get("POLYAXON_AGENT_SPOOL") or os.environ.get("POLYAXON_SPOOL")


def _is_set(name: str) -> bool:
    return os.environ.get(name, "").lower() in ("true", "1")


def _decoded(name: str) -> dict[str, Any]:
    return json.loads(os.environ.get(name) or "{}") or {}
