"""Errors from outside the API's views: a page for a browser, and JSON for everyone else."""

import sys

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.urls import Resolver404

from polyaxon.server.core.errors import disk_full_message

HEADINGS = {400: "Bad request", 403: "Refused", 404: "Not found", 500: "Server error", 507: "The disk is full"}


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost) and _wants_a_page(request):
        return HttpResponse(render_to_string("web/wrong_host.html", {"detail": why_bad(exception)}), status=400)
    return _answer(request, 400, why_bad(exception))


def why_bad(exception: Exception) -> str:
    is_host = isinstance(exception, DisallowedHost)
    return "This host name is not in the server's POLYAXON_ALLOWED_HOSTS." if is_host else "The request is malformed."


def refused(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _answer(request, 403, str(exception) or "You may not do this.")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    detail = "The form is stale, or came from another site, so nothing was changed. Load it again."
    is_jargon = _wants_a_page(request) and reason.startswith("CSRF")  # one about the Origin helps to set up a proxy
    return _answer(request, 403, detail if is_jargon else f"{detail} ({reason})")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if not isinstance(exception, Resolver404) and str(exception):
        return _answer(request, 404, str(exception))
    if _wants_a_page(request):
        return _answer(request, 404, "There is no such page. Addresses end with a slash.")
    return _answer(request, 404, "No such route. Routes end with a slash; /api/v1/docs/ lists them.")


def server_error(request: HttpRequest) -> HttpResponse:
    if disk_full := disk_full_message(sys.exception()):
        return _answer(request, 507, disk_full)
    return _answer(request, 500, "Something went wrong; the server's log says what.")


def _answer(request: HttpRequest, status: int, detail: str) -> HttpResponse:
    if not _wants_a_page(request):
        return JsonResponse({"detail": detail}, status=status)
    variables = {"status": status, "heading": HEADINGS[status], "detail": detail}
    # With the request the top bar names the user, which takes the database: that may be what has failed.
    page = render_to_string("web/error.html", variables, request if status in (403, 404) else None)
    return HttpResponse(page, status=status)


def _wants_a_page(request: HttpRequest) -> bool:
    return "text/html" in request.headers.get("Accept", "") and not request.path_info.startswith("/api/")
