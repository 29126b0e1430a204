"""The functions that record something. None raises because of the server, and only `end` waits for it."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from . import artifacts, job, records
from .notices import warn_ignored, warn_once
from .session import Session

FINAL_STATUSES = ("succeeded", "failed", "stopped")

_session = Session()


def log_metrics(*given: Any, step: Any = None, **values: Any) -> None:
    """Logs metrics, with an optional step: `log_metrics(step=3, loss=0.31)` or `log_metrics({"val/loss": 0.4})`."""
    # A number under that name is a metric like any other.
    is_a_time = "timestamp" in values and (values["timestamp"] is None or hasattr(values["timestamp"], "tzinfo"))
    timestamp = values.pop("timestamp") if is_a_time else None
    for argument in given:
        if hasattr(argument, "items"):
            values = {**dict(argument.items()), **values}
        elif hasattr(argument, "tzinfo"):
            timestamp = argument
        elif isinstance(argument, (str, list, tuple)) or (len(given) == 1 and not values):
            warn_once('log_metrics takes keywords or a dict; for a name and a value, call log_metric("loss", 0.3)')
        elif argument is not None:
            step = argument
    if step is None:
        step = values.pop("step", None)
    _session.write(records.metrics_line(values, step, timestamp))


def log_metric(name: str, value: Any, step: Any = None, timestamp: Any = None) -> None:
    _session.write(records.metrics_line({records.as_text(name): value}, step, timestamp))


def log_progress(value: float) -> None:
    """Logs how much of the work is done, from 0 to 1, as the metric `progress`."""
    log_metric("progress", value)


def log_params(*given: Any, **params: Any) -> None:
    """Logs params from keywords, dicts, or objects such as a Namespace. A later value replaces an earlier one."""
    merged: dict[Any, Any] = {}
    for argument in given:
        if isinstance(argument, Mapping) or hasattr(argument, "__dict__"):
            merged.update(argument if isinstance(argument, Mapping) else vars(argument))
        else:
            warn_once(f"log_params takes keywords or a dict, so this {type(argument).__name__} is left out")
    _session.write(records.line(params={**merged, **params}))


def log_inputs(reset: bool = False, async_req: bool = True, **inputs: Any) -> None:
    """Logs params. `reset` first drops those that were logged before."""
    if isinstance(reset, Mapping):
        log_params(reset, inputs)
    else:
        (reset_params if reset else log_params)(inputs)


def log_outputs(*given: Any, async_req: bool = True, **values: Any) -> None:
    """Logs final values of any type, from keywords or dicts. A later step reads them as `steps.NAME.outputs.KEY`."""
    merged: dict[Any, Any] = {}
    if isinstance(values.get("reset"), bool) and values.pop("reset"):
        warn_once("log_outputs ignores `reset`: the outputs that were logged before stay")
    for argument in given:
        if isinstance(argument, Mapping):
            merged.update(argument)
        else:
            warn_once("log_outputs takes keywords or a dict; to keep a file or a folder, call log_artifact")
    _session.write(records.line(outputs={**merged, **values}))


def log_tags(
    *given: str | Iterable[str], tags: str | Iterable[str] = (), reset: bool = False, async_req: bool = True
) -> None:
    """Adds tags to those that the run has: `log_tags("a", "b")` or `log_tags(["a", "b"])`."""
    if reset:
        warn_once("log_tags ignores `reset`: tags are only ever added")
    _session.write(records.line(tags=_texts([*given, tags])))


def set_name(name: str, async_req: bool = True) -> None:
    _session.write(records.line(name=records.as_text(name)))


def set_description(description: str, async_req: bool = True) -> None:
    _session.write(records.line(description=records.as_text(description)))


def log_meta(reset: bool = False, async_req: bool = True, **meta: Any) -> None:
    """Logs the params `meta.KEY`."""
    log_params({f"meta.{key}": value for key, value in meta.items()})


def log_artifact(
    path: str | os.PathLike[str], name: str | None = None, *, step: Any = None, rel_path: str | None = None, **rest: Any
) -> None:
    """Copies a file or a folder into the outputs, as `name` or under its own.

    It goes into their folder `rel_path`, if that is given, and with a step into `step-N` within that.
    """
    warn_ignored("log_artifact", rest, "kind", "timestamp", "versioned")
    copy_to_outputs(path, name, step, rel_path)


def copy_to_outputs(path: str | os.PathLike[str], name: str | None, step: Any, rel_path: str | None) -> Path | None:
    outputs = _session.outputs()
    try:
        if outputs:
            own_name = Path(os.path.normpath(Path(path).absolute())).name
            whole = records.whole_step(step)
            inside = Path(rel_path or "", "" if whole is None else f"step-{whole}", own_name if name is None else name)
            artifacts.copy(Path(path), outputs, str(inside))
            return outputs / inside
    except (OSError, ValueError, TypeError) as error:
        warn_once(f"{path} was not copied to the outputs: {error}")
    return None


def log_artifacts(folder: str | os.PathLike[str], name: str = "") -> None:
    """Copies what a folder holds into the outputs, or into their subfolder `name`."""
    log_artifact(folder, name)


def get_outputs_path(
    rel_path: str | os.PathLike[str] | None = None,
    ensure_path: bool = True,
    is_dir: bool = False,
    use_store_path: bool = False,
) -> str:
    """Returns the folder whose files are kept with the run. With no server it is `outputs`, in the current folder.

    With `rel_path` it returns that path in it, and makes its parent folder, or with `is_dir` the folder itself.
    """
    outputs = _session.outputs(may_be_ended=True) or _untracked_outputs()
    if rel_path and ensure_path:
        with contextlib.suppress(OSError):  # the script's own write then says why
            (outputs / rel_path if is_dir else (outputs / rel_path).parent).mkdir(parents=True, exist_ok=True)
    return os.path.join(outputs, rel_path) if rel_path else str(outputs)  # noqa: PTH118 - it keeps a final slash


def get_artifacts_path(
    rel_path: str | None = None, ensure_path: bool = False, is_dir: bool = False, use_store_path: bool = False
) -> str:
    """Returns a path in the outputs, since a run has no other folder that is kept."""
    return get_outputs_path(rel_path, ensure_path, is_dir)


def get_tensorboard_path(rel_path: str = "tensorboard", use_store_path: bool = False) -> str:
    return get_outputs_path(rel_path, is_dir=True)


def begin(project: str, is_offline: bool | None = None) -> None:
    """Begins a run outside the platform, and ends the one before. In a job it does nothing."""
    if not job.is_managed():
        _session.begin(project, is_offline)


def runs_begun() -> int:
    return _session.runs_begun


def describe(name: str | None, description: str | None, tags: str | Iterable[str] | None) -> None:
    # As records, so that a name which the server refuses costs only that name.
    if name:
        set_name(name)
    if description:
        set_description(description)
    texts = [] if tags is None else [text for text in _texts([tags]) if text]
    if texts:
        log_tags(texts)


def log_status(status: Any, reason: str | None = None, message: str | None = None, **_: Any) -> None:
    """Ends a run outside the platform, if the status is final. A job has only its exit code, so `failed` exits."""
    status = getattr(status, "value", status)
    if status == "failed" and job.is_managed():
        if sys.exc_info()[0]:
            sys.excepthook(*sys.exc_info())
        raise SystemExit(f"polyaxon: the script logged that it has failed: {message or reason or 'it gave no reason'}")
    if status in FINAL_STATUSES:
        end(status, message or reason or "")


def log_succeeded(reason: str | None = None, message: str | None = None) -> None:
    log_status("succeeded", reason, message)


def log_stopped(reason: str | None = None, message: str | None = None) -> None:
    log_status("stopped", reason, message)


def log_failed(reason: str | None = None, message: str | None = None) -> None:
    log_status("failed", reason, message)


def end(status: str | None = None, message: str = "", timeout: float | None = None) -> None:
    """Ends a run outside the platform, and waits for its delivery. A job's run goes on.

    Without a status the run has succeeded, unless the script is failing or was stopped, as in a `finally`.
    It waits up to `timeout` seconds. Without one: while the server stores the run's records, and 10 s more.
    """
    if status is None:
        status, why = _session.exit_status()
        message = message or ("" if status == "succeeded" else why)
    if status not in FINAL_STATUSES:
        raise ValueError(f"a run ends as {', '.join(FINAL_STATUSES)}, not as {status!r}")
    _session.end(status, records.as_text(message), timeout)


def tracked_outputs() -> Path | None:
    """Returns the run's outputs, or None if nothing is tracked."""
    return _session.outputs()


def begin_by_use() -> None:
    """Has a run outside the platform appear on the server now, as its first record would."""
    if not job.is_managed():
        _session.write("\n")


def reset_params(params: Mapping[str, Any]) -> None:
    _session.write(records.line(params=params, reset=True))


def _texts(given: Iterable[Any]) -> list[str]:
    tags = []
    for item in given:
        try:
            tags += [item] if isinstance(item, str) else list(item)
        except Exception:  # also an array without dimensions, which claims to be iterable
            tags.append(item)
    return [records.as_text(tag) for tag in tags]


def _untracked_outputs() -> Path:
    with contextlib.suppress(OSError):
        folder = Path("outputs").absolute()
        folder.mkdir(exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    return _spare_outputs()


@lru_cache(maxsize=1)
def _spare_outputs() -> Path:
    import tempfile  # slow to load, and seldom needed

    try:
        folder = tempfile.mkdtemp(prefix="polyaxon-outputs-")
    except OSError:
        warn_once("neither ./outputs nor a temporary folder can be written")
        return Path("outputs")
    warn_once(f"./outputs is not a folder that can be written, so the outputs go to {folder}")
    return Path(folder)
