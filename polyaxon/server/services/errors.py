"""What the proxy says in an app's place."""

import json
from dataclasses import dataclass
from http import HTTPStatus

from django.template.loader import render_to_string
from django.utils.text import capfirst

from polyaxon.lifecycle.statuses import FINAL_STATUSES, Status
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.services.request import Exchange

RETRY_AFTER = 2
PRIVATE = [("cache-control", "no-store"), ("referrer-policy", "no-referrer")]
POLICY = ("content-security-policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")


@dataclass(eq=False)
class Notice(Exception):
    status: HTTPStatus
    title: str
    text: str
    command: str = ""
    """What to type next."""


async def show(notice: Notice, exchange: Exchange) -> None:
    """A page for a browser, and the API's form of an error for a script."""
    retry_after = RETRY_AFTER if notice.status is HTTPStatus.SERVICE_UNAVAILABLE else None
    body: str
    if exchange.is_page_load:
        kind, body = "text/html", render_to_string("apps/notice.html", {"notice": notice, "refresh": retry_after})
    else:
        detail = f"{notice.text} `{notice.command}`" if notice.command else notice.text
        kind, body = "application/json", json.dumps({"detail": detail})
    headers = [("content-type", f"{kind}; charset=utf-8"), POLICY, *PRIVATE]
    if retry_after:
        headers.append(("retry-after", str(retry_after)))
    if notice.status is HTTPStatus.UNAUTHORIZED:
        headers.append(("www-authenticate", "Bearer"))
    await exchange.answer(notice.status, headers, body.encode())


def not_signed_in(app: int) -> Notice:
    text = "You are not signed in here. A link works once, and for five minutes. This prints a fresh one:"
    return Notice(HTTPStatus.UNAUTHORIZED, "Not signed in", text, f"polyaxon link {app}")


def from_elsewhere() -> Notice:
    return Notice(HTTPStatus.FORBIDDEN, "Refused", "Another host's page made this request.")


def not_answering(app: int) -> Notice:
    text = "It does not answer yet. If that lasts, its log may say why:"
    return Notice(HTTPStatus.SERVICE_UNAVAILABLE, "Starting", text, f"polyaxon logs {app}")


def not_running(app: Experiment) -> Notice:
    name = f"{capfirst(app.traits.noun)} {app.pk}"
    state = f"{name} is {app.status}: {app.message.rstrip('.')}."
    if app.status == Status.SUSPENDED:
        return Notice(HTTPStatus.CONFLICT, "Suspended", f"{state} This starts it:", f"polyaxon unsuspend {app.pk}")
    if app.is_final:
        advice, command = way_on(app)
        return Notice(HTTPStatus.GONE, "Ended", f"{name} has ended: {app.message.rstrip('.')}. {advice}", command)
    return Notice(HTTPStatus.SERVICE_UNAVAILABLE, "Stopping" if app.status == Status.STOPPING else "Starting", state)


def way_on(ended: Experiment) -> tuple[str, str]:
    """A sentence, and the command that it leads up to."""
    sharers = Experiment.objects.filter(outputs=ended.outputs_id)
    if successor := sharers.exclude(status__in=FINAL_STATUSES).order_by("pk").last():
        return f"It was resumed as {successor.pk}. This prints a link into that:", f"polyaxon link {successor.pk}"
    return "This starts a new one that goes on from it:", f"polyaxon resume {ended.pk}"
