"""Stores what a run reports: whole or not at all, and once however often it is sent."""

import json
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from polyaxon.agent.spool import Spool
from polyaxon.backends.base import Attempt, Backend, KeepsLocalFiles
from polyaxon.lifecycle.statuses import Status
from polyaxon.server.core.celery import wake
from polyaxon.server.core.prepared import prepared, refresh_fields, with_key
from polyaxon.server.experiments import environments, external, param_index
from polyaxon.server.experiments.history import record_warning
from polyaxon.server.experiments.masking import mask_for
from polyaxon.server.experiments.models import Experiment, Relation
from polyaxon.server.metrics import aliases, matching, sources, wandb_runs
from polyaxon.server.metrics.logged_data import LoggedData, storable
from polyaxon.server.metrics.logged_params import RunParams
from polyaxon.server.metrics.writing import add_points, set_latest
from polyaxon.server.registry import registrations
from polyaxon.spec.messages import listing

MAX_METRICS = 20_000
MAX_LOGGED_TAGS = 1000
MAX_PARAM_BYTES = 10**6


def receive(attempt: Attempt, job: str, lines: bytes, stream: str = "", offset: int = 0) -> None:
    """Stores whole lines that begin at `offset` of a spool file. A bad line is skipped, with a warning."""
    matches = matching.matches_in(attempt, job, lines)
    with transaction.atomic():
        if not (experiment := locked(attempt.experiment).first()):
            return
        if stream:
            known, _ = experiment.streams.get_or_create(name=stream)
            lines, known.offset = lines[max(0, known.offset - offset) :], max(known.offset, offset + len(lines))
            known.save(update_fields=["offset"])
        if matches:
            lines = b"\n".join(matches.get(line, line) for line in lines.splitlines())
        batches, problems = _batches(lines)
        for problem in sorted(problems)[:10]:
            record_warning(attempt, f"{job}: something that it logged was not stored: {problem}")
        for (via, wandb_run), data in batches.items():
            if (data.metrics or data.latest) and not data.source & sources.NAMED:
                data.set_apart(_declared(experiment.pk, experiment.uuid), via)
            if data.has_text:
                data.mask(mask_for(attempt, data.copied_params))
            if wandb_run:
                _record_wandb_run(experiment, attempt, job, wandb_run, data)
            else:
                record(experiment, attempt, job, data)


@prepared
def locked(pk: int) -> QuerySet[Experiment]:
    """Locks the experiment, and loads only what a batch needs: the whole row costs as much as storing the points."""
    row = Experiment.objects.select_for_update(no_key=True).filter(pk=pk)
    return row.only("uuid", "kind", "backend", "parent", "relation", "metrics", "outputs", "tags")


def record(experiment: Experiment, attempt: Attempt, job: str, data: LoggedData) -> None:
    """Stores the logged data. Call it in the transaction in which `locked` gave the experiment."""
    warn = partial(record_warning, attempt)
    for warning in data.warnings[:10]:
        warn(f"{job}: {warning}")
    if data.outputs and experiment.relation == Relation.TRIAL:
        _count_output_as_score(experiment, data)
    changes: dict[str, object] = dict(data.fields)
    new = [name for name in {**data.metrics, **data.latest} if name not in experiment.metrics]
    if dropped := set(new[max(0, MAX_METRICS - len(experiment.metrics)) :]):
        warn(f"it has {MAX_METRICS:,} metrics, which is the limit; further names are not stored")
    if data.metrics.keys() - dropped or data.latest.keys() - dropped:
        _store_points(experiment, attempt.number, job, data, dropped)
        changes |= {"metrics": experiment.metrics, "tracked_at": timezone.now()}
        if experiment.relation == Relation.TRIAL and _stops_early(experiment.parent_id, experiment.uuid):
            transaction.on_commit(partial(wake, experiment.parent_id or 0))
    if data.params or data.resets_params:
        changes |= _param_changes(experiment, job, data, warn)
    if data.outputs:
        refresh_fields(experiment, "logged_outputs")
        if len(json.dumps(outputs := experiment.logged_outputs | data.outputs)) > MAX_PARAM_BYTES:
            warn(f"outputs that it logged were not stored: with them it would have over {MAX_PARAM_BYTES:,} bytes")
        else:
            changes["logged_outputs"] = outputs
    if data.tags:
        tags = list(dict.fromkeys([*experiment.tags, *data.tags]))
        changes["tags"] = tags[:MAX_LOGGED_TAGS]
        if len(tags) > MAX_LOGGED_TAGS:
            warn(f"it has {MAX_LOGGED_TAGS:,} tags, which is the limit; further ones are not stored")
    if changes:
        with_key(experiment.pk, model=Experiment).update(**changes)
    if data.environment:
        environments.store(attempt, job, data.environment)
    if data.models or data.ending:
        registrations.receive(experiment, attempt, data.models, has_ended=bool(data.ending))
    if data.seconds_run is not None and not experiment.traits.is_managed:
        external.record_heartbeat(experiment.pk, data.seconds_run)
    if data.ending and not experiment.traits.is_managed:
        external.finish(Experiment.objects.get(pk=experiment.pk), Status(data.ending[0]), data.ending[1])


class SpoolFollower:
    def __init__(self, backend: KeepsLocalFiles) -> None:
        self._backend = backend
        self._spools: dict[Path, Spool] = {}

    def read(self) -> None:
        """Stores what local jobs have added to their spools. It makes no query unless one has logged something."""
        self._spools = {
            folder: self._spools.get(folder) or _spool(attempt, job, folder)
            for (attempt, job), folder in self._backend.spools().items()
        }
        errors = []
        for spool in self._spools.values():
            try:
                spool.ship()
            except Exception as error:  # one job's trouble must not hold up the others
                errors.append(error)
        if errors:
            raise errors[0]


def drain(backend: Backend, attempt: Attempt, jobs: Collection[str] | None = None) -> None:
    """Stores the rest of an attempt's local spools. Each line is stored once, even if the monitor reads it too."""
    spools = backend.spools(attempt) if isinstance(backend, KeepsLocalFiles) else {}
    for (_, job), folder in spools.items():
        if jobs is None or job in jobs:
            _spool(attempt, job, folder).ship()


def _batches(lines: bytes) -> tuple[dict[tuple[str, str], LoggedData], set[str]]:
    """Returns what the lines hold, by their source and W&B's run, and the problems of those that are bad."""
    batches: dict[tuple[str, str], LoggedData] = {}
    plain, problems, now = LoggedData(sources.TRACKING), set(), time.time()
    for line in filter(None, lines.splitlines()):
        try:
            found = json.loads(line)
        except (ValueError, RecursionError):
            problems.add("a line is not JSON")
            continue
        try:
            data = plain
            if type(found) is dict and "via" in found:
                key = str(found["via"]), storable(str(found.get("run", "")))[:128]
                if key[0] not in sources.BY_NAME:
                    raise ValueError(f"a line's via is none of {', '.join(sources.BY_NAME)}")
                data = batches.get(key) or batches.setdefault(key, LoggedData(sources.BY_NAME[key[0]]))
            data.add_record(found, now)
        except ValueError as error:
            problems.add(str(error))
    return {**batches, ("", ""): plain}, problems


def _record_wandb_run(owner: Experiment, attempt: Attempt, job: str, key: str, data: LoggedData) -> None:
    pk = wandb_runs.experiment_for(owner, attempt.number, job, key, data.script)
    if pk == owner.pk:
        if "name" in data.fields and owner.name:  # its file's comes first
            del data.fields["name"]
        record(owner, attempt, job, data)
    elif pk and (run := locked(pk).first()):
        record(run, Attempt(pk, run.attempt), external.JOB, data)


def _store_points(experiment: Experiment, attempt: int, job: str, data: LoggedData, dropped: set[str]) -> None:
    metrics = {name: logged for name, logged in data.metrics.items() if name not in dropped}
    latest = {name: point for name, point in data.latest.items() if name not in dropped}
    if data.source & sources.NAMED:
        for series in add_points(experiment, job, attempt, metrics, data.source):
            aliases.split(experiment, series)
        return
    names = aliases.of(experiment.pk, job, data.source)
    counted = {names.get(name, name) for name in data.counted}
    # In two calls, since a metric may come under its own name and under an alias at once.
    own = {name: logged for name, logged in metrics.items() if name not in names}
    for part in filter(None, [own, {names[name]: metrics[name] for name in metrics.keys() & names.keys()}]):
        for series in add_points(experiment, job, attempt, part, data.source, counted):
            aliases.split(experiment, series)
    if latest:
        names = aliases.of(experiment.pk, job, data.source)
        set_latest(experiment, job, attempt, {names.get(name, name): latest[name] for name in latest}, data.source)
    aliases.join_growing(experiment, job, attempt, own)


def _count_output_as_score(trial: Experiment, data: LoggedData) -> None:
    """Makes a metric of the logged output by which the trial's sweep ranks. Polyaxon 2's sweeps read only outputs."""
    sweep = Experiment.objects.only("operation").filter(pk=trial.parent_id or 0).first()
    search = sweep.operation.search if sweep else None
    if search and (objective := search.objective) and type(value := data.outputs.get(objective.name)) in (int, float):
        with suppress(ValueError):  # an integer that is too large for a float
            data.add_point(objective.name, value, None, time.time())


@lru_cache(4096)
def _stops_early(sweep: int, trial: UUID) -> bool:
    """Says whether the sweep has to hear of each metric. The trial is in the cache's key as ids may be used again."""
    return Experiment.objects.filter(pk=sweep, operation__search__early_stopping__0__isnull=False).exists()


@lru_cache(4096)
def _declared(pk: int, uuid: UUID) -> list[str]:
    """Returns the names that only the workload's own source of metrics may fill, and no logger that it also has."""
    source = matching.source_of(pk)
    return source.names if source else []


def _param_changes(
    experiment: Experiment, job: str, data: LoggedData, warn: Callable[[str], None]
) -> dict[str, object]:
    """Returns the columns that logged params change. A new conflict goes into the history, and wakes the group."""
    refresh_fields(experiment, "operation", "params", "param_conflicts", "confirmed_params")
    given, known = experiment.spec.params, experiment.param_conflicts
    params, conflicts = (given, {}) if data.resets_params else (experiment.params, known)
    before = RunParams(params, conflicts, experiment.confirmed_params)
    after = before.after(data.replaced_params, given).after(data.params, given)
    if len(json.dumps(after.params)) > MAX_PARAM_BYTES:
        warn(f"params that it logged were not stored: with them it would have over {MAX_PARAM_BYTES:,} bytes")
        return {}
    if new := [
        f"{name}={conflict['logged']!s:.60} (given {conflict['given']!s:.60})"
        for name, conflict in after.param_conflicts.items()
        if name not in known
    ]:
        warn(f"{job}: it logged other values than it was given: {listing(new)}")
        if experiment.parent_id:
            transaction.on_commit(partial(wake, experiment.parent_id))
    param_index.update(experiment.pk, experiment.params, after.params)
    return vars(after)


def _spool(attempt: Attempt, job: str, folder: Path) -> Spool:
    return Spool(folder, partial(receive, attempt, job))
