"""A metric's points in MLflow's orders, each point once. A run is given as its parts, of which most have one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow.messages import Body
from polyaxon.server.metrics import reading
from polyaxon.server.metrics.logged_data import Logged

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Points = NDArray[Any]

FIELDS = [("step", "<i8"), ("value", "<f8"), ("time", "<f8")]


def page(parts: Sequence[Experiment], job: str, name: str, start: int, most: int) -> Body:
    """Returns some of the points, in order of time, step and value."""
    found = _in_order(_points(parts, job, name), "time", "step")
    has_more = start + most < len(found)
    return {"metrics": _shown(name, found[start : start + most])} | (
        {"next_page_token": str(start + most)} if has_more else {}
    )


def sample(parts: Sequence[Experiment], job: str, name: str, most: int, steps: tuple[int, int] | None) -> list[Body]:
    """Returns at most `most` points in order of step: the first of each of so many ranges, but of the last its last."""
    import numpy as np

    found = _in_order(_points(parts, job, name), "step", "time")
    if steps:
        found = found[(found["step"] >= steps[0]) & (found["step"] <= steps[1])]
    if len(found) > most:
        ranges = np.array_split(np.arange(len(found)), most)
        found = found[[*(one[0] for one in ranges[:-1]), -1]]
    return _shown(name, found)


def without_known(parts: Sequence[Experiment], job: str, name: str, logged: Sequence[Logged]) -> list[Logged]:
    """Leaves out the points that the run has already."""
    import numpy as np

    stored = _points(parts, job, name)
    known = {str(point) for point in stored[np.isin(stored["time"], [point[2] for point in logged])].tolist()}
    return [point for point in logged if str(point) not in known]  # as text, so that NaN equals NaN


def _points(parts: Sequence[Experiment], job: str, name: str) -> "Points":
    import numpy as np  # it is slow to load, and most processes never need it

    return np.frombuffer(b"".join(packed for run in parts for packed in _packed(run, job, name)), dtype=FIELDS)


def _packed(run: Experiment, job: str, name: str) -> list[bytes]:
    """Returns one replica's points: that job's if it has the metric, or else the latest value's."""
    series = list(reading.series_named(run.outputs_id, run.pk, [name]))
    if series and job not in {one.job for one in series}:
        job = run.summaries.filter(name=name).values_list("job", flat=True).first() or series[0].job
    return [history.packed for history in reading.histories(one for one in series if one.job == job)]


def _in_order(found: "Points", first: str, second: str) -> "Points":
    import numpy as np

    by_first, by_second = np.diff(found[first]), np.diff(found[second])
    if ((by_first > 0) | ((by_first == 0) & (by_second > 0))).all():
        return found
    is_nan = np.isnan(found["value"])
    keys = [is_nan, np.where(is_nan, 0, found["value"]), found[second], found[first]]
    order = np.lexsort(keys)
    differs = np.logical_or.reduce([key[order][1:] != key[order][:-1] for key in keys])
    distinct: Points = found[order[np.concatenate([[True], differs])]]
    return distinct


def _shown(name: str, found: "Points") -> list[Body]:
    return [
        {"key": name, "value": value, "step": step, "timestamp": round(time * 1000)}
        for step, value, time in found.tolist()
    ]
