"""Gives a script's first run the job's own experiment, and moves that run to a child once the script begins another.

A script with one run is thus its job, and a loop of runs is so many children. Nobody knows beforehand which it is.
"""

import json
from collections.abc import Iterable
from datetime import datetime
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models import QuerySet

from polyaxon.backends.base import Attempt
from polyaxon.server.core.prepared import prepared, save_fields
from polyaxon.server.experiments import external
from polyaxon.server.experiments.models import Experiment, Relation
from polyaxon.server.experiments.nested_runs import SYSTEM_METRICS
from polyaxon.server.integrations.mlflow import (
    contributions,
    experiments,
    first_files,
    first_metrics,
    names,
    validation,
    writing,
)
from polyaxon.server.integrations.mlflow.callers import Caller, Run
from polyaxon.server.integrations.mlflow.contributions import Part
from polyaxon.server.integrations.mlflow.messages import milliseconds
from polyaxon.server.integrations.mlflow.models import (
    DatasetInput,
    FirstRun,
    Handover,
    MlflowExperiment,
    Record,
    Tag,
)
from polyaxon.server.integrations.mlflow.runs import ENDINGS, NAME_TAG, PARENT_TAG
from polyaxon.server.integrations.mlflow.writing import Batch
from polyaxon.server.metrics import recording
from polyaxon.server.metrics.logged_data import LoggedData
from polyaxon.server.metrics.models import Series
from polyaxon.server.projects.models import Role
from polyaxon.server.registry.models import LoggedMetric, LoggedModel, ModelLink, ModelVersion
from polyaxon.spec import nested

COUNTERS = {"epoch", "step", "global_step"}
"""Metrics that are no results. Lightning logs `epoch` when it tests, too."""


def claim(
    caller: Caller,
    script: str,
    name: str,
    experiment: MlflowExperiment,
    started_at: datetime,
    user_id: str | None,
    is_rank_0: bool | None,
) -> Run | None:
    """Returns the job's experiment as a run, if this is the script's first in its replica. Call it in a transaction.

    Rank 0 takes it from a quicker rank, since it is mostly the one that logs. A trial gets its metrics from any.
    """
    own = caller.own_run
    assert own
    recording.locked(own.pk).first()
    firsts = FirstRun.objects.filter(experiment=own, attempt=own.attempt).order_by("created_at")
    is_rank_0 = None if own.relation == Relation.TRIAL else is_rank_0
    is_new, first = hand_over(caller, script), firsts.filter(script=script).last()
    if is_rank_0 and first and not first.has_rank_0 and (first.child_id or not is_new):
        move_out(own, first.pk)
        first = None
    elif not is_new:
        first = (firsts.filter(script__in=[script, ""]) if script else firsts).last()  # MlflowClient names no script
        is_kept = first and (first.child_id or (first.has_rank_0 and is_rank_0 is False))
        if first and not is_kept and _is_loop(own, first, name):
            move_out(own, first.pk)
        return None
    elif first and first.child_id:
        return None
    record, _ = Record.objects.get_or_create(experiment=own)
    if first:  # other replicas have it too
        has_rank_0 = first.has_rank_0 or bool(is_rank_0)
        FirstRun.objects.filter(pk=first.pk).update(status="RUNNING", ended_at=None, has_rank_0=has_rank_0)
    else:
        first = FirstRun.objects.create(
            run_id=uuid4(),
            experiment=own,
            attempt=own.attempt,
            script=script,
            mlflow_experiment=experiments.as_stored(experiment),
            name=name or names.made_up(),
            is_named=bool(name),
            has_rank_0=bool(is_rank_0),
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
    """Makes a first run a child of its job, with what it has logged but its files. Call it in a transaction."""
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
    first_metrics.move(first, job, child, keep=is_ranked)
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
    first.contributions.exclude(kind__in=[Part.FILE, Part.METRIC]).delete()


def split_off(job: Experiment, run_ids: Iterable[UUID]) -> None:
    with transaction.atomic():
        for run_id in run_ids:
            move_out(job, run_id)
    first_files.move(job)


def keep_apart(caller: Caller, run: Run, batch: Batch) -> Run:
    """Makes children of a first run and of other scripts' that have these metrics, since it would overwrite them."""
    if not (run.first and run.is_guest) or run.row.relation == Relation.TRIAL:
        return run
    keys = {str(metric.get("key")) for metric in batch.metrics} - COUNTERS
    results = [key for key in keys if validation.KEY.fullmatch(key) and not key.startswith(SYSTEM_METRICS)]
    rivals = [
        rival
        for rival in _with_metrics(run.row.pk, run.first.attempt, run.first.pk, results)
        if rival.script != run.first.script  # or it is a quicker rank's
        and Series.objects.filter(experiment=rival.child_id or run.row.pk, job=caller.job_in(run.row), name__in=results)
    ]
    if not rivals:
        return run
    split_off(run.row, [run.first.pk, *(rival.pk for rival in rivals)])  # the latest first, which restores the others'
    return caller.locate(run.id, role=Role.MEMBER)


@prepared
def _with_metrics(job: int, attempt: int, other_than: UUID, names: list[str]) -> QuerySet[FirstRun]:
    found = FirstRun.objects.filter(contributions__kind=Part.METRIC, contributions__key__in=names)
    return found.filter(experiment=job, attempt=attempt).exclude(pk=other_than).distinct().order_by("-created_at")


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
