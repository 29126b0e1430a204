"""Projects, experiments and histories, in the shapes that the client reads."""

from datetime import datetime
from itertools import chain, islice
from typing import Any

from polyaxon.lifecycle.statuses import Status
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow.models import Record
from polyaxon.server.integrations.mlflow.writing import NAME_TAG, PARENT_TAG
from polyaxon.server.metrics import points, reading
from polyaxon.server.projects.models import Project

STATUSES: dict[str, str] = {
    Status.RUNNING: "RUNNING",
    Status.STOPPING: "RUNNING",
    Status.SUCCEEDED: "FINISHED",
    Status.FAILED: "FAILED",
    Status.STOPPED: "KILLED",
}


def experiment(project: Project) -> dict[str, Any]:
    return {
        "experiment_id": str(project.pk),
        "name": project.name,
        "artifact_location": "mlflow-artifacts:/",
        "lifecycle_stage": "deleted" if project.deleting else "active",
        "creation_time": _milliseconds(project.created_at),
        "last_update_time": _milliseconds(project.created_at),
    }


def whole_run(run: Experiment) -> dict[str, Any]:
    record = Record.objects.filter(pk=run.pk).first() or Record()
    params = {name: str(value) for name, value in run.params.items()} | record.params
    tags = record.tags | {NAME_TAG: _name(run)} | ({PARENT_TAG: run.parent.uuid.hex} if run.parent else {})
    latest = [
        {"key": name, "value": run.metrics[name], "step": step, "timestamp": round(time * 1000)}
        for name, step, time in run.summaries.values_list("name", "step", "time")
        if name in run.metrics  # or else it came after we read the run
    ]
    return {
        "info": run_info(run),
        "data": {"metrics": latest, "params": _pairs(params), "tags": _pairs(tags)},
        "inputs": {"dataset_inputs": record.datasets},
    }


def run_info(run: Experiment) -> dict[str, Any]:
    return {
        "run_id": run.uuid.hex,
        "run_uuid": run.uuid.hex,
        "run_name": _name(run),
        "experiment_id": str(run.project_id),
        "user_id": run.user.username,
        "status": STATUSES.get(run.status, "SCHEDULED"),
        "start_time": _milliseconds(run.started_at or run.created_at),
        **({"end_time": _milliseconds(run.finished_at)} if run.finished_at else {}),
        "artifact_uri": artifact_uri(run),
        "lifecycle_stage": "active",
    }


def artifact_uri(run: Experiment) -> str:
    """Returns the URI of the run's artifacts. It has no host, so the client uses the one by which it reached us."""
    return f"mlflow-artifacts:/{run.uuid.hex}"


def history(run: Experiment, job: str, name: str, start: int, most: int) -> dict[str, Any]:
    """Returns a page of one replica's points: that job's if it has the metric, or else the latest value's."""
    series = list(reading.series_named(run.outputs_id, run.pk, [name]))
    if series and job not in {one.job for one in series}:
        job = run.summaries.filter(name=name).values_list("job", flat=True).first() or series[0].job
    found = reading.histories(one for one in series if one.job == job)
    page = islice(chain.from_iterable(part.points for part in found), start, start + most)
    metrics = [
        {"key": name, "value": value, "step": step, "timestamp": round(time * 1000)} for step, value, time in page
    ]
    has_more = start + most < sum(points.count(part.packed) for part in found)
    return {"metrics": metrics} | ({"next_page_token": str(start + most)} if has_more else {})


def _name(run: Experiment) -> str:
    return run.name or f"experiment-{run.pk}"


def _pairs(mapping: dict[str, str]) -> list[dict[str, str]]:
    return [{"key": key, "value": value} for key, value in mapping.items()]


def _milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)
