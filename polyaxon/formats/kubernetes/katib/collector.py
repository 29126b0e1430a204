"""Turns an Experiment's metrics collector into the source of its trials' metrics."""

import posixpath
from pathlib import PurePosixPath
from typing import Any

from polyaxon.formats.core.report import Cursor
from polyaxon.formats.kubernetes.katib.sections import ExperimentSpec, FileSystemPath
from polyaxon.spec.metric_source import MetricSource

DEFAULT_PATTERN = r"([\w|-]+)\s*=\s*([+-]?\d*(\.\d+)?([Ee][+-]?\d+)?)"
DEFAULT_PATHS = {"File": "/var/log/katib/metrics.log", "TensorFlowEvent": "/var/log/katib/tfevent"}
_INSTEAD = "print the metrics and write StdOut, or log them with polyaxon.tracking and write None"
_REFUSED = {
    "Custom": f"a Custom collector reports to Katib's own server; {_INSTEAD}",
    "PrometheusMetric": f"the PrometheusMetric collector is not supported; {_INSTEAD}",
}
# The path's folder becomes an empty volume, which would hide these.
_NEEDED_FOLDERS = ("/", "/code", "/outputs", "/bin", "/lib", "/usr", "/etc", "/dev")


def read_source(spec: ExperimentSpec, at: Cursor) -> MetricSource | None:
    """Returns None if nothing is to be collected. Which replicas report is settled for each trial."""
    kind, source = spec.metricsCollectorSpec.collector.kind, spec.metricsCollectorSpec.source
    if kind in _REFUSED:
        (at / "collector" / "kind").error(_REFUSED[kind])
        return None
    has_patterns = kind == "StdOut" or (kind == "File" and source.fileSystemPath.format == "TEXT")
    unused = [at / "collector" / "customCollector", at / "source" / "httpGet"]
    unused += [at / "source" / "fileSystemPath"] * (kind not in DEFAULT_PATHS)
    for key in unused + [at / "source" / "filter"] * (not has_patterns):
        if key.node.value:
            key.warning(f"this is ignored, since this {kind} collector has no use for it; remove it")
    if kind in ("None", "Push"):  # a hook in the job has Katib's client track what it is given
        return None
    names = list(dict.fromkeys([spec.objective.objectiveMetricName, *spec.objective.additionalMetricNames]))
    patterns = source.filter.metricsFormat or [DEFAULT_PATTERN]
    if has_patterns and not source.filter.metricsFormat:
        _warn_of_unmatched(names, at)
    keys = _file(kind, source.fileSystemPath, at / "source" / "fileSystemPath") if kind in DEFAULT_PATHS else {}
    return MetricSource(names=names, patterns=patterns if has_patterns else [], **keys)


def _file(collector: str, written: FileSystemPath, at: Cursor) -> dict[str, Any]:
    kind, shape = ("events", "Directory") if collector == "TensorFlowEvent" else (written.format.lower(), "File")
    if written.kind not in (None, shape):
        (at / "kind").error(f"the {collector} collector reads a {shape}; write that")
    if kind == "events" and written.format == "JSON":
        (at / "format").warning("this is ignored, since event files have a format of their own; remove it")
    path = "/" + posixpath.normpath(written.path or DEFAULT_PATHS[collector]).lstrip("/")
    folder = PurePosixPath(path if kind == "events" else posixpath.dirname(path))
    if written.path and not written.path.startswith("/"):
        (at / "path").error(f"this is not an absolute path; write one such as {DEFAULT_PATHS[collector]}")
    elif str(folder) in _NEEDED_FOLDERS or folder.is_relative_to("/polyaxon"):
        advice = f"use a folder of its own, as in {DEFAULT_PATHS[collector]}"
        (at / "path").error(f"each trial gets an empty folder at {folder}, which would hide what it needs; {advice}")
    return {"kind": kind, "path": path}


def _warn_of_unmatched(names: list[str], at: Cursor) -> None:
    for name in names:
        if not all(letter.isascii() and (letter.isalnum() or letter in "_|-") for letter in name):
            advice = r"add source.filter.metricsFormat, such as ['(\S+)=(\S+)']"
            at.warning(f"the default pattern cannot find {name}: it takes only letters, digits, _ and -; {advice}")
