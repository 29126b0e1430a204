"""Stores what the client logs to a run: whole or not at all, and once however often it is sent."""

import hashlib
import json
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404

from polyaxon.backends.base import Attempt
from polyaxon.query.params import as_text
from polyaxon.server.core.errors import Refused
from polyaxon.server.core.prepared import prepared, refresh_fields, save_fields
from polyaxon.server.experiments.masking import mask_for
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow import contributions, first_metrics, histories, validation
from polyaxon.server.integrations.mlflow.callers import Run, first_run
from polyaxon.server.integrations.mlflow.contributions import Part
from polyaxon.server.integrations.mlflow.models import DatasetInput, FirstRun, Record, Tag
from polyaxon.server.integrations.mlflow.runs import DESCRIPTION_TAG, NAME_TAG
from polyaxon.server.metrics import recording
from polyaxon.server.metrics.logged_data import MAX_TAG_LENGTH, LoggedData

MAX_PARAM_BYTES, MAX_TAGS, MAX_DATASETS = 10**6, 10_000, 10_000
DIGEST_BYTES, DIGESTS_KEPT = 8, 512
INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
# An exponent needs a sign or a point before it, or a commit such as 1234e56 would be a number.
FLOAT = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+([eE][-+]?[0-9]{1,2})?|[eE][-+][0-9]{1,2})")


@dataclass(frozen=True)
class Batch:
    metrics: list[dict[str, Any]] = field(default_factory=list)
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    deleted_tags: list[str] = field(default_factory=list)
    datasets: list[DatasetInput] = field(default_factory=list)
    request: bytes = b""
    """The request's body, by which a retry is recognised."""


@contextmanager
def changing(run: Run, *, even_if_deleted: bool = False) -> Iterator[tuple[Run, Record]]:
    """Locks a run in a transaction. Yields it anew, with only a few fields loaded, and its record."""
    with transaction.atomic():
        locked = recording.locked(run.first.experiment_id if run.first else run.row.pk).first()  # always the job first
        if run.first and run.is_guest:
            run = replace(run, first=first_run(run.first.pk).first())
            if run.first and run.first.child_id:  # it moved while this request waited for the lock
                run = replace(run, row=Experiment.objects.get(pk=run.first.child_id))
        if run.first and not run.is_guest:
            locked = recording.locked(run.row.pk).first()
        if not locked:
            raise Http404(f"There is no run {run.id!a}.")
        locked.attempt, locked.project_id = run.row.attempt, run.row.project_id
        record = _record(locked.pk).first() or Record.objects.create(experiment_id=locked.pk)
        if record.deleted and locked.archived and not even_if_deleted:
            raise Refused(f"The run {run.id} is deleted; `restore_run` brings it back.")
        if record.is_loop:
            record.is_loop = False
            save_fields(record, "is_loop")
        yield replace(run, row=locked), record


def store(run: Run, job: str, batch: Batch, earlier: Sequence[Experiment] = ()) -> None:
    """Stores a batch. `earlier` has the parts that a reopened run has had before this one."""
    batch = _checked(run.row, batch)
    data, repeated = _points(batch.metrics)
    with changing(run) as (run, record):
        row = run.row
        if batch.metrics and batch.request and not _is_new(record, job, batch.request):
            return
        _add_unless_known(row, earlier, job, data, repeated)
        contributions.note_metrics(run, data.metrics)
        if batch.params:
            _add_params(run, record, batch.params, data)
        if batch.tags or batch.deleted_tags:
            _replace_tags(run, record, batch, data)
        if batch.datasets:
            _add_datasets(run, batch.datasets)
        recording.record(row, Attempt(row.pk, row.attempt), job, data)
        if batch.params:
            keep_texts(row, record, batch.params)
        if data.metrics:
            first_metrics.copy_to_trial(run, job, data.metrics)


def append_to_tag(run: Run, job: str, key: str, entry: Any) -> None:
    """Adds to a tag that holds a JSON list, and drops its oldest entries if it grows too long. Lock the run first."""
    entries = []
    with suppress(ValueError, TypeError, RecursionError):
        entries = list(json.loads(run.row.mlflow_tags.filter(key=key).values_list("value", flat=True).first() or "[]"))
    entries.append(entry)
    while entries[1:] and len(json.dumps(entries)) > validation.MAX_TAG_LENGTH:
        entries.pop(0)
    store(run, job, Batch(tags={key: json.dumps(entries)}))


def params_of(row: Experiment, record: Record) -> dict[str, str]:
    refresh_fields(row, "params")
    return as_text(row.params) | record.params


def keep_texts(row: Experiment, record: Record, logged: dict[str, str]) -> None:
    """Keeps the text of each param that the experiment's own value, as the database now has it, does not spell."""
    refresh_fields(row, "params")
    spelt = as_text(row.params)
    texts = {key: text for key, text in (record.params | logged).items() if spelt.get(key) != text}
    if len(json.dumps(texts)) > MAX_PARAM_BYTES or (logged and _were_dropped(row, logged, spelt)):
        raise Refused(
            f"Nothing of this request was stored: the run's params would have over {MAX_PARAM_BYTES:,} bytes."
        )
    if texts != record.params:
        record.params = texts
        save_fields(record, "params")


def typed(text: str) -> Any:
    """Converts a param's text to a number or a boolean, but only if spelt exactly so: 1.10 may be a version."""
    number = int(text) if INTEGER.fullmatch(text) else float(text) if FLOAT.fullmatch(text) else None
    return number if number is not None and str(number) == text else {"True": True, "False": False}.get(text, text)


def as_our_tags(tags: dict[str, str]) -> list[str]:
    """Returns the user's tags as `key=value`, without those that the client adds about itself."""
    own = ((key, value) for key, value in tags.items() if not key.startswith("mlflow."))
    return [one_line(f"{key}={value}" if value else key) for key, value in own]


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text[:MAX_TAG_LENGTH])


@prepared
def _record(pk: int) -> QuerySet[Record]:
    return Record.objects.filter(pk=pk).only("receipts", "deleted", "is_loop")


def _checked(row: Experiment, batch: Batch) -> Batch:
    """Returns the batch with its job's secrets masked, and then with its values cut to MLflow's lengths."""
    if not (batch.params or batch.tags or batch.datasets):
        return batch
    masked = mask_for(Attempt(row.pk, row.attempt))
    for used in batch.datasets:
        used.name, used.context, used.details, used.tags = masked([used.name, used.context, used.details, used.tags])
    return replace(
        batch,
        params=validation.checked("param", masked(batch.params), validation.MAX_PARAM_LENGTH),
        tags=validation.checked("tag", masked(batch.tags), validation.MAX_TAG_LENGTH),
    )


def _points(metrics: list[dict[str, Any]]) -> tuple[LoggedData, LoggedData]:
    """Returns the points, and apart from them those about a model: `log_model` sends the run's points again as such."""
    plain, of_models, now = LoggedData(), LoggedData(), time.time() * 1000
    try:
        for metric in metrics:
            name, step, moment = metric.get("key"), metric.get("step", 0), metric.get("timestamp", now)
            if not isinstance(name, str):
                raise ValueError("a metric has no key")
            try:
                step, moment = int(step) if isinstance(step, str) else step, float(moment) / 1000
            except (TypeError, ValueError, OverflowError):
                raise ValueError(f"the step or the timestamp of {name[:60]!a} is not a whole number") from None
            (of_models if metric.get("model_id") else plain).add_point(name, metric.get("value"), step or 0, moment)
    except ValueError as error:
        raise Refused(f"Nothing of this request was stored: {error}.") from None
    for name in (*plain.metrics, *of_models.metrics):
        validation.check_key("metric", name)
    return plain, of_models


def _add_unless_known(
    row: Experiment, earlier: Sequence[Experiment], job: str, data: LoggedData, repeated: LoggedData
) -> None:
    if not repeated.metrics:
        return
    latest = dict(row.summaries.filter(name__in=repeated.metrics).values_list("name", "time"))
    for name, logged in repeated.metrics.items():
        may_be_known = earlier or min(moment for _, _, moment in logged) <= latest.get(name, -1)
        new = histories.without_known([*earlier, row], job, name, logged) if may_be_known else logged
        if new:
            data.metrics[name] = list(dict.fromkeys([*data.metrics[name], *new]))


def _is_new(record: Record, job: str, request: bytes) -> bool:
    """Records a body's digest, and says whether it is new. Points carry their time, so a repeat is a retry."""
    digest, known = hashlib.sha256(job.encode() + request).digest()[:DIGEST_BYTES], bytes(record.receipts)
    record.receipts = (known + digest)[-DIGEST_BYTES * DIGESTS_KEPT :]
    save_fields(record, "receipts")
    return digest not in known


def _add_params(run: Run, record: Record, params: dict[str, str], data: LoggedData) -> None:
    """Refuses to change a param, except where the file, other scripts, replicas and attempts share the run."""
    known = params_of(run.row, record)
    changed = [key for key, text in params.items() if known.get(key, text) != text]
    if changed and not (run.first or run.row.traits.is_managed):
        key = changed[0]
        raise Refused(
            f"Changing param values is not allowed: {key!a} of the run {run.id} is {known[key][:100]!a}, and cannot"
            f" become {params[key][:100]!a}."
        )
    contributions.note(run, Part.PARAM, {key: known.get(key) for key in params})
    data.add_params({key: typed(text) for key, text in params.items()})


def _were_dropped(row: Experiment, logged: dict[str, str], spelt: dict[str, str]) -> bool:
    """Says whether `recording` has left the params out for their size, which it only warns of."""
    missing = {key: text for key, text in logged.items() if spelt.get(key) != text}
    return bool(missing) and len(json.dumps(row.params | missing)) > recording.MAX_PARAM_BYTES


def _replace_tags(run: Run, record: Record, batch: Batch, data: LoggedData) -> None:
    row, tags = run.row, {key: value for key, value in batch.tags.items() if key != NAME_TAG}
    stored = Tag.objects.filter(experiment=row)
    known = dict(stored.filter(key__in=[*tags, *batch.deleted_tags]).values_list("key", "value"))
    if missing := set(batch.deleted_tags) - {*known, NAME_TAG}:
        raise Http404(f"The run {run.id} has no tag {min(missing)[:250]!a}.")
    contributions.note(run, Part.TAG, {key: known.get(key) for key in (*tags, *known)})
    if batch.deleted_tags:
        stored.filter(key__in=batch.deleted_tags).delete()
    rows = [Tag(experiment=row, key=key, value=value) for key, value in tags.items()]
    Tag.objects.bulk_create(rows, update_conflicts=True, unique_fields=["experiment", "key"], update_fields=["value"])
    if tags.keys() - known.keys() and stored.count() > MAX_TAGS:
        raise Refused(f"Nothing of this request was stored: a run may have at most {MAX_TAGS:,} tags.")
    if outdated := set(as_our_tags(known)).difference(as_our_tags(tags)):
        row.tags = [tag for tag in row.tags if tag not in outdated]
        save_fields(row, "tags")
    data.add_tags(as_our_tags(tags))
    if DESCRIPTION_TAG in (*tags, *known):
        contributions.note(run, Part.COLUMN, {"description": row.description})
        data.set_description(tags.get(DESCRIPTION_TAG, ""))
    if batch.tags.get(NAME_TAG):
        _rename(run, record, batch.tags[NAME_TAG], data)


def _rename(run: Run, record: Record, name: str, data: LoggedData) -> None:
    """Names the run. A job's experiment takes the name only if it has none, and MLflow knows it by its first run's."""
    row = run.row
    if takes_it := not (row.traits.is_managed and row.name):
        contributions.note(run, Part.COLUMN, {"name": row.name})
        data.set_name(one_line(name))
    if run.first and run.is_guest:
        FirstRun.objects.filter(pk=run.id).update(name=name, is_named=True)
        if record.run_id != run.first.pk:
            return
    record.name = None if takes_it and one_line(name) == name else name
    save_fields(record, "name")


def _add_datasets(run: Run, datasets: list[DatasetInput]) -> None:
    known = set(DatasetInput.objects.filter(experiment=run.row).values_list("name", "digest"))
    keys = [(used.name, used.digest) for used in datasets]
    if len(known.union(keys)) > MAX_DATASETS:
        raise Refused(f"Nothing of this request was stored: a run may have at most {MAX_DATASETS:,} datasets.")
    contributions.note(run, Part.DATASET, {json.dumps(key): key in known for key in keys})
    for used in datasets:
        used.experiment = run.row
    DatasetInput.objects.bulk_create(datasets, ignore_conflicts=True)
