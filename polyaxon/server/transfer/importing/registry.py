"""Stores the source's logged models, and its registered models with their versions and aliases."""

import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from django.db import transaction
from django.db.models.functions import Greatest
from django.http import Http404
from django.utils import timezone

from polyaxon.agent.files import archive
from polyaxon.agent.files.folder import BadPath, Entry
from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.registry import files, logged, tags, validation, versions
from polyaxon.server.registry.models import LoggedModel, ModelVersion, RegisteredModel
from polyaxon.server.transfer.importing import records
from polyaxon.server.transfer.importing.changes import Answer, Changes, Import, Outcome
from polyaxon.server.transfer.importing.records import moment
from polyaxon.server.transfer.models import ImportedRun, Receipt

GONE: Answer = {"outcome": Outcome.GONE}


def store_logged_model(work: Import, given: records.LoggedModel) -> Answer:
    row, receipt = _logged_model(work, given.id), work.receipt(Receipt.Kind.LOGGED_MODEL, given.id)
    if not row and LoggedModel.objects.filter(pk=given.id).exists():
        if receipt.pk:
            return GONE
        raise Conflict("This server has a logged model with that id already, which you have not imported.")
    run = work.runs.filter(uuid=given.run_id).first() if given.run_id else None
    has_lost_its_run = given.run_id and not run and work.receipt(Receipt.Kind.RUN, given.run_id).pk
    if not row and (has_lost_its_run or (receipt.pk and not work.brings_back)):
        return GONE
    fields = given.model_dump(include={"status", "deleted", "updated_at", "params", "tags"})
    changes, is_new = Changes(receipt.seen if row else {}, **fields), not row
    if not row:
        experiment = work.experiment(given.experiment).pk
        project = run.project if run else work.project
        if project != work.project and run:  # its run has been moved
            experiment = run.mlflow.mlflow_experiment_id or project.pk
        row = logged.create(
            *(work.user, project, str(experiment), given.name),
            run=run,
            model_id=given.id,
            created_at=moment(given.created_at),
            source_run_id=given.run_id or "",
            model_type=given.model_type,
        )
    if run and not row.run_id and run.project_id == row.project_id:  # an earlier import could not read its run
        LoggedModel.objects.filter(pk=row.pk).update(run=run)
    if changes and not row.deleted:
        tags.store(row.params, changes.of("params"), "param", logged.MAX_PARAMS)
        tags.store(row.tags, changes.of("tags"))
        if given.deleted:
            logged.delete(row)
        LoggedModel.objects.filter(pk=row.pk).update(**changes.among("status"), updated_at=moment(given.updated_at))
    _keep(receipt, changes)
    return {
        "outcome": changes.outcome(is_new),
        "takes_files": not (row.deleted or given.deleted or (run and run.outputs.expired_at)),
        "files": {} if is_new else dict(row.files.values_list("path", "blob__size")),
        "points": 0 if is_new else row.metrics.count(),
    }


def store_model_points(work: Import, given: records.ModelPoints) -> Answer:
    if not _logged_model(work, given.id):
        raise Conflict("The logged model has been deleted or moved meanwhile.")
    for pk, key in work.runs.filter(uuid__in={point[0] for point in given.points}).values_list("pk", "uuid"):
        logged.add_points(pk, [logged.Point(given.id, *point[1:]) for point in given.points if point[0] == key.hex])
    return {}


def store_model(work: Import, given: records.RegisteredModel) -> Answer:
    """Stores a registered model. It comes before and after its versions, since an alias needs its version."""
    receipt = work.receipt(Receipt.Kind.MODEL, given.key)
    row = work.project.registered_models.filter(pk=receipt.target or 0).first()
    if not row and receipt.pk and not work.brings_back:
        return GONE
    if is_new := not row:
        try:
            row = versions.create_model(work.user, work.project, given.name, created_at=moment(given.created_at))
        except versions.NameTaken as error:
            raise Conflict(f"{error} It is not from this source: rename it, or import into another project.") from None
        receipt.target, receipt.seen = row.pk, Changes({}, name=given.name, description="").seen
    assert row
    imported = _imported_versions(work, row)
    aliases = {alias: number for alias, number in given.aliases.items() if number in imported}
    changes = Changes(receipt.seen, aliases=aliases, **given.model_dump(include={"name", "description", "tags"}))
    updated_at = row.updated_at
    if "name" in changes and row.name != given.name:
        versions.rename(work.user, row, given.name)
    versions.update(work.user, row, **changes.among("description"), new_tags=changes.of("tags"))
    for alias, number in changes.of("aliases").items():
        if number:
            versions.set_alias(work.user, row.versions.get(number=number), alias)
        elif alias not in given.aliases:
            versions.delete_alias(work.user, row, alias)
    RegisteredModel.objects.filter(pk=row.pk).update(
        updated_at=max(updated_at, moment(given.updated_at) or updated_at),
        last_number=Greatest("last_number", given.last_number),  # a script may still name a version that is deleted
    )
    _keep(receipt, changes)
    return {"outcome": changes.outcome(is_new), "id": row.pk}


def store_version(work: Import, given: records.Version) -> Answer:
    """Stores a version. Until it has files here, it names their place in the source."""
    if not (model := work.project.registered_models.filter(pk=given.model).first()):
        raise Conflict("Its model has been deleted meanwhile.")
    receipt = work.receipt(Receipt.Kind.VERSION, f"{model.pk}/{given.number}")
    row = model.versions.filter(pk=receipt.target or 0).first()
    if not row and receipt.pk and not work.brings_back:
        return GONE
    fields = given.model_dump(include={"description", "tags", "updated_at"})
    stage = validation.stage_named(given.stage)
    changes, is_new = Changes(receipt.seen if row else {}, stage=stage.value, **fields), not row
    run = work.runs.filter(uuid=given.run_id).first() if given.run_id else None
    if not row:
        row = versions.add_version(
            *(work.user, model, []),
            run=run,
            description=given.description,
            version_tags=given.tags,
            created_at=moment(given.created_at),
            updated_at=moment(given.updated_at),
            stage=stage,
            source_run_id=given.run_id or "",
            logged_model_id=given.logged_model_id or "",
            **given.model_dump(include={"number", "source", "location", "run_link"}),
        )
        receipt.target = row.pk
    elif changes:
        versions.update(work.user, row, **changes.among("description"), new_tags=changes.of("tags"))
        if "stage" in changes:
            versions.set_stage(work.user, row, stage)
        ModelVersion.objects.filter(pk=row.pk).update(updated_at=moment(given.updated_at))
    if run and not row.run_id:  # an earlier import could not read its run
        ModelVersion.objects.filter(pk=row.pk).update(run=run)
    _keep(receipt, changes)
    origin = given.shares_files and given.logged_model_id and _logged_model(work, given.logged_model_id)
    if origin and not origin.deleted:
        _fill(row, files.shared(origin))
    return {"outcome": changes.outcome(is_new), "id": row.pk, "takes_files": not row.files.exists()}


def receive_logged_files(work: Import, model_id: str, body: IO[bytes]) -> None:
    if not (row := _logged_model(work, model_id)):
        raise Http404(f"There is no imported logged model {model_id}.")
    ImportedRun.objects.filter(pk=row.run_id).update(received_at=timezone.now())  # they expire with its run's
    with _members(body) as members:
        for entry, content in members:
            files.put(row, entry.path, content, entry.size)


def receive_version_files(work: Import, pk: int, body: IO[bytes]) -> None:
    """Gives a version that has no files all of them at once."""
    receipts = Receipt.objects.filter(project=work.project, kind=Receipt.Kind.VERSION, target=pk)
    if not (row := ModelVersion.objects.filter(pk__in=receipts.values("target"), model__project=work.project).first()):
        raise Http404(f"There is no imported version with the id {pk}.")
    uploaded: dict[str, files.NewFile] = {}
    try:
        with _members(body) as members:
            for entry, content in members:
                files.check_count(len(uploaded) + 1)
                if entry.path not in uploaded:
                    uploaded[entry.path] = files.upload(entry.path, content, entry.size, entry.mode)
        _fill(row, list(uploaded.values()))
    finally:
        files.discard(uploaded.values())


@transaction.atomic
def _fill(version: ModelVersion, content: list[files.NewFile]) -> None:
    files.lock(version)
    if content and not version.files.exists():
        files.attach(version, content)
        ModelVersion.objects.filter(pk=version.pk).update(location="", size=sum(file.blob.size for file in content))


@contextmanager
def _members(body: IO[bytes]) -> Iterator[Iterator[tuple[Entry, IO[bytes]]]]:
    try:
        yield ((entry, content) for entry, content in archive.unpack(body) if content and entry.link is None)
    except (tarfile.TarError, BadPath) as error:
        raise Refused(f"This is not a tar archive of a model: {error}.") from None


def _logged_model(work: Import, model_id: str) -> LoggedModel | None:
    """Returns a logged model that has been imported, and that the user may change."""
    row = LoggedModel.objects.filter(pk=model_id).first()
    is_imported = row and Receipt.objects.filter(kind=Receipt.Kind.LOGGED_MODEL, key=model_id).exists()
    return row if row and is_imported and work.may_change(row.project_id) else None


def _imported_versions(work: Import, model: RegisteredModel) -> set[int]:
    """Returns the numbers of the versions that are the source's. One registered here may have such a number."""
    receipts = Receipt.objects.filter(project=work.project, kind=Receipt.Kind.VERSION)
    return set(model.versions.filter(pk__in=receipts.values("target")).values_list("number", flat=True))


def _keep(receipt: Receipt, changes: Changes) -> None:
    if changes or not receipt.pk or receipt.target:
        receipt.seen = changes.seen
        receipt.save()
