"""Turns the calls of `tracking.log_model` into versions.

A call appends a record with the number and the size of its files, and copies those to a new folder. The two travel
apart, and the version is made once both have arrived. A file is stored whole or not at all, so the two figures are
enough to tell. The first calls of all ranks for a name make one version, their second calls the next, and so on.
"""

import contextlib
import logging
from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from functools import partial
from typing import Annotated, Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404
from django.utils import timezone
from pydantic import BaseModel, Field, ValidationError

from polyaxon.agent.files.store import Store
from polyaxon.backends.base import Attempt
from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.artifacts.outputs import unexpired_store
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.history import record_warning, set_condition
from polyaxon.server.experiments.models import Experiment, having, storage
from polyaxon.server.registry import files, rank_models, registering, versions
from polyaxon.server.registry.files import NewFile
from polyaxon.server.registry.models import ModelVersion, Registration
from polyaxon.server.registry.rank_models import Place

logger = logging.getLogger(__name__)

EVERY = 2
WAIT_FOR_PEERS = timedelta(seconds=15)
WAIT_FOR_RANK_0 = timedelta(minutes=5)
"""It is often still saving the model when the others call."""

Count = Annotated[int, Field(ge=0, lt=2**31)]


class Request(BaseModel):
    key: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    name: str
    files: Count
    bytes: int
    error: str = ""
    """Why the caller has no files, or could not deliver them."""
    rank: Count = 0
    ranks: Count = 1
    description: str = ""
    tags: dict[str, str] = {}
    aliases: list[str] = []

    @property
    def folder(self) -> str:
        return f"{registering.STAGING}/{self.key}"

    @property
    def described(self) -> dict[str, Any]:
        return {"description": self.description, "version_tags": self.tags, "aliases": self.aliases}


def receive(run: Experiment, attempt: Attempt, records: Iterable[dict[str, Any]], *, has_ended: bool) -> None:
    """Stores the records of a spool, with the run locked. A call's later record corrects its earlier one."""
    for record in records:
        try:
            request = Request.model_validate(record)
        except ValidationError as error:
            fault = error.errors()[0]
            record_warning(attempt, f"a model was not registered: its {fault['loc'][0]}: {fault['msg']}")
            continue
        if not run.registrations.filter(key=request.key).update(request=dict(request)):
            caller = {
                "attempt": attempt.number,
                "name": request.name[:300],
                **request.model_dump(include={"rank", "ranks"}),
            }
            turn = run.registrations.filter(**caller).count()
            run.registrations.create(key=request.key, request=dict(request), turn=turn, **caller)
    if not run.traits.is_managed:
        transaction.on_commit(partial(_conclude, attempt) if has_ended else partial(advance, run.pk), robust=True)


def advance(pk: int, *, is_final: bool = False) -> None:
    """Makes the versions whose files have arrived, a model's in the order of its calls. None come once `is_final`."""
    turns, waiting = defaultdict[object, list[Registration]](list), set()
    for call in Registration.objects.filter(run=pk, is_pending=True).select_related("run").order_by("pk"):
        turns[call.attempt, call.name, call.ranks, call.turn].append(call)
    for calls in turns.values():
        calls.sort(key=lambda call: call.rank)
        if calls[0].name not in waiting and not _settle(calls, is_final):
            waiting.add(calls[0].name)
    if is_final and turns:  # another process may have taken a turn's earlier calls, and left the rest
        advance(pk, is_final=True)


def advance_all() -> None:
    """Advances the runs with jobs, whose files may arrive in a folder without the server's notice."""
    pending = Registration.objects.filter(is_pending=True).values("run")
    for run in Experiment.objects.filter(having("is_managed"), pk__in=pending).only("status"):
        try:
            advance(run.pk, is_final=run.is_final)
        except OSError as error:
            logger.warning("Could not register a model of %s; trying again later: %s", run, error)


def loss(attempt: Attempt) -> str:
    """Says why a model's last call in an attempt has made no version, if that is so. Its lowest rank's counts."""
    calls = Registration.objects.filter(run=attempt.experiment, attempt=attempt.number).order_by("-rank", "pk")
    return next(filter(None, dict(calls.values_list("name", "error")).values()), "")


def are_sent(run: Experiment) -> bool:
    """Says whether its jobs send their models themselves. On a pod's volume the server may be unable to read them."""
    return bool(run.outputs.volume) and run.traits.is_managed and not run.capabilities.same_machine


def inbox(run: Experiment) -> Store:
    """Returns where the files of the run's calls arrive."""
    return storage().models.below(f"incoming/{run.uuid.hex}") if are_sent(run) else unexpired_store(run)


def _conclude(attempt: Attempt) -> None:
    """Makes the last versions of a run outside the platform, and takes its success back if a model is lost."""
    advance(attempt.experiment, is_final=True)
    if why := loss(attempt):
        with transaction.atomic():
            if run := Experiment.objects.select_for_update().filter(pk=attempt.experiment, status="succeeded").first():
                run.status = Status.RUNNING  # or its end could not be changed
                set_condition(run, Condition(Status.FAILED, Reason.OUTPUTS_LOST, why))


def _settle(calls: list[Registration], is_final: bool) -> bool:
    """Makes a version of one turn's calls, or says why not. Returns False if they have to wait."""
    first = calls[0]
    waited = timezone.now() - max(call.received_at for call in calls)
    is_early = waited < (WAIT_FOR_RANK_0 if first.rank else WAIT_FOR_PEERS)
    if is_early and not is_final and _turn_of(first).count() < first.ranks:
        return False
    requests = [Request.model_validate(call.request) for call in calls]
    whole = [request for request in requests if request.files]  # a rank may well have saved nothing
    if not whole and _turn_of(first).exclude(version=None).exists():
        _rows(calls).update(is_pending=False)
        return True
    if failed := next((request for request in whole or requests if request.error or not request.files), None):
        _fail(calls, failed.error[:1000] or "It has no files.")
        return True
    kept = "" if are_sent(first.run) else f" Its files are in the outputs, in {whole[0].folder}."
    try:
        if not _complete(calls, whole):
            if not is_final:
                return False
            _fail(calls, "Not all of its files reached the server.")
    except (Refused, PermissionDenied, Http404) as error:
        _fail(calls, f"{error}{kept}")
    except OSError as error:
        if isinstance(error, ConnectionError) or not is_final:
            raise
        _fail(calls, f"{error}.{kept}")
    return True


def _complete(calls: list[Registration], requests: list[Request]) -> bool:
    first, run, listed = calls[0], calls[0].run, list[dict[str, Place]]()
    registering.check(requests[0].name, requests[0].described)
    staged = inbox(run)
    for request in requests:
        files.check_count(request.files)
        entries = list(staged.below(request.folder).entries())
        if (len(entries), sum(entry.size for entry in entries)) != (request.files, request.bytes):
            return False
        listed.append({entry.path: Place(staged, f"{request.folder}/{entry.path}") for entry in entries})
    merged = {path: place for own in reversed(listed) for path, place in own.items()}  # the lowest rank's files win
    taken = merged | _taken_before(first)
    try:
        with contextlib.ExitStack() as uploads:

            def upload(places: dict[str, Place], paths: Iterable[str]) -> list[NewFile]:
                return uploads.enter_context(files.copied(staged, {path: places[path].path for path in paths}))

            content, others = upload(merged, merged), [upload(own, rank_models.differing(own, taken)) for own in listed]
            with transaction.atomic():
                if not _claim(calls):
                    return False
                _rows(calls).update(version=(version := _version(first, requests[0], content)))
                for request, own, other in zip(requests, listed, others, strict=True):
                    if other:
                        rank_models.keep(first, request.rank, request.tags, own, files.shared(version) + other)
    except FileNotFoundError:  # another process was quicker, and has removed them
        return False
    with contextlib.suppress(OSError):
        for request in requests:
            staged.below(request.folder).clear()
            storage().working_outputs(run.outputs_id).below(request.folder).clear()
    return True


def _taken_before(call: Registration) -> dict[str, Place]:
    """Returns the files of the version that lower ranks have made without this call, if they have."""
    made = _turn_of(call).filter(version__model__name=call.name).order_by("version")
    last = made.last() if made.filter(rank__lt=call.rank).exists() else None
    reader = files.Reader.of(last.version) if last and last.version else files.Reader({})
    return {path: Place(reader, path) for path in reader.files}


def _version(call: Registration, request: Request, content: list[NewFile]) -> ModelVersion:
    """Adds the version. If other ranks' calls were registered without this one, it adds what theirs lacks."""
    run, described = call.run, request.described
    model = versions.model_named(run.user, run.project, request.name)
    versions.lock(model)
    made = _turn_of(call).filter(version__model=model)
    if before := ModelVersion.objects.filter(pk__in=made.values("version")).order_by("number").last():
        theirs, is_lower = files.shared(before), not made.filter(rank__lt=call.rank).exists()
        content = list({file.path: file for file in (theirs + content if is_lower else content + theirs)}.values())
        if not is_lower and len(content) == len(theirs):
            return before
        if not is_lower:  # a later turn may have taken an alias since
            described |= {"aliases": list(before.aliases.values_list("name", flat=True))}
    return versions.add_version(run.user, model, content, run=run, **described)


@transaction.atomic
def _fail(calls: list[Registration], why: str) -> None:
    first = calls[0]
    message = f"The model {first.name!a} was not registered. {why}"
    if _claim(calls):
        _rows(calls).update(error=message)
        record_warning(Attempt(first.run_id, first.attempt), message)


def _claim(calls: list[Registration]) -> bool:
    """Takes all of the calls for this transaction, or none if another process has taken any."""
    pending = _rows(calls).select_for_update().filter(is_pending=True).order_by("pk").values("pk")
    return len(pending) == len(calls) and bool(_rows(calls).update(is_pending=False))


def _rows(calls: list[Registration]) -> QuerySet[Registration]:
    return Registration.objects.filter(pk__in=[call.pk for call in calls])


def _turn_of(call: Registration) -> QuerySet[Registration]:
    same = {name: getattr(call, name) for name in ("run_id", "attempt", "name", "ranks", "turn")}
    return Registration.objects.filter(**same)
