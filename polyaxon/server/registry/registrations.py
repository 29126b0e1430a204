"""Turns the calls of `tracking.log_model` into versions.

A call copies its files to a new folder of the outputs, and then appends a record with their number and size. The two
travel apart, and the version is made once both have arrived. A file is stored whole or not at all, so the two figures
are enough to tell.
"""

import contextlib
import logging
from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404
from pydantic import BaseModel, Field, ValidationError

from polyaxon.backends.base import Attempt
from polyaxon.server.artifacts.outputs import OutOfSight, store_of, unexpired_store
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.history import record_warning
from polyaxon.server.experiments.models import Experiment, having, storage
from polyaxon.server.registry import files, registering, versions
from polyaxon.server.registry.models import Registration

logger = logging.getLogger(__name__)

EVERY = 2


class Request(BaseModel):
    key: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    name: str
    files: Annotated[int, Field(ge=1)]
    bytes: int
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
    """Stores the records of a spool. Call it in the transaction that stores the rest of them."""
    for record in records:
        try:
            request = Request.model_validate(record)
        except ValidationError as error:
            fault = error.errors()[0]
            record_warning(attempt, f"a model was not registered: its {fault['loc'][0]}: {fault['msg']}")
        else:
            Registration.objects.get_or_create(run_id=run.pk, key=request.key, defaults={"request": dict(request)})
    if not run.traits.is_managed:
        transaction.on_commit(partial(advance, run.pk, is_final=has_ended), robust=True)


def advance(pk: int, *, is_final: bool = False) -> None:
    """Makes the run's versions whose files have arrived, in the order of the calls. No more come once `is_final`."""
    for registration in Registration.objects.filter(run=pk, is_pending=True).select_related("run").order_by("pk"):
        request = Request.model_validate(registration.request)
        try:
            if not _complete(registration, request):
                if not is_final:
                    return
                _fail(registration, request, "Not all of its files reached the server.")
        except (Refused, PermissionDenied, Http404) as error:
            _fail(registration, request, f"{error} Its files are in the outputs, in {request.folder}.")
        except OSError as error:
            if isinstance(error, ConnectionError) or not is_final:
                raise
            _fail(registration, request, f"{error}. Its files are in the outputs, in {request.folder}.")


def advance_all() -> None:
    """Advances the runs with jobs, whose files may arrive on a volume or in a folder without the server's notice."""
    pending = Registration.objects.filter(is_pending=True).values("run")
    for run in Experiment.objects.filter(having("is_managed"), pk__in=pending).only("status"):
        try:
            advance(run.pk, is_final=run.is_final)
        except OSError as error:
            logger.warning("Could not register a model of %s; trying again later: %s", run, error)


def _complete(registration: Registration, request: Request) -> bool:
    run = registration.run
    registering.check(request.name, request.described)
    files.check_count(request.files)
    staged = unexpired_store(run).below(request.folder)
    entries = list(staged.entries())
    if (len(entries), sum(entry.size for entry in entries)) != (request.files, request.bytes):
        return False
    try:
        with files.copied(staged, {entry.path: entry.path for entry in entries}) as content, transaction.atomic():
            if Registration.objects.filter(pk=registration.pk, is_pending=True).update(is_pending=False):
                model = versions.model_named(run.user, run.project, request.name)
                versions.add_version(run.user, model, content, run=run, **request.described)
    except FileNotFoundError:  # another process was quicker, and has removed them
        return False
    with contextlib.suppress(OSError, OutOfSight):
        for outputs in (storage().working_outputs(run.outputs_id), store_of(run.outputs)):
            outputs.below(request.folder).clear()
    return True


@transaction.atomic
def _fail(registration: Registration, request: Request, why: str) -> None:
    message = f"The model {request.name[:300]!a} was not registered. {why}"
    if Registration.objects.filter(pk=registration.pk, is_pending=True).update(is_pending=False, error=message):
        record_warning(Attempt(registration.run_id, registration.run.attempt), message)
