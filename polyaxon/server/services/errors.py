"""The errors that the proxy answers with when it does not pass a request on."""

import json
from dataclasses import dataclass
from http import HTTPStatus

from django.template.loader import render_to_string
from django.utils.text import capfirst

from polyaxon.lifecycle.statuses import FINAL_STATUSES, Status
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.services.request import ProxyRequest

RETRY_AFTER = 2
PRIVATE = [("cache-control", "no-store"), ("referrer-policy", "no-referrer")]
POLICY = ("content-security-policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")


@dataclass(eq=False)
class ProxyError(Exception):
    status: HTTPStatus
    title: str
    text: str
    command: str = ""
    """The command that the user should run next."""


async def show(error: ProxyError, request: ProxyRequest) -> None:
    """Sends the error: as a page to a browser, and as the API's JSON to a script."""
    retry_after = RETRY_AFTER if error.status is HTTPStatus.SERVICE_UNAVAILABLE else None
    body: str
    if request.is_page_load:
        kind, body = "text/html", render_to_string("services/error.html", {"error": error, "refresh": retry_after})
    else:
        detail = f"{error.text} `{error.command}`" if error.command else error.text
        kind, body = "application/json", json.dumps({"detail": detail})
    headers = [("content-type", f"{kind}; charset=utf-8"), POLICY, *PRIVATE]
    if retry_after:
        headers.append(("retry-after", str(retry_after)))
    if error.status is HTTPStatus.UNAUTHORIZED:
        headers.append(("www-authenticate", "Bearer"))
    await request.respond(error.status, headers, body.encode())


def not_signed_in(service: int) -> ProxyError:
    text = "You are not signed in here. A link works once, and for five minutes. This prints a fresh one:"
    return ProxyError(HTTPStatus.UNAUTHORIZED, "Not signed in", text, f"polyaxon link {service}")


def cross_origin() -> ProxyError:
    return ProxyError(HTTPStatus.FORBIDDEN, "Refused", "Another host's page made this request.")


def not_answering(service: int, why: str = "It does not answer yet.") -> ProxyError:
    text = f"{why} If that lasts, its log may say why:"
    return ProxyError(HTTPStatus.SERVICE_UNAVAILABLE, "Starting", text, f"polyaxon logs {service}")


def not_running(service: Experiment) -> ProxyError:
    name = f"{capfirst(service.traits.noun)} {service.pk}"
    state = f"{name} is {service.status}: {service.message.rstrip('.')}."
    if service.status == Status.SUSPENDED:
        return ProxyError(
            HTTPStatus.CONFLICT, "Suspended", f"{state} This starts it:", f"polyaxon unsuspend {service.pk}"
        )
    if service.is_final:
        advice, command = next_step(service)
        return ProxyError(
            HTTPStatus.GONE, "Ended", f"{name} has ended: {service.message.rstrip('.')}. {advice}", command
        )
    return ProxyError(
        HTTPStatus.SERVICE_UNAVAILABLE, "Stopping" if service.status == Status.STOPPING else "Starting", state
    )


def next_step(ended: Experiment) -> tuple[str, str]:
    """Returns advice on how to go on from an ended service, and the command that it introduces."""
    sharers = Experiment.objects.filter(outputs=ended.outputs_id)
    if successor := sharers.exclude(status__in=FINAL_STATUSES).order_by("pk").last():
        return f"It was resumed as {successor.pk}. This prints a link into that:", f"polyaxon link {successor.pk}"
    return "This starts a new one that goes on from it:", f"polyaxon resume {ended.pk}"
