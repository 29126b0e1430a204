"""Stores the source's experiments as MLflow's experiments of the project."""

from contextlib import suppress

from django.http import Http404

from polyaxon.server.core.errors import Conflict
from polyaxon.server.core.ids import id_in
from polyaxon.server.integrations.mlflow import experiments
from polyaxon.server.integrations.mlflow.callers import Caller
from polyaxon.server.integrations.mlflow.models import MlflowExperiment
from polyaxon.server.projects.access import default_project_name
from polyaxon.server.transfer.importing.changes import Answer, Changes, Import, digest
from polyaxon.server.transfer.importing.records import SourceExperiment, moment
from polyaxon.server.transfer.models import Receipt

MIN_KEPT_ID = 10**17
"""A folder's ids are random and this large. A database counts from 1, as our projects do, so its ids cannot be kept."""


def store(work: Import, given: SourceExperiment) -> Answer:
    receipt = work.receipt(Receipt.Kind.EXPERIMENT, digest((given.id, given.created_at or given.name), 16))
    changes = Changes(receipt.seen, **given.model_dump(exclude={"id"}))
    row = work.project.mlflow_experiments.filter(pk=receipt.target or 0).first()
    is_new, is_shared = not row, False
    if not row:
        row, is_made = _named(work, given)
        is_shared = not is_made
    if not (is_shared or row.is_projects_own):
        _update(work, row, changes)
    tags = changes.of("tags")
    row.tags.filter(key__in=[key for key, value in tags.items() if value is None]).delete()
    experiments.set_tags(row, {key: value for key, value in tags.items() if value is not None})
    if changes:
        receipt.target, receipt.seen = row.pk, changes.seen
        receipt.save()
    return {"outcome": changes.outcome(is_new), "id": str(row.pk), "hidden_by": _rival(work, row)}


def _rival(work: Import, row: MlflowExperiment) -> str | None:
    """Returns the project whose experiment the user's scripts get in place of this one, when they ask for its name."""
    if row.name != experiments.DEFAULT_NAME:
        with suppress(Http404):
            if (found := experiments.by_name(Caller(work.user), row.name)) != row:
                return found.project.name
    return None


def _named(work: Import, given: SourceExperiment) -> tuple[MlflowExperiment, bool]:
    """Returns the project's experiment of that name, and whether it had to be made."""
    if given.name == experiments.DEFAULT_NAME and work.project.name == default_project_name(work.user):
        return experiments.own_of(work.project), False  # which is what that name means to this user's scripts
    row, is_made = experiments.in_project(work.project, given.name)
    if is_made and (kept := id_in(given.id) or 0) >= MIN_KEPT_ID and not MlflowExperiment.objects.filter(pk=kept):
        MlflowExperiment.objects.filter(pk=row.pk).update(id=kept)
        row.pk = kept
    return row, is_made


def _update(work: Import, row: MlflowExperiment, changes: Changes) -> None:
    fields = changes.among("name", "deleted")
    fields |= {name: moment(time) for name, time in changes.among("created_at", "updated_at").items() if time}
    if "name" in fields:
        experiments.check_name(fields["name"])
        if work.project.mlflow_experiments.filter(name=fields["name"]).exclude(pk=row.pk).exists():
            raise Conflict(f"It has been renamed to {fields['name']!a}, and the project has another of that name.")
    if fields:
        MlflowExperiment.objects.filter(pk=row.pk).update(**fields)
