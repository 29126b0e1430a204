"""Gives a script's first run the job's own experiment, and moves that run to a child once the script begins another.

A script with one run is thus its job, and a loop of runs is so many children. Nobody knows beforehand which it is.
"""

import contextlib
import json
from collections import defaultdict
from datetime import datetime
from uuid import UUID, uuid4

from polyaxon.agent.files import store
from polyaxon.backends.base import Attempt
from polyaxon.server.artifacts.outputs import store_of
from polyaxon.server.core.prepared import save_fields
from polyaxon.server.experiments import external
from polyaxon.server.experiments.models import Experiment, Relation
from polyaxon.server.integrations.mlflow import contributions, experiments, names, writing
from polyaxon.server.integrations.mlflow.callers import Caller, Run
from polyaxon.server.integrations.mlflow.contributions import Part
from polyaxon.server.integrations.mlflow.messages import milliseconds
from polyaxon.server.integrations.mlflow.models import (
    Contribution,
    DatasetInput,
    FirstRun,
    Handover,
    MlflowExperiment,
    Record,
    Tag,
)
from polyaxon.server.integrations.mlflow.runs import ENDINGS, NAME_TAG, PARENT_TAG
from polyaxon.server.integrations.mlflow.writing import Batch
from polyaxon.server.metrics import reading, recording
from polyaxon.server.metrics.logged_data import LoggedData
from polyaxon.server.metrics.models import Series, Summary
from polyaxon.server.registry.models import LoggedMetric, LoggedModel, ModelLink, ModelVersion
from polyaxon.spec import nested

NAMES_AT_ONCE = 100


def claim(
    caller: Caller, script: str, name: str, experiment: MlflowExperiment, started_at: datetime, user_id: str | None
) -> Run | None:
    """Returns the job's experiment as a run, if this is the script's first in its replica. Call it in a transaction."""
    own = caller.own_run
    assert own
    recording.locked(own.pk).first()
    firsts = FirstRun.objects.filter(experiment=own, attempt=own.attempt).order_by("created_at")
    if not hand_over(caller, script):
        first = (firsts.filter(script__in=[script, ""]) if script else firsts).last()  # MlflowClient names no script
        if first and not first.child_id and _is_loop(own, first, name):
            move_out(own, first.pk)
        return None
    if (first := firsts.filter(script=script).last()) and first.child_id:
        return None
    record, _ = Record.objects.get_or_create(experiment=own)
    if first:  # other replicas have it too
        FirstRun.objects.filter(pk=first.pk).update(status="RUNNING", ended_at=None)
    else:
        first = FirstRun.objects.create(
            run_id=uuid4(),
            experiment=own,
            attempt=own.attempt,
            script=script,
            mlflow_experiment=experiments.as_stored(experiment),
            name=name or names.made_up(),
            is_named=bool(name),
            started_at=started_at,
        )
    if not record.run_id:
        record.run_id, record.mlflow_experiment, record.user_id = first.pk, first.mlflow_experiment, user_id
        record.name = first.name
    record.status, record.ended_at, record.is_loop = "", None, False
    record.save()
    return Run(first.pk.hex, own, first)


def hand_over(caller: Caller, script: str = "") -> bool:
    """Says whether this is the replica's first time, or its script's, as in `python train.py && python test.py`.

    A replica that starts again is another Job, so it gets the run anew.
    """
    own = caller.own_run
    assert own
    if not (job := own.jobs.all().named(caller.replica).filter(attempt=own.attempt).last()):
        return False
    handover, is_first = Handover.objects.get_or_create(job=job, defaults={"scripts": [script] if script else None})
    if script and handover.scripts and script not in handover.scripts:
        Handover.objects.filter(job=job).update(scripts=[*handover.scripts, script])
        return True
    return is_first


def move_out(job: Experiment, run_id: UUID) -> None:
    """Makes a first run a child of its job, with what it has logged. Call it in a transaction, then `move_files`."""
    recording.locked(job.pk).first()
    job = Experiment.objects.get(pk=job.pk)
    if not (first := FirstRun.objects.filter(pk=run_id, child=None).first()):
        return
    record = Record.objects.get(pk=job.pk)
    child = external.begin(job.user, job.project.name, parent=job)
    child.uuid, child.top_level, first.child = first.pk, not job.parent_id, child
    child.save(update_fields=["uuid", "top_level"])
    first.save(update_fields=["child"])
    Record.objects.create(
        experiment=child, mlflow_experiment=first.mlflow_experiment, user_id=record.user_id, receipts=record.receipts
    )
    _copy_texts(first, job, record, child)
    is_ranked = job.relation == Relation.TRIAL  # its sweep goes on reading the first run's results there
    _move_metrics(first, job, child, keep=is_ranked)
    if not is_ranked:
        _take_back_params(first, job, record)
    _take_back_the_rest(first, job)
    _move_models(first, job, child)
    nested_in_it = job.children.filter(mlflow_tags__key=PARENT_TAG, mlflow_tags__value=first.pk.hex)
    nested_in_it.update(parent=child)
    if first.status in ENDINGS:
        external.finish(child, ENDINGS[first.status])
    external.set_times(child, started_at=first.started_at, finished_at=first.ended_at if child.is_final else None)
    _pass_on(job, first)
    first.contributions.exclude(kind=Part.FILE).delete()


def move_files(job: Experiment) -> None:
    """Moves the artifacts of the first runs that have become children. What a break leaves, the next call moves."""
    waiting = Contribution.objects.filter(kind=Part.FILE, first_run__experiment=job, first_run__child__isnull=False)
    for file in waiting.select_related("first_run__child__outputs").order_by("pk"):
        assert file.first_run.child
        source = store_of(job.outputs)
        with contextlib.suppress(FileNotFoundError):
            store.copy(source, file.key, store_of(file.first_run.child.outputs))
            if not file.previous:  # or else the job had it before, and may still need it
                source.remove(file.key)
        Contribution.objects.filter(pk=file.pk).delete()


def _is_loop(job: Experiment, first: FirstRun, name: str) -> bool:
    """Says whether a script's further run is another of a loop, and not the same run of another rank in its replica."""
    return first.status in ENDINGS or (name not in ("", first.name) and job.relation != Relation.TRIAL)


def _copy_texts(first: FirstRun, job: Experiment, record: Record, child: Experiment) -> None:
    texts = writing.params_of(job, record)
    params = {key: texts[key] for key in contributions.of(first, Part.PARAM) if key in texts}
    tags = job.mlflow_tags.filter(key__in=list(contributions.of(first, Part.TAG))).order_by("pk")
    used = contributions.of(first, Part.DATASET)
    datasets = [one for one in job.mlflow_datasets.order_by("pk") if json.dumps([one.name, one.digest]) in used]
    job.mlflow_datasets.filter(
        pk__in=[one.pk for one in datasets if not used[json.dumps([one.name, one.digest])]]
    ).delete()
    copies = [
        DatasetInput(name=one.name, digest=one.digest, context=one.context, details=one.details, tags=one.tags)
        for one in datasets
    ]
    batch = Batch(params=params, tags={tag.key: tag.value for tag in tags} | {NAME_TAG: first.name}, datasets=copies)
    writing.store(Run(first.pk.hex, child, first), external.JOB, batch)


def _move_metrics(first: FirstRun, job: Experiment, child: Experiment, *, keep: bool) -> None:
    """Logs the run's points again to the child. Those that the job had before under the same names stay."""
    before = contributions.of(first, Part.METRIC)
    all_names = list(before)
    for start in range(0, len(all_names), NAMES_AT_ONCE):
        some = all_names[start : start + NAMES_AT_ONCE]
        series = Series.objects.filter(experiment=job, name__in=some, logged_by=None)
        staying, moving = defaultdict[tuple[int, str], LoggedData](LoggedData), defaultdict[str, LoggedData](LoggedData)
        for history in reading.histories(series.order_by("attempt", "pk")):
            one, found = history.series, list(history.points)
            cut = before[one.name].get(one.job, 0) if one.attempt == first.attempt else len(found)
            if found[:cut]:
                staying[one.attempt, one.job].metrics[one.name] += found[:cut]
            if found[cut:]:
                moving[one.job].metrics[one.name] += found[cut:]
        for replica, data in moving.items():
            recording.record(child, Attempt(child.pk, child.attempt), replica, data)
        if not keep:
            series.delete()
            Summary.objects.filter(experiment=job, name__in=some).delete()
            job.metrics = {name: value for name, value in job.metrics.items() if name not in some}
            save_fields(job, "metrics")
            for (attempt, replica), data in staying.items():
                recording.record(job, Attempt(job.pk, attempt), replica, data)


def _take_back_params(first: FirstRun, job: Experiment, record: Record) -> None:
    if not (before := contributions.of(first, Part.PARAM)):
        return
    given, params = job.spec.params, job.params
    for key in before:
        keys = nested.keys_of(given, key) or nested.keys_of(given, key.replace("/", "."))
        params = nested.without(params, key)
        params = nested.with_value(params, keys, nested.value_at(given, keys)) if keys else params
    restored = {key: text for key, text in before.items() if text is not None and not nested.keys_of(given, key)}
    data = LoggedData()
    data.add_params(
        {key: value for key, value in params.items() if key not in given or given[key] != value}, reset=True
    )
    data.add_params({key: writing.typed(text) for key, text in restored.items()})
    recording.record(job, Attempt(job.pk, job.attempt), external.JOB, data)
    record.params = {key: text for key, text in record.params.items() if key not in before}
    save_fields(record, "params")
    writing.keep_texts(job, record, restored)


def _take_back_the_rest(first: FirstRun, job: Experiment) -> None:
    before = contributions.of(first, Part.TAG)
    its_own = job.mlflow_tags.filter(key__in=list(before))
    shown = set(writing.as_our_tags(dict(its_own.values_list("key", "value"))))
    its_own.delete()
    restored = {key: value for key, value in before.items() if value is not None}
    Tag.objects.bulk_create(Tag(experiment=job, key=key, value=value) for key, value in restored.items())
    tags = [tag for tag in job.tags if tag not in shown] + writing.as_our_tags(restored)
    Experiment.objects.filter(pk=job.pk).update(tags=list(dict.fromkeys(tags)), **contributions.of(first, Part.COLUMN))


def _move_models(first: FirstRun, job: Experiment, child: Experiment) -> None:
    made = LoggedModel.objects.filter(run=job, source_run_id=first.pk.hex)
    others = LoggedModel.objects.filter(run=job).exclude(source_run_id=first.pk.hex)
    ModelLink.objects.filter(run=job).exclude(is_output=True, model_id__in=others.values("pk")).update(run=child)
    points = LoggedMetric.objects.filter(run=job, key__in=first.contributions.filter(kind=Part.METRIC).values("key"))
    points.exclude(owner__in=others, timestamp__lt=milliseconds(first.started_at)).update(run=child)
    made.update(run=child)
    ModelVersion.objects.filter(run=job, source_run_id=first.pk.hex).update(run=child)


def _pass_on(job: Experiment, moved: FirstRun) -> None:
    """Lets MLflow know the job by the first run that it still holds. If there is none, the job is no run itself."""
    record = Record.objects.filter(pk=job.pk)
    if left := FirstRun.objects.filter(experiment=job, child=None).order_by("created_at").first():
        status = "" if left.status == "RUNNING" else left.status
        record.update(status=status, ended_at=left.ended_at)
        record.filter(run_id=moved.pk).update(run_id=left.pk, name=left.name, mlflow_experiment=left.mlflow_experiment)
    else:
        record.update(run_id=None, name=None, mlflow_experiment=None, status="", ended_at=None, is_loop=True)
