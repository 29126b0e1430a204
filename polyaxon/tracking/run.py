"""`Run`, and the functions that begin one. A process reports to one run at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from . import calls, charts, job, media, models, pages, records, references
from .notices import warn_ignored, warn_once

METHODS = (
    *(calls.end, calls.get_artifacts_path, calls.get_outputs_path, calls.get_tensorboard_path, calls.log_artifact),
    *(calls.log_artifacts, calls.log_failed, calls.log_inputs, calls.log_metric, calls.log_metrics, calls.log_outputs),
    *(calls.log_params, calls.log_progress, calls.log_status, calls.log_stopped, calls.log_succeeded, calls.log_tags),
    *(calls.set_description, calls.set_name, job.get_log_level),
    *(media.log_audio, media.log_dataframe, media.log_html, media.log_image, media.log_np_histogram, media.log_table),
    *(media.log_text, media.set_readme),
    *(charts.log_confusion_matrix, charts.log_curve, charts.log_mpl_image, charts.log_mpl_plotly_chart),
    *(charts.log_plotly_chart, charts.log_pr_curve, charts.log_roc_auc_curve, charts.log_sklearn_pr_curve),
    *(charts.log_sklearn_roc_auc_curve, references.log_artifact_ref, references.log_data_ref, references.log_dir_ref),
    *(references.log_file_ref, references.log_model_ref, references.log_tensorboard_ref),
    *(references.log_code_ref, references.log_env, calls.log_meta),
    *(pages.log_altair_chart, pages.log_bokeh_chart, pages.log_image_with_boxes, pages.log_video),
)
"""The functions that `Run` has as methods, unchanged."""
WITHOUT_MEANING = (
    *("auto_create", "collect_artifacts", "collect_resources", "manual_exceptions_handling", "refresh_data"),
    *("track_code", "track_env", "track_logs"),
)


class Run:
    """The run that this process reports to. Its methods are the functions of `polyaxon.tracking`.

    Outside a job it begins a new run, if it is given a project, a name, `is_new` or `is_offline`. Options that have no
    meaning here, such as `track_code`, are ignored.
    """

    current: Run | None = None

    def __init__(
        self,
        owner: str | None = None,
        project: str | None = None,
        run_uuid: str | None = None,
        *,
        name: str | None = None,
        description: str | None = None,
        tags: str | Iterable[str] | None = None,
        is_new: bool | None = None,
        is_offline: bool | None = None,
        no_op: bool | None = None,
        **rest: Any,
    ) -> None:
        warn_ignored("a run", rest, *WITHOUT_MEANING)
        self.owner, self.project, self._is_off = owner, project, bool(no_op)
        self.run_uuid: str | None = job.get_experiment_info().get("experiment_uuid")
        if run_uuid and records.as_text(run_uuid).replace("-", "") != self.run_uuid:
            warn_once("a script cannot log to another run by its run_uuid, so what is logged to that one is left out")
            self._is_off = True
        elif not no_op:
            if is_new or project or name or is_offline:
                calls.begin(records.as_text(project or "").rpartition("/")[2], is_offline)
            calls.describe(name, description, tags)
            Run.current = self
        self._number = calls.runs_begun()

    def get_inputs(self) -> dict[str, Any]:
        """Returns the file's params."""
        return job.get_params()

    def log_histogram(
        self, name: str, values: Any, bins: Any = 64, max_bins: Any = None, step: Any = None, timestamp: Any = None
    ) -> None:
        if self._is_live():
            media.log_histogram(name, values, step=step, bins=bins, max_bins=max_bins)

    def log_model(
        self,
        path: Any,
        name: str | None = None,
        framework: str | None = None,
        summary: Any = None,
        step: Any = None,
        timestamp: Any = None,
        rel_path: Any = None,
        **options: Any,
    ) -> None:
        """Copies a model into the outputs. One that has a name and no step is also registered."""
        if self._is_live():
            options.update(framework=framework, summary=summary, step=step, rel_path=rel_path)
            models.log_model(path, name, **options)

    if TYPE_CHECKING:  # for METHODS

        def __getattr__(self, name: str) -> Any: ...

    def __enter__(self) -> Run:
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if self._is_live():
            calls.end()

    def _is_live(self) -> bool:
        if not self._is_off and self._number != calls.runs_begun():
            warn_once("a later run has begun, which ended this one; what is still logged to it is left out")
            return False
        return not self._is_off


def init(
    project: str | None = None,
    name: str | None = None,
    description: str | None = None,
    tags: str | Iterable[str] = (),
    **options: Any,
) -> Run:
    """Begins a run outside the platform, and ends the one before. In a job it only describes the job's own run."""
    return Run(project=project, name=name, description=description, tags=tags, **{**options, "is_new": True})


def get_or_create_run(tracking_run: Run | None = None) -> Run:
    """Returns the given run, or else the one that this process reports to."""
    return tracking_run or Run()


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(*args: Any, **options: Any) -> Any:  # `self` may be the name of a logged value
        only_reads = function.__name__.startswith("get_")
        return function(*args[1:], **options) if only_reads or args[0]._is_live() else None

    method.__name__, method.__doc__ = function.__name__, function.__doc__
    return method


for _function in METHODS:
    setattr(Run, _function.__name__, _method(_function))
