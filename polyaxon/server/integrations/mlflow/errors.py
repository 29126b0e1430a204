"""Turns exceptions into MLflow's `{"error_code", "message"}` responses."""

import errno
import logging

from django.core.exceptions import PermissionDenied, SuspiciousOperation
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions

from polyaxon.server.core.errors import Conflict, Refused, disk_full_message
from polyaxon.server.experiments.deleted_meanwhile import as_refusal

logger = logging.getLogger(__name__)


class AlreadyExists(Refused):
    pass


class InvalidState(Refused):
    pass


def error_response(error: Exception) -> JsonResponse:
    """Returns the response to an error. A 500 or 503 has Retry-After, or the client's seven retries take minutes."""
    error = as_refusal(error)
    match error:
        case Http404():
            return failure(404, "RESOURCE_DOES_NOT_EXIST", error)
        case AlreadyExists():
            return failure(400, "RESOURCE_ALREADY_EXISTS", error)
        case InvalidState():
            return failure(400, "INVALID_STATE", error)
        case Conflict():
            return failure(409, "INVALID_STATE", error)
        case Refused() | SuspiciousOperation():
            return failure(400, "INVALID_PARAMETER_VALUE", error)
        case exceptions.NotAuthenticated() | exceptions.AuthenticationFailed():
            hint = "MLFLOW_TRACKING_TOKEN must hold a token, which `polyaxon token` prints."
            return failure(401, "UNAUTHENTICATED", f"{error} {hint}", {"WWW-Authenticate": "Bearer"})
        case PermissionDenied() | exceptions.PermissionDenied():
            return failure(403, "PERMISSION_DENIED", error)
        case exceptions.APIException() if error.status_code < 500:
            return failure(error.status_code, "BAD_REQUEST", error)
        case _ if disk_full := disk_full_message(error):
            return failure(507, "RESOURCE_EXHAUSTED", disk_full)
        case OSError(errno=errno.ENAMETOOLONG):
            return failure(400, "INVALID_PARAMETER_VALUE", "A name in this path is too long.")
        case ConnectionError() | OperationalError() | InterfaceError():
            logger.warning("An MLflow request has to wait: %s", error)
            return failure(503, "TEMPORARILY_UNAVAILABLE", "The database or the storage is away.", {"Retry-After": "5"})
    logger.error("An MLflow request failed", exc_info=error)
    return failure(500, "INTERNAL_ERROR", "Something went wrong; the server's log says what.", {"Retry-After": "1"})


@csrf_exempt
def not_served(request: HttpRequest) -> JsonResponse:
    message = (
        f"{request.path} is not served: this server has MLflow's experiments, runs and models, but no traces, prompts,"
        " evaluation datasets or gateway."
    )
    return failure(404, "ENDPOINT_NOT_FOUND", message)


def failure(status: int, code: str, message: object, headers: dict[str, str] | None = None) -> JsonResponse:
    return JsonResponse({"error_code": code, "message": str(message)}, status=status, headers=headers)
