"""The routes that `polyaxon import` calls. They are no public interface, and so are not in the schema."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import IO, Any, cast

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.http import Http404
from drf_spectacular.utils import extend_schema
from pydantic import ValidationError
from rest_framework import serializers, status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from polyaxon.server.api import inputs
from polyaxon.server.api.authentication import user_of
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.submission.creation import lock_project
from polyaxon.server.projects.creation import store_project
from polyaxon.server.transfer.importing import experiments, histories, records, registry, runs
from polyaxon.server.transfer.importing.changes import Answer, Import

MAX_RECORDS = 200
CREDENTIALS = re.compile(r"(?<=://).*@|\?.*", re.DOTALL)
BATCHED: dict[str, tuple[type[records.Record], Any]] = {
    "runs": (records.Run, runs.Batch),
    "histories": (records.History, histories.Batch),
}
SINGLE: dict[str, tuple[type[records.Record], Callable[[Import, Any], Answer]]] = {
    "experiments": (records.SourceExperiment, experiments.store),
    "deliveries": (records.Delivery, runs.note_delivery),
    "logged-models": (records.LoggedModel, registry.store_logged_model),
    "model-points": (records.ModelPoints, registry.store_model_points),
    "models": (records.RegisteredModel, registry.store_model),
    "versions": (records.Version, registry.store_version),
}


class ImportQuery(inputs.Strict):
    source = serializers.CharField(max_length=4096, default="MLflow")  # type: ignore[assignment]
    bring_back = serializers.BooleanField(default=False)


class Records(APIView):
    @extend_schema(exclude=True)
    def post(self, request: Request, name: str, kind: str) -> Response:
        """Stores records of one kind in a transaction, and answers each. One that is refused holds up no other."""
        work = _begin(request, name)
        shape = (BATCHED.get(kind) or SINGLE[kind])[0]
        given = [_parsed(shape, record) for record in _records(request)]
        with transaction.atomic():
            lock_project(work.project)  # so that two imports take turns
            work.audit()
            if kind in BATCHED:
                batch = BATCHED[kind][1](work, [cast(Any, one).id for one in given if not isinstance(one, str)])
                answers = [_answer(batch.store, one) for one in given]
                batch.finish()
            else:
                answers = [_answer(partial(SINGLE[kind][1], work), one) for one in given]
        return Response({"results": answers, "outputs_retention": settings.OUTPUTS_RETENTION or None})


class Files(APIView):
    @extend_schema(exclude=True)
    def post(self, request: Request, name: str, model: str) -> Response:
        """Stores a tar archive as the files of an imported logged model or version."""
        work, body = _begin(request, name), cast(IO[bytes], request._request)  # DRF's stream needs a length
        if model.isdigit():
            registry.receive_version_files(work, int(model), body)
        else:
            registry.receive_logged_files(work, model, body)
        return Response(status=status.HTTP_204_NO_CONTENT)


def _begin(request: Request, project: str) -> Import:
    query, user = inputs.validated(ImportQuery, request.query_params), user_of(request)
    return Import(user, store_project(user, project), CREDENTIALS.sub("", query["source"]), query["bring_back"])


def _records(request: Request) -> list[Any]:
    try:
        found = json.load(request._request)["records"] if request.content_type == "application/json" else None
    except (ValueError, KeyError, TypeError, RecursionError):
        found = None
    if not isinstance(found, list) or len(found) > MAX_RECORDS:
        raise Refused(f"Send a JSON object with a list of at most {MAX_RECORDS} `records`.")
    return found


def _parsed(shape: type[records.Record], record: Any) -> records.Record | str:
    """Returns the record, or what is wrong with it."""
    try:
        return shape.model_validate(record)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        return f"{'.'.join(map(str, first['loc']))[:200]!a}: {first['msg']}."


def _answer(store: Callable[[Any], Answer], record: records.Record | str) -> Answer:
    if isinstance(record, str):
        return {"error": record}
    try:
        with transaction.atomic():
            return store(record)
    except (Refused, PermissionDenied, Http404) as error:
        return {"error": str(error)}
    except IntegrityError:
        return {"error": "Another import has just stored it in another project."}
