"""The tracking API of Polyaxon 0.x, on top of `polyaxon.tracking`."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable
from typing import Any

from polyaxon import tracking
from polyaxon.tracking import calls, get_data_paths, get_log_level, get_outputs_path, get_outputs_refs_paths

__all__ = [
    "Experiment",
    "Group",
    "Job",
    "get_data_paths",
    "get_log_level",
    "get_outputs_path",
    "get_outputs_refs_paths",
]


class Experiment:
    """This process's one run, which every instance shares. Arguments that have no meaning here are ignored."""

    log_metrics = staticmethod(tracking.log_metrics)
    log_artifact = log_output = staticmethod(tracking.log_artifact)
    log_artifacts = log_outputs = staticmethod(tracking.log_artifacts)
    set_name = staticmethod(tracking.set_name)
    set_description = staticmethod(tracking.set_description)
    get_cluster_def = staticmethod(tracking.get_cluster_def)
    get_task_info = staticmethod(tracking.get_task_info)
    get_params = get_declarations = staticmethod(tracking.get_params)
    get_experiment_info = staticmethod(tracking.get_experiment_info)
    get_outputs_path = staticmethod(tracking.get_outputs_path)

    def __init__(self, project: str | None = None, *_: Any, **__: Any) -> None:
        self.project = project
        number = tracking.get_experiment_info().get("experiment_name", "").rpartition(".")[2]
        self.experiment_id = int(number) if number.isdigit() else None

    def create(
        self,
        name: str | None = None,
        framework: str | None = None,
        tags: Iterable[str] | None = None,
        description: str | None = None,
        **_: Any,
    ) -> Experiment:
        tracking.init(self.project and self.project.rpartition("/")[2], name, description, tags or ())
        if framework:
            self.log_framework(framework)
        return self

    def log_params(self, reset: bool = False, **params: Any) -> None:
        (calls.reset_params if reset else tracking.log_params)(params)

    def log_tags(self, tags: str | Iterable[str], reset: bool = False) -> None:
        """Adds tags. `reset` is ignored, since tags are only ever added."""
        tracking.log_tags([tag.strip() for tag in tags.split(",")] if isinstance(tags, str) else tags)

    def log_framework(self, framework: str) -> None:
        tracking.log_params(framework=framework)

    def log_data_ref(self, data: Any, data_name: str = "data", reset: bool = False) -> None:
        content = data.tobytes() if hasattr(data, "tobytes") else repr(data).encode(errors="replace")
        tracking.log_params({f"data_ref.{data_name}": hashlib.sha256(content).hexdigest()[:16]})

    def log_code_ref(self) -> None:
        tracking.log_code_ref()

    def log_status(self, status: str, message: str | None = None, traceback: str | None = None) -> None:
        """Ends a run outside the platform if the status is final. Any other call does nothing."""
        if status in calls.FINAL_STATUSES:
            tracking.end(status, message or "")

    def succeeded(self) -> None:
        self.log_status("succeeded")

    def failed(self, message: str | None = None, traceback: str | None = None) -> None:
        self.log_status("failed", message)

    def stop(self) -> None:
        self.log_status("stopped")

    @staticmethod
    def get_tf_config(envvar: str = "TF_CONFIG") -> Any:
        return json.loads(os.environ.get(envvar) or "null")


class Job(Experiment):
    pass


class Group(Experiment):
    pass
