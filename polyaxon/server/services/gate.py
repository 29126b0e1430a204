"""Decides whether a request gets through to an app. These functions use the database, and raise a Notice for a no."""

from http import HTTPStatus
from urllib.parse import parse_qs

from django.core.exceptions import PermissionDenied
from django.http import Http404

from polyaxon.lifecycle.statuses import Status
from polyaxon.server.accounts.models import User
from polyaxon.server.accounts.tokens import token_in, use_token
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.services import activity, isolation, pages, visits
from polyaxon.server.services.access import find_app
from polyaxon.server.services.endpoint import Endpoint
from polyaxon.server.services.exchange import Exchange, Headers


def enter(pk: int, exchange: Exchange) -> Headers:
    """Spends a link, and gives the headers that sign its browser in. One that is signed in may open a spent link."""
    ticket = parse_qs(exchange.query).get("ticket", [""])[0]
    if secret := visits.begin(pk, ticket):
        return [("set-cookie", isolation.our_cookie(exchange, secret))]
    check(pk, exchange)
    return []


def admit(pk: int, exchange: Exchange) -> Endpoint:
    app, is_script = check(pk, exchange)
    if app.status != Status.RUNNING:
        raise pages.not_running(app)
    if is_script or activity.is_use(app, exchange):
        activity.note_use(app)
    return Endpoint.of(app)


def check(pk: int, exchange: Exchange) -> tuple[Experiment, bool]:
    """Gives the app, and whether it was an API token that opened it."""
    visitor = visits.visitor(pk, isolation.our_cookies(exchange))
    if not (user := visitor or _bearer(exchange)):
        raise pages.not_signed_in(pk)
    try:
        return find_app(user, pk), not visitor
    except Http404 as error:
        raise pages.Notice(HTTPStatus.NOT_FOUND, "Not found", str(error)) from None
    except PermissionDenied as error:
        raise pages.Notice(HTTPStatus.FORBIDDEN, "Refused", str(error)) from None


def _bearer(exchange: Exchange) -> User | None:
    if (secret := token_in(exchange.header("authorization"))) and (found := use_token(secret)):
        return found.user
    return None
