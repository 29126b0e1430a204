"""Stores the source's runs as external runs, under their own ids and dates."""

import json
import re
from typing import Any
from uuid import UUID

from django.utils import timezone

from polyaxon.lifecycle.statuses import Condition, DesiredState, Status
from polyaxon.query.params import as_text
from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.experiments import external, param_index
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import EXTERNAL, Experiment, OutputsFolder, Relation
from polyaxon.server.experiments.submission.creation import create
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.server.integrations.mlflow import experiments
from polyaxon.server.integrations.mlflow.models import DatasetInput, FirstRun, Record, Tag
from polyaxon.server.integrations.mlflow.runs import DESCRIPTION_TAG, ENDINGS, NAME_TAG, PARENT_TAG
from polyaxon.server.integrations.mlflow.writing import as_our_tags, one_line, typed
from polyaxon.server.metrics.recording import MAX_LOGGED_TAGS, MAX_PARAM_BYTES
from polyaxon.server.registry.models import ModelLink
from polyaxon.server.transfer.importing.changes import Answer, Changes, Import, Outcome
from polyaxon.server.transfer.importing.records import Delivery, Run, moment
from polyaxon.server.transfer.models import ImportedRun, Receipt
from polyaxon.spec.operation import External

COMMIT_TAG, CONTEXT_TAG = "mlflow.source.git.commit", "mlflow.data.context"
RUN_ID, COMMIT = re.compile("[0-9a-f]{32}"), re.compile("[0-9a-f]{40,64}")
FIELDS = ("uuid", "project", "outputs", "desired_state", "removal_due_at")


class Batch:
    """The runs of one request. What is known of them is read at once, and `finish` writes their rows at once."""

    def __init__(self, work: Import, ids: list[str]) -> None:
        self._work, keys = work, [UUID(one) for one in ids]
        rows = Experiment.objects.select_for_update(no_key=True, of=["self"]).filter(uuid__in=keys).order_by("pk")
        self._rows = {row.uuid.hex: row for row in rows.select_related("outputs").only(*FIELDS)}
        self._imports = ImportedRun.objects.filter(experiment__uuid__in=keys).in_bulk()
        receipts = Receipt.objects.filter(project=work.project, kind=Receipt.Kind.RUN, key__in=ids)
        self._received = set(receipts.values_list("key", flat=True))
        self._taken = {key.hex for key in FirstRun.objects.filter(pk__in=keys).values_list("pk", flat=True)}
        self._new: list[Any] = []
        self._touched: list[UUID] = []

    def store(self, given: Run) -> Answer:
        row = self._rows.get(given.id)
        imported = row and self._imports.get(row.pk)
        is_in_reach = row and imported and self._work.may_change(row.project_id)
        if given.id in self._received and not is_in_reach and (row or not self._work.brings_back):
            return {"outcome": Outcome.GONE}
        if given.id in self._taken or (row and not is_in_reach):
            raise Conflict("This server has a run with that id already, which you have not imported.")
        if row and row.desired_state == DesiredState.DELETE:
            return {"outcome": Outcome.GONE}
        if len(json.dumps(given.params)) > MAX_PARAM_BYTES:
            raise Refused(f"Its params have over {MAX_PARAM_BYTES:,} bytes.")
        changes = Changes(
            imported.seen if imported else {},
            state=(given.status, given.started_at, given.ended_at),
            **given.model_dump(include={"name", "deleted", "params", "tags", "datasets", "links"}),
        )
        if not (row and imported):
            self._taken.add(given.id)  # a second of that id in this request
            return {"outcome": Outcome.NEW, "id": self._create(given, changes), "points": {}}
        if changes:
            self._update(Experiment.objects.get(pk=row.pk), imported, given, changes)
        if row.outputs.expired_at and self._work.brings_back and not row.removal_due_at:
            OutputsFolder.objects.filter(pk=row.outputs_id).update(expired_at=None)
            ImportedRun.objects.filter(pk=row.pk).update(received_at=timezone.now())
            row.outputs.expired_at = None
        return {
            "outcome": changes.outcome(False),
            "id": row.pk,
            "points": imported.points,
            "expired": bool(row.outputs.expired_at),
            "elsewhere": row.project_id != self._work.project.pk,
        }

    def finish(self) -> None:
        for model in (Record, ImportedRun, Receipt, Tag, DatasetInput, ModelLink):
            rows: list[Any] = [row for row in self._new if type(row) is model]
            model.objects.bulk_create(rows, batch_size=500, ignore_conflicts=True)
        _nest(self._touched)

    def _create(self, given: Run, changes: Changes) -> int:
        work, tags = self._work, _stored_tags(given.tags)
        within = experiments.as_stored(work.experiment(given.experiment))
        draft = Draft(
            project=work.project,
            user=work.user,
            operation=External(),
            backend=EXTERNAL,
            name=one_line(given.name),
            description=tags.get(DESCRIPTION_TAG, ""),
            tags=list(dict.fromkeys(as_our_tags(tags)))[:MAX_LOGGED_TAGS],
            commit=commit if COMMIT.fullmatch(commit := tags.get(COMMIT_TAG, "")) else "",
            archived=given.deleted,
            automatic=True,  # history is no submission, and would take days at their rate limit
        )
        row = create(draft, self._condition(given), is_project_locked=True)
        row.params = {key: typed(text) for key, text in given.params.items()}
        Experiment.objects.filter(pk=row.pk).update(uuid=given.id, params=row.params, **_times(given))
        param_index.add([row])
        self._new += [
            Record(
                experiment_id=row.pk,
                mlflow_experiment=within,
                user_id=given.user,
                deleted=given.deleted,
                params=_texts(row, given.params),
                **_naming(given),
                **_ending(given),
            ),
            ImportedRun(experiment_id=row.pk, seen=changes.seen, awaited_parent=_parent(given)),
            Receipt(project=work.project, kind=Receipt.Kind.RUN, key=given.id),
            *(Tag(experiment_id=row.pk, key=key, value=value) for key, value in tags.items()),
        ]
        self._add_inputs(row, given)
        return row.pk

    def _update(self, row: Experiment, imported: ImportedRun, given: Run, changes: Changes) -> None:
        record, _ = Record.objects.get_or_create(experiment=row)
        fields: dict[str, Any] = {}
        if "state" in changes:
            if (condition := self._condition(given)).status != row.status:
                row.status, row.desired_state = Status.RUNNING, DesiredState.RUN  # MLflow reopens a run that has ended
                set_condition(row, condition, also=["desired_state"])
            fields |= _times(given)
            vars(record).update(_ending(given))
        if "name" in changes:
            fields["name"] = one_line(given.name)
            vars(record).update(_naming(given))
        if "deleted" in changes:
            fields["archived"] = record.deleted = given.deleted
        if params := {key: text for key, text in changes.of("params").items() if text is not None}:
            before, row.params = row.params, row.params | {key: typed(text) for key, text in params.items()}
            param_index.update(row.pk, before, row.params)
            fields["params"], record.params = row.params, _texts(row, record.params | params)
        if tags := _stored_tags(changes.of("tags")):
            fields |= self._replace_tags(row, tags)
            if PARENT_TAG in tags:
                imported.awaited_parent = _parent(given)
                fields |= {"parent": None, "relation": ""}
        if fields:
            Experiment.objects.filter(pk=row.pk).update(**fields)
        record.save()
        imported.seen, imported.received_at = changes.seen, timezone.now()
        imported.save()
        self._add_inputs(row, given)

    def _replace_tags(self, row: Experiment, tags: dict[str, Any]) -> dict[str, Any]:
        """Returns the columns that follow from the tags."""
        outdated, new = row.mlflow_tags.filter(key__in=tags), {k: v for k, v in tags.items() if v is not None}
        kept = set(row.tags).difference(as_our_tags(dict(outdated.values_list("key", "value"))))
        outdated.delete()
        self._new += [Tag(experiment_id=row.pk, key=key, value=value) for key, value in new.items()]
        ours = list(dict.fromkeys([*(tag for tag in row.tags if tag in kept), *as_our_tags(new)]))
        described = {"description": new.get(DESCRIPTION_TAG, "")} if DESCRIPTION_TAG in tags else {}
        return {"tags": ours[:MAX_LOGGED_TAGS], **described}

    def _add_inputs(self, row: Experiment, given: Run) -> None:
        self._touched.append(UUID(given.id))
        self._new += [ModelLink(run_id=row.pk, **link.model_dump()) for link in given.links]
        self._new += [
            DatasetInput(experiment_id=row.pk, context=used.tags.get(CONTEXT_TAG, "")[:500], **used.model_dump())
            for used in given.datasets
        ]

    def _condition(self, given: Run) -> Condition:
        if status := ENDINGS.get(given.status):
            return Condition(status, external.REASONS[status], f"imported from {self._work.source}")
        return Condition(Status.RUNNING, external.RUNNING.reason, f"imported from {self._work.source} before its end")


def note_delivery(work: Import, given: Delivery) -> Answer:
    """Starts the run's retention anew, so that the files which come now get all of it."""
    ImportedRun.objects.filter(experiment__in=work.runs.filter(uuid=given.id)).update(received_at=timezone.now())
    return {}


def _nest(ids: list[UUID]) -> None:
    """Puts these runs under their parents, and under them their children that came first. Both share a project."""
    waiting = ImportedRun.objects.exclude(awaited_parent=None)
    found = waiting.filter(experiment__uuid__in=ids).values_list("pk", "experiment__project", "awaited_parent")
    early = waiting.filter(awaited_parent__in=ids).values_list("pk", "experiment__project", "awaited_parent")
    children = sorted({*found, *early})
    candidates = Experiment.objects.filter(uuid__in={parent for *_, parent in children}, imported__isnull=False)
    parents = {(project, key): pk for pk, project, key in candidates.values_list("pk", "project", "uuid")}
    for pk, project, key in children:
        if key and (parent := parents.get((project, key))) and not _is_within(parent, pk):
            Experiment.objects.filter(pk=pk).update(parent=parent, relation=Relation.NESTED)
            waiting.filter(pk=pk).update(awaited_parent=None)


def _is_within(run: int | None, outer: int) -> bool:
    """Finds a circle, which MLflow's tags can make and which would never let a deletion end."""
    while run and run != outer:
        run = Experiment.objects.filter(pk=run).values_list("parent", flat=True).first()
    return bool(run)


def _stored_tags(tags: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in tags.items() if key != NAME_TAG}


def _parent(given: Run) -> UUID | None:
    return UUID(tag) if RUN_ID.fullmatch(tag := given.tags.get(PARENT_TAG, "")) else None


def _texts(row: Experiment, logged: dict[str, str]) -> dict[str, str]:
    """Returns the text of each param that its typed value may not spell. A database respells a float's exponent."""
    spelt = as_text(row.params)
    return {
        key: text
        for key, text in logged.items()
        if spelt.get(key) != text or (isinstance(row.params.get(key), float) and ("e" in text or text == "-0.0"))
    }


def _naming(given: Run) -> dict[str, Any]:
    return {"name": None if given.name and one_line(given.name) == given.name else given.name}


def _ending(given: Run) -> dict[str, Any]:
    """Returns what MLflow may say of a run that has not ended: that it is scheduled, or when it ended before."""
    ended_at = None if given.status in ENDINGS else moment(given.ended_at)
    return {"status": given.status if given.status == "SCHEDULED" else "", "ended_at": ended_at}


def _times(given: Run) -> dict[str, Any]:
    ended_at = given.ended_at if given.status in ENDINGS else None
    return {
        **dict.fromkeys(("created_at", "started_at"), moment(given.started_at)),
        "finished_at": moment(ended_at),
        "seconds_run": None if ended_at is None else max(0, ended_at - given.started_at) / 1000,
        "counting_since": None,
    }
