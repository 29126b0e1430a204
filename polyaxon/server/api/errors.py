"""Turns exceptions into `{"detail": "..."}` responses. An error in a file also lists its `problems`."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from django.db import InterfaceError, OperationalError
from django.utils.text import capfirst
from rest_framework import serializers, status
from rest_framework.exceptions import ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from polyaxon.server.accounts.passwords import TooManyFailures
from polyaxon.server.core.errors import Conflict, Refused, disk_full_message
from polyaxon.server.experiments.deleted_meanwhile import as_refusal
from polyaxon.spec.problems import InvalidSpec

logger = logging.getLogger(__name__)


class ProblemSerializer(serializers.Serializer[Any]):
    file = serializers.CharField(allow_null=True)
    line = serializers.IntegerField(allow_null=True)
    path = serializers.CharField(allow_null=True)
    message = serializers.CharField()


class ErrorSerializer(serializers.Serializer[Any]):
    detail = serializers.CharField()
    problems = ProblemSerializer(many=True, required=False)


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    error = as_refusal(error)
    if isinstance(error, InvalidSpec):
        return Response({"detail": str(error), "problems": list(map(asdict, error.problems))}, status=400)
    if isinstance(error, Refused):
        return Response({"detail": str(error)}, status=status.HTTP_409_CONFLICT if isinstance(error, Conflict) else 400)
    if isinstance(error, TooManyFailures):
        return Response({"detail": str(error)}, status=429, headers={"Retry-After": str(error.seconds)})
    if disk_full := disk_full_message(error):
        return Response({"detail": disk_full}, status=status.HTTP_507_INSUFFICIENT_STORAGE)
    if isinstance(error, OperationalError | InterfaceError):
        logger.warning("A request could not use the database: %s", error)
        return Response({"detail": "The database is away."}, status=status.HTTP_503_SERVICE_UNAVAILABLE)
    if isinstance(error, ConnectionError):  # the storage's
        return Response({"detail": f"{capfirst(str(error))}."}, status=status.HTTP_503_SERVICE_UNAVAILABLE)
    if isinstance(error, ValidationError):
        return Response({"detail": "\n".join(_lines(error.detail))}, status=400)
    return exception_handler(error, context)


def _lines(detail: Any, path: str = "") -> Iterator[str]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            yield from _lines(inner, path if key == "non_field_errors" else f"{path}.{key}".lstrip("."))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _lines(inner, path)
    else:
        yield f"{path}: {detail}" if path else str(detail)
