"""The functions that log curves, confusion matrices and figures. Each becomes a picture or a page, and none raises."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from . import arrays, media, records
from .media_files import File

PAGE = """<!doctype html><meta charset="utf-8"><body style="margin: 0"><div id="chart" style="height: 100vh"></div>
<script src="https://cdn.plot.ly/plotly-3.0.1.min.js"></script>
<script type="application/json" id="figure">{}</script>
<script>Plotly.newPlot("chart", JSON.parse(document.getElementById("figure").textContent))</script>
"""
"""The server puts its own plotly in place of that address."""


def log_curve(name: str, x: Any, y: Any, annotation: Any = None, step: Any = None, timestamp: Any = None) -> None:
    _log(name, step, lambda: _curve(x, y, "x", "y", "" if annotation is None else records.as_text(annotation)))


def log_roc_auc_curve(name: str, fpr: Any, tpr: Any, auc: Any = None, step: Any = None, timestamp: Any = None) -> None:
    _log(name, step, lambda: _roc_curve(fpr, tpr, auc))


def log_pr_curve(
    name: str, precision: Any, recall: Any, average_precision: Any = None, step: Any = None, timestamp: Any = None
) -> None:
    _log(name, step, lambda: _pr_curve(precision, recall, average_precision))


def log_sklearn_roc_auc_curve(
    name: str, y_preds: Any, y_targets: Any, step: Any = None, timestamp: Any = None, is_multi_class: bool = False
) -> None:
    """Logs the ROC curve of scores against labels. With `is_multi_class`, it logs `NAME_N` for each column."""
    _log_by_class(name, y_preds, y_targets, step, is_multi_class, _roc_of)


def log_sklearn_pr_curve(
    name: str, y_preds: Any, y_targets: Any, step: Any = None, timestamp: Any = None, is_multi_class: bool = False
) -> None:
    """Logs the precision-recall curve of scores against labels, as `log_sklearn_roc_auc_curve` does the ROC curve."""
    _log_by_class(name, y_preds, y_targets, step, is_multi_class, _pr_of)


def log_confusion_matrix(name: str, x: Any, y: Any, z: Any, step: Any = None, timestamp: Any = None) -> None:
    """Logs the matrix `z`, whose columns `x` names, and whose rows `y` does."""
    _log(name, step, lambda: _heat_map(x, y, z))


def log_plotly_chart(name: str, figure: Any, step: Any = None, timestamp: Any = None) -> None:
    """Logs a plotly figure, or a dict with its `data` and `layout`."""
    if isinstance(figure, dict):
        _log(name, step, lambda: figure)
    else:
        media.log_html(name, figure, step)


def log_mpl_image(
    data: Any, name: str | None = None, close: bool = True, step: Any = None, timestamp: Any = None
) -> None:
    """Logs a matplotlib figure, or a list of them, and then closes each unless told not to."""
    media.log_image(name or "figure", data, step)
    pyplot = sys.modules.get("matplotlib.pyplot")
    for figure in data if isinstance(data, (list, tuple)) else [data]:
        if close and pyplot and isinstance(figure, pyplot.Figure):
            pyplot.close(figure)


def log_mpl_plotly_chart(
    name: str, figure: Any, step: Any = None, timestamp: Any = None, close: bool = True, fallback_to_image: bool = True
) -> None:
    """Logs a matplotlib figure as a picture."""
    log_mpl_image(figure, name, close, step)


def bar_chart(values: dict[str, float]) -> dict[str, Any]:
    bars = {"type": "bar", "orientation": "h", "y": list(values), "x": list(values.values())}
    return {"data": [bars], "layout": _layout("", yaxis={"type": "category", "autorange": "reversed"})}


def _log(name: str, step: Any, figure: Callable[[], dict[str, Any]]) -> None:
    media.log_files("html", name, None, step, lambda _: [_page(figure())])


def _page(figure: dict[str, Any]) -> File:
    text = json.dumps(records.plain({"config": {"responsive": True, "displaylogo": False}, **figure}))
    return File(".html", PAGE.format(text.replace("<", "\\u003c")).encode())


def _layout(title: str, **axes: dict[str, Any]) -> dict[str, Any]:
    margin = {"l": 10, "r": 10, "b": 10, "t": 40 if title else 20}
    sized = {name: {"automargin": True, **axes.get(name, {})} for name in ("xaxis", "yaxis")}
    return {"title": {"text": title}, "margin": margin, **sized}


def _numbers(given: Any) -> list[float]:
    return [float(value) for value in arrays.read(given).values]


def _curve(x: Any, y: Any, x_title: str, y_title: str, title: str) -> dict[str, Any]:
    xs, ys = records.plain(x if hasattr(x, "shape") else list(x)), _numbers(y)
    if len(xs) != len(ys):
        raise ValueError(f"it has {len(xs)} values of {x_title}, and {len(ys)} of {y_title}")
    layout = _layout(title, xaxis={"title": {"text": x_title}}, yaxis={"title": {"text": y_title}})
    return {"data": [{"type": "scatter", "mode": "lines", "x": xs, "y": ys}], "layout": layout}


def _score(label: str, value: Any) -> str:
    return "" if value is None else f"{label} {float(value):.4g}"


def _roc_curve(fpr: Any, tpr: Any, auc: Any) -> dict[str, Any]:
    return _curve(fpr, tpr, "false positive rate", "true positive rate", _score("AUC", auc))


def _pr_curve(precision: Any, recall: Any, average: Any) -> dict[str, Any]:
    return _curve(recall, precision, "recall", "precision", _score("Average precision", average))


def _heat_map(x: Any, y: Any, z: Any) -> dict[str, Any]:
    columns, rows = ([records.as_text(records.plain(label)) for label in labels] for labels in (x, y))
    matrix = arrays.read(z)
    if matrix.shape != (len(rows), len(columns)):
        raise ValueError(f"its shape is {matrix.shape}, but y names {len(rows)} rows and x {len(columns)} columns")
    values = _numbers(z)
    cells = [values[start : start + len(columns)] for start in range(0, len(values), len(columns))]
    trace = {"type": "heatmap", "x": columns, "y": rows, "z": cells, "texttemplate": "%{z:.6~g}"}
    layout = _layout("", xaxis={"type": "category"}, yaxis={"type": "category", "autorange": "reversed"})
    return {"data": [{**trace, "colorscale": [[0, "#f7fbff"], [1, "#08519c"]]}], "layout": layout}


def _log_by_class(
    name: str, scores: Any, labels: Any, step: Any, is_multi_class: bool, draw: Callable[[Any], dict[str, Any]]
) -> None:
    def figure(index: int) -> dict[str, Any]:
        targets, values = _labels(labels), _numbers(scores)
        classes = sorted(set(targets))
        width = len(classes) if is_multi_class else 1
        if len(values) != width * len(targets) or len(classes) < 2 or (len(classes) > 2 and not is_multi_class):
            raise ValueError("it needs two classes and a score for each label, or is_multi_class and a column a class")
        return draw(
            _counts(values[index::width], [target == classes[index if is_multi_class else 1] for target in targets])
        )

    shape: Any = getattr(scores, "shape", ())
    if not (is_multi_class and len(shape) == 2):
        _log(name, step, lambda: figure(0))
        return
    for index in range(shape[1]):
        _log(f"{name}_{index}", step, partial(figure, index))


def _labels(given: Any) -> list[Any]:
    return list(records.plain(given if hasattr(given, "shape") else list(given)))


def _counts(scores: list[float], is_positive: list[bool]) -> list[tuple[int, int]]:
    """Returns the true and the false positives at each threshold, from the highest down."""
    counts = [(0, 0)]
    for _, tied in groupby(sorted(zip(scores, is_positive), reverse=True), itemgetter(0)):
        truths = [truth for _, truth in tied]
        counts.append((counts[-1][0] + sum(truths), counts[-1][1] + len(truths) - sum(truths)))
    return counts


def _roc_of(counts: list[tuple[int, int]]) -> dict[str, Any]:
    tpr, fpr = ([count / column[-1] for count in column] for column in zip(*counts))
    return _roc_curve(fpr, tpr, sum((fpr[n] - fpr[n - 1]) * (tpr[n] + tpr[n - 1]) / 2 for n in range(1, len(fpr))))


def _pr_of(counts: list[tuple[int, int]]) -> dict[str, Any]:
    precision = [true / (true + false) if true + false else 1 for true, false in counts]
    recall = [true / counts[-1][0] for true, _ in counts]
    return _pr_curve(precision, recall, sum((recall[n] - recall[n - 1]) * precision[n] for n in range(1, len(recall))))
