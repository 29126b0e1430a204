"""Keeps our credentials from an app, and one app from another: what may pass the proxy, in each direction."""

import re
from collections.abc import Iterator

from django.conf import settings
from django.http.request import split_domain_port

from polyaxon.server.accounts.middleware import cookie_name
from polyaxon.server.services.access import COOKIE_LIFE
from polyaxon.server.services.request import Exchange, Headers

HOP_BY_HOP = ("connection", "keep-alive", "proxy-", "te", "trailer", "transfer-encoding", "upgrade", "sec-websocket-")
NOT_TO_THE_APP = (*HOP_BY_HOP, "authorization", "cookie", "expect")
WALLS = {
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "origin-agent-cluster": "?1",  # or two apps could meet by setting document.domain
}
# Clear-Site-Data reaches the cookies of the whole domain. The web server adds its own Date and Server.
NOT_FROM_THE_APP = (*HOP_BY_HOP, *WALLS, "access-control-", "clear-site-data", "set-cookie", "date", "server")
NO_FRAMING = ("content-security-policy", "frame-ancestors 'self'")
ENTRANCE = "/_polyaxon/enter"
"""The one path on an app's host that is ours."""
NO_APP = 0


def is_from_elsewhere(exchange: Exchange) -> bool:
    """Whether another host's page made the request. Apps are same-site, so SameSite keeps no cookie from them."""
    if origin := exchange.header("origin"):
        return origin.partition("://")[2].lower() != exchange.header("host").lower()
    return exchange.header("sec-fetch-site") not in ("", "none", "same-origin") and not exchange.is_page_load


def our_cookie(exchange: Exchange, secret: str) -> str:
    """With no Domain, it goes to this host alone."""
    attributes = f"Path=/; Max-Age={COOKIE_LIFE.total_seconds():.0f}; HttpOnly; SameSite=Lax"
    return f"{_cookie_name(exchange)}={secret}; {attributes}" + "; Secure" * exchange.is_secure


def our_cookies(exchange: Exchange) -> list[str]:
    pairs = (cookie.partition("=") for cookie in _cookies(exchange))
    return [value for name, _, value in pairs if name == _cookie_name(exchange)]


def to_the_app(exchange: Exchange) -> Headers:
    cookies = "; ".join(filter(_is_the_apps, _cookies(exchange)))
    overruled = ("content-length",) * bool(exchange.header("transfer-encoding"))
    return _without(exchange.headers, NOT_TO_THE_APP + overruled) + [("cookie", cookies)] * bool(cookies)


def from_the_app(headers: Headers) -> Headers:
    cookies = [(name, _host_only(value)) for name, value in headers if name == "set-cookie" and _is_the_apps(value)]
    return [*_without(headers, NOT_FROM_THE_APP), *cookies, *WALLS.items(), NO_FRAMING]


def app_at(host: str) -> int | None:
    """The experiment that a Host header names, or None if the host is not an app's."""
    label, _, domain = split_domain_port(host)[0].partition(".")
    if not (settings.APP_DOMAIN and domain == settings.APP_DOMAIN.lower() and label.isdigit()):
        return None
    return int(label) if re.fullmatch(r"[1-9][0-9]{0,17}", label) else NO_APP


def origin_of(experiment: int, scheme: str, api_host: str) -> str:
    """An app is reached with the scheme and the port that the API was reached with."""
    port = split_domain_port(api_host)[1]
    return f"{scheme}://{experiment}.{settings.APP_DOMAIN}" + (f":{port}" if port else "")


def _cookie_name(exchange: Exchange) -> str:
    return cookie_name("polyaxon-app", exchange.header("host"), exchange.is_secure)


def _cookies(exchange: Exchange) -> Iterator[str]:
    return (cookie.strip() for name, value in exchange.headers if name == "cookie" for cookie in value.split(";"))


def _is_the_apps(cookie: str) -> bool:
    """One with no name is not: a browser sends its value back alone, which can then pose as ours."""
    name, equals, _ = cookie.partition(";")[0].partition("=")
    name = name.strip()
    is_ours = "polyaxon" in name.lower() or name in (settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME)
    return bool(name and equals and not is_ours)


def _host_only(cookie: str) -> str:
    pair, *attributes = cookie.split(";")
    return ";".join([pair, *(word for word in attributes if word.partition("=")[0].strip().lower() != "domain")])


def _without(headers: Headers, unwanted: tuple[str, ...]) -> Headers:
    """A name that ends with a dash stands for all that begin with it."""
    families = tuple(name for name in unwanted if name.endswith("-"))
    return [(name, value) for name, value in headers if name not in unwanted and not name.startswith(families)]
