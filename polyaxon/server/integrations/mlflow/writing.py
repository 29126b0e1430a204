"""Creates runs, and stores what the client logs: whole or not at all, and once however often it is sent."""

import hashlib
import json
import re
import time
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404

from polyaxon.backends.base import Attempt
from polyaxon.server.core.errors import Refused
from polyaxon.server.core.prepared import prepared, save_fields
from polyaxon.server.experiments import external
from polyaxon.server.experiments.masking import mask_for
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow import projects
from polyaxon.server.integrations.mlflow.callers import Caller
from polyaxon.server.integrations.mlflow.models import Handover, Record
from polyaxon.server.metrics import recording
from polyaxon.server.metrics.logged_data import MAX_TAG_LENGTH, LoggedData

NAME_TAG, PARENT_TAG, DESCRIPTION_TAG = "mlflow.runName", "mlflow.parentRunId", "mlflow.note.content"
KEPT = {"params", "tags", "datasets", "receipts"}
MAX_BYTES = 10**6
DIGEST_BYTES, DIGESTS_KEPT = 8, 512
INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
# An exponent needs a sign or a point before it, or a commit such as 1234e56 would be a number.
FLOAT = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+([eE][-+]?[0-9]{1,2})?|[eE][-+][0-9]{1,2})")
SCRIPT_TAG = "mlflow.source.name"
ENDINGS = {"FINISHED": "succeeded", "FAILED": "failed", "KILLED": "stopped"}
STATUSES = ["RUNNING", "SCHEDULED", *ENDINGS]


@dataclass(frozen=True)
class Batch:
    metrics: list[dict[str, Any]] = field(default_factory=list)
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    deleted_tags: list[str] = field(default_factory=list)
    datasets: list[dict[str, Any]] = field(default_factory=list)
    ending: str = ""
    request: bytes = b""
    """The request's body, by which a retry is recognised."""


def store(run: Experiment, job: str, batch: Batch) -> None:
    if batch.params or batch.tags or batch.datasets:
        masked = mask_for(Attempt(run.pk, run.attempt))
        batch = replace(batch, params=masked(batch.params), tags=masked(batch.tags), datasets=masked(batch.datasets))
    try:
        data = _logged_data(run, batch)
    except ValueError as error:
        raise Refused(f"Nothing of this request was stored: {error}.") from None
    with transaction.atomic():
        if not (locked := recording.locked(run.pk).first()):
            raise Http404(f"There is no run {run.uuid.hex!a}.")
        record = _receipts(run.pk).first() or Record.objects.create(experiment_id=run.pk)
        if batch.metrics and batch.request and not _is_new(record, job, batch.request):
            return
        if batch.params:
            record.params = _bounded("params", record.params | batch.params)
        if batch.datasets:
            new = [dataset for dataset in batch.datasets if dataset not in record.datasets]
            record.datasets = _bounded("datasets", record.datasets + new)
        if batch.tags or batch.deleted_tags:
            _replace_tags(locked, record, batch)
        save_fields(record, *KEPT - record.get_deferred_fields())
        recording.record(locked, Attempt(run.pk, run.attempt), job, data)


@transaction.atomic
def create_run(caller: Caller, experiment_id: str, name: str, tags: dict[str, str]) -> Experiment:
    """Creates a run. The first that each script of a job creates is the job's own experiment."""
    parent = caller.find_run(tags[PARENT_TAG]) if tags.get(PARENT_TAG) else None
    if parent and parent.traits.has_trials:
        raise Refused(f"Experiment {parent.pk} is a group, whose only children are its trials.")
    if caller.own_run and not parent and _claim_own_run(caller.own_run, caller.replica, tags.get(SCRIPT_TAG)):
        run = caller.own_run
    else:
        parent = parent or caller.own_run
        project = parent.project if parent else projects.by_id(caller, experiment_id)
        run = external.begin(caller.user, project.name, parent=parent)
    store(run, caller.job_in(run), Batch(tags=tags | _naming(name)))
    return run


def update_run(caller: Caller, run: Experiment, name: str, status: str) -> None:
    if status and status not in STATUSES:
        raise Refused(f"A run's status is one of {', '.join(STATUSES)}, not {status[:64]!a}.")
    if status in ENDINGS and run == caller.own_run:
        _claim_own_run(run, caller.replica)
    store(run, caller.job_in(run), Batch(tags=_naming(name), ending=ENDINGS.get(status, "")))


@prepared
def _receipts(pk: int) -> QuerySet[Record]:
    return Record.objects.filter(pk=pk).only("receipts")


def _logged_data(run: Experiment, batch: Batch) -> LoggedData:
    data, now = LoggedData(), time.time() * 1000
    for metric in batch.metrics:
        name, step, moment = metric.get("key"), metric.get("step", 0), metric.get("timestamp", now)
        if not isinstance(name, str):
            raise ValueError("a metric has no key")
        try:
            step, moment = int(step) if isinstance(step, str) else step, float(moment) / 1000
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"the step or the timestamp of {name[:60]!a} is not a whole number") from None
        data.add_point(name, metric.get("value"), step, moment)
    if batch.params:
        data.add_params({name: _typed(text) for name, text in batch.params.items()})
    data.add_tags(_as_our_tags(batch.tags))
    if (name := _one_line(batch.tags.get(NAME_TAG, ""))) and not (run.traits.is_managed and run.name):
        data.set_name(name)
    if DESCRIPTION_TAG in batch.tags:
        data.set_description(batch.tags[DESCRIPTION_TAG])
    if batch.ending:
        data.end(batch.ending)
    return data


def _is_new(record: Record, job: str, request: bytes) -> bool:
    """Records a body's digest, and says whether it is new. Points carry their time, so a repeat is a retry."""
    digest, known = hashlib.sha256(job.encode() + request).digest()[:DIGEST_BYTES], bytes(record.receipts)
    record.receipts = (known + digest)[-DIGEST_BYTES * DIGESTS_KEPT :]
    return digest not in known


def _replace_tags(run: Experiment, record: Record, batch: Batch) -> None:
    tags = {key: value for key, value in (record.tags | batch.tags).items() if key not in batch.deleted_tags}
    outdated = set(_as_our_tags(record.tags)).difference(_as_our_tags(tags))
    record.tags = _bounded("tags", tags)
    if outdated:
        run.tags = [tag for tag in run.tags if tag not in outdated]
        run.save(update_fields=["tags"])


def _as_our_tags(tags: dict[str, str]) -> list[str]:
    """Returns the user's tags as `key=value`, without those that the client adds about itself."""
    own = ((key, value) for key, value in tags.items() if not key.startswith("mlflow."))
    return [_one_line(f"{key}={value}" if value else key) for key, value in own]


def _typed(text: str) -> Any:
    """Converts a param's text to a number or a boolean, but only if spelt exactly so: 1.10 may be a version."""
    number = int(text) if INTEGER.fullmatch(text) else float(text) if FLOAT.fullmatch(text) else None
    return number if number is not None and str(number) == text else {"True": True, "False": False}.get(text, text)


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text[:MAX_TAG_LENGTH])


def _bounded(what: str, value: Any) -> Any:
    if len(json.dumps(value)) > MAX_BYTES:
        raise Refused(f"Nothing of this request was stored: the run's {what} would have over {MAX_BYTES:,} bytes.")
    return value


def _claim_own_run(run: Experiment, replica: str, script: str | None = None) -> bool:
    """Says whether this is the replica's first time, or its script's, as in `python train.py && python test.py`.

    A replica that starts again is another Job, so it gets the run anew.
    """
    if not (job := run.jobs.all().named(replica).filter(attempt=run.attempt).last()):
        return False
    handover, is_first = Handover.objects.get_or_create(job=job, defaults={"scripts": [script] if script else None})
    if script and handover.scripts and script not in handover.scripts:
        Handover.objects.filter(job=job).update(scripts=[*handover.scripts, script])
        return True
    return is_first


def _naming(name: str) -> dict[str, str]:
    return {NAME_TAG: name} if name else {}
