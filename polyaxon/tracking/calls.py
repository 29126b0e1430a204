"""The functions that record something. None raises because of the server, and only `end` waits for it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from . import artifacts, job, records
from .notices import warn_once
from .session import Session

FINAL_STATUSES = ("succeeded", "failed", "stopped")

_session = Session()


def log_metrics(*given: Any, step: Any = None, **values: Any) -> None:
    """Logs metrics, with an optional step: `log_metrics(step=3, loss=0.31)` or `log_metrics({"val/loss": 0.4})`."""
    for argument in given:
        if hasattr(argument, "items"):
            values = {**dict(argument.items()), **values}
        elif isinstance(argument, (str, list, tuple)) or (len(given) == 1 and not values):
            warn_once('log_metrics takes keywords or a dict; for a name and a value, call log_metric("loss", 0.3)')
        elif argument is not None:
            step = argument
    if step is None:
        step = values.pop("step", None)
    _session.write(records.metrics_line(values, step))


def log_metric(name: str, value: Any, step: Any = None) -> None:
    _session.write(records.metrics_line({records.as_text(name): value}, step))


def log_params(*given: Any, **params: Any) -> None:
    """Logs params from keywords, dicts, or objects such as a Namespace. A later value replaces an earlier one."""
    merged: dict[Any, Any] = {}
    for argument in given:
        if isinstance(argument, Mapping) or hasattr(argument, "__dict__"):
            merged.update(argument if isinstance(argument, Mapping) else vars(argument))
        else:
            warn_once(f"log_params takes keywords or a dict, so this {type(argument).__name__} is left out")
    _session.write(records.line(params={**merged, **params}))


def log_outputs(*given: Any, **values: Any) -> None:
    """Logs final values of any type, from keywords or dicts. A later step reads them as `steps.NAME.outputs.KEY`."""
    merged: dict[Any, Any] = {}
    for argument in given:
        if isinstance(argument, Mapping):
            merged.update(argument)
        else:
            warn_once("log_outputs takes keywords or a dict; to keep a file or a folder, call log_artifact")
    _session.write(records.line(outputs={**merged, **values}))


def log_tags(*tags: str | Iterable[str]) -> None:
    """Adds tags to those that the run has: `log_tags("a", "b")` or `log_tags(["a", "b"])`."""
    _session.write(records.line(tags=_texts(tags)))


def set_name(name: str) -> None:
    _session.write(records.line(name=records.as_text(name)))


def set_description(description: str) -> None:
    _session.write(records.line(description=records.as_text(description)))


def log_artifact(path: str | os.PathLike[str], name: str | None = None) -> None:
    """Copies a file or a folder into the outputs, as `name` or under its own."""
    outputs = _session.outputs()
    try:
        if outputs:
            own_name = Path(os.path.normpath(Path(path).absolute())).name
            artifacts.copy(Path(path), outputs, own_name if name is None else name)
    except (OSError, ValueError, TypeError) as error:
        warn_once(f"{path} was not copied to the outputs: {error}")


def log_artifacts(folder: str | os.PathLike[str], name: str = "") -> None:
    """Copies what a folder holds into the outputs, or into their subfolder `name`."""
    log_artifact(folder, name)


def get_outputs_path() -> str:
    """Returns the folder whose files are kept with the run. With no server it is `outputs`, in the current folder."""
    return str(_session.outputs(may_be_ended=True) or _untracked_outputs())


def init(
    project: str | None = None, name: str | None = None, description: str | None = None, tags: str | Iterable[str] = ()
) -> None:
    """Begins a run outside the platform, and ends the one before. In a job it only describes the job's own run."""
    if not job.is_managed():
        _session.begin(records.as_text(project or ""))
    # As records, so that a name which the server refuses costs only that name.
    if name:
        set_name(name)
    if description:
        set_description(description)
    texts = [] if tags is None else [text for text in _texts([tags]) if text]
    if texts:
        log_tags(texts)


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
