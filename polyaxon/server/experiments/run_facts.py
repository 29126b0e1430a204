"""Gives a run's placeholders their values."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from polyaxon.server.experiments.models import Experiment, Relation
from polyaxon.spec.placeholders import LATE, Placeholder, fill, used_in
from polyaxon.spec.workload import Workload


def filled_spec(experiment: Experiment) -> Workload:
    """Returns its Workload as its jobs get it."""
    spec = experiment.spec
    if not spec.context:
        return spec
    facts = {one: FACTS[one](experiment) for one in used_in(spec.model_dump_json(exclude={"template"}))}
    return spec.with_texts(lambda text: fill(text, facts))


def filled_params(row: Experiment) -> dict[str, Any]:
    """Returns the params of a run that is about to be stored, with the facts that it already has."""
    if not (row.spec.context and row.traits.has_jobs):
        return row.operation.params
    params: dict[str, Any] = fill(row.params, {one: fact(row) for one, fact in FACTS.items() if one not in LATE})
    return params


def filled_tags(row: Experiment) -> list[str]:
    """Returns the tags of a run that is about to be stored."""
    facts = {one: FACTS[one](row) for one in used_in(" ".join(row.tags)) if one not in LATE}
    return list(dict.fromkeys(fill(row.tags, facts)))


def params_as_run(run: Experiment) -> dict[str, Any]:
    """Returns the params of a stored run, with the facts that `filled_params` could not know yet."""
    used = used_in(json.dumps(run.params)) if run.traits.has_jobs else []
    params: dict[str, Any] = fill(run.params, {one: FACTS[one](run) for one in used if run.spec.context})
    return params


def _word(name: str) -> str:
    """Makes a name fit for any place in a command, since anyone in the project may rename a run."""
    return re.sub(r"[^\w.@+-]+", "-", name)


def _lineage(run: Experiment | None) -> Iterator[Experiment]:
    """Yields the run and those around it. A restart stands where its origin stood."""
    while run:
        yield run
        run = run.parent or run.origin


def _pipeline(run: Experiment) -> Experiment:
    return next((one.parent for one in _lineage(run) if one.relation == Relation.STEP and one.parent), run)


def _iteration(run: Experiment) -> str:
    trial = next((one for one in _lineage(run) if one.relation and one.pk), None)
    return str((trial and trial.proposed_as.values_list("number", flat=True).first()) or 0)


def _scheduled_at(run: Experiment) -> str:
    firing = next((one for one in _lineage(run) if one.relation == Relation.FIRING and one.pk), None)
    due_at = firing and firing.as_firing.values_list("due_at", flat=True).first()
    return due_at.isoformat(timespec="seconds") if due_at else "None"


FACTS: dict[Placeholder, Callable[[Experiment], str]] = {
    Placeholder.UUID: lambda run: run.uuid.hex,
    Placeholder.NAME: lambda run: _word(run.name or run.uuid.hex),
    Placeholder.PROJECT: lambda run: run.project.name,
    Placeholder.PROJECT_UUID: lambda run: f"{run.project.pk or 0:032x}",
    Placeholder.OWNER: lambda run: _word(run.project.owner.username),
    Placeholder.USER: lambda run: _word(run.user.username),
    Placeholder.ITERATION: _iteration,
    Placeholder.CREATED_AT: lambda run: run.created_at.isoformat(timespec="seconds") if run.created_at else "",
    Placeholder.SCHEDULED_AT: _scheduled_at,
    Placeholder.PIPELINE_UUID: lambda run: _pipeline(run).uuid.hex,
    Placeholder.PIPELINE_NAME: lambda run: _word(_pipeline(run).name or _pipeline(run).uuid.hex),
    Placeholder.PORT: lambda run: str(run.spec.service.port or "$(POLYAXON_SERVICE_PORT)"),
}
