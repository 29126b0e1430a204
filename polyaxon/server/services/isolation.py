"""Isolates services from us and from each other: each has its own host, and headers and cookies are filtered."""

import re
from collections.abc import Iterator

from django.conf import settings
from django.http.request import split_domain_port

from polyaxon.server.accounts.middleware import cookie_name
from polyaxon.server.services.access import COOKIE_LIFE
from polyaxon.server.services.request import Headers, ProxyRequest

HOP_BY_HOP = ("connection", "keep-alive", "proxy-", "te", "trailer", "transfer-encoding", "upgrade", "sec-websocket-")
DROPPED_REQUEST_HEADERS = (*HOP_BY_HOP, "authorization", "cookie", "expect")
ISOLATION_HEADERS = {
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "origin-agent-cluster": "?1",  # or two services could meet by setting document.domain
}
# Clear-Site-Data reaches the cookies of the whole domain. The web server adds its own Date and Server.
DROPPED_RESPONSE_HEADERS = (
    *HOP_BY_HOP,
    *ISOLATION_HEADERS,
    "access-control-",
    "clear-site-data",
    "set-cookie",
    "date",
    "server",
)
NO_FRAMING = ("content-security-policy", "frame-ancestors 'self'")
ENTRANCE = "/_polyaxon/enter"
PING = "/_polyaxon/ping"
"""The two paths on a service's host that are ours. The second tells a page that its browser can find the host."""
NO_SERVICE = 0


def is_cross_origin(request: ProxyRequest) -> bool:
    """Says whether another host's page made the request. SameSite does not help, as services are same-site."""
    if origin := request.header("origin"):
        return origin.partition("://")[2].lower() != request.header("host").lower()
    return request.header("sec-fetch-site") not in ("", "none", "same-origin") and not request.is_page_load


def our_cookie(request: ProxyRequest, secret: str) -> str:
    """Returns the Set-Cookie value that signs a browser in. With no Domain, it goes to this host alone."""
    attributes = f"Path=/; Max-Age={COOKIE_LIFE.total_seconds():.0f}; HttpOnly; SameSite=Lax"
    return f"{_cookie_name(request)}={secret}; {attributes}" + "; Secure" * request.is_secure


def our_cookies(request: ProxyRequest) -> list[str]:
    pairs = (cookie.partition("=") for cookie in _cookies(request))
    return [value for name, _, value in pairs if name == _cookie_name(request)]


def request_headers(request: ProxyRequest, credentials: Headers) -> Headers:
    # A request has one Cookie header, and of two cookies with one name the first counts.
    ours = [value for name, value in credentials if name == "cookie"]
    cookies = "; ".join([*ours, *filter(_is_service_cookie, _cookies(request))])
    overruled = ("content-length",) * bool(request.header("transfer-encoding"))
    passed = _without(request.headers, DROPPED_REQUEST_HEADERS + overruled)
    return passed + _without(credentials, ("cookie",)) + [("cookie", cookies)] * bool(cookies)


def response_headers(headers: Headers) -> Headers:
    cookies = [
        (name, _host_only(value)) for name, value in headers if name == "set-cookie" and _is_service_cookie(value)
    ]
    return [*_without(headers, DROPPED_RESPONSE_HEADERS), *cookies, *ISOLATION_HEADERS.items(), NO_FRAMING]


def service_at(host: str) -> int | None:
    """Returns the id that a Host header names, or None if the host is not a service's."""
    label, _, domain = split_domain_port(host)[0].partition(".")
    if not (settings.APP_DOMAIN and domain == settings.APP_DOMAIN.lower() and label.isdigit()):
        return None
    return int(label) if re.fullmatch(r"[1-9][0-9]{0,17}", label) else NO_SERVICE


def origin_of(experiment: int, scheme: str, api_host: str) -> str:
    """Returns a service's origin, with the scheme and the port that the API was reached with."""
    port = split_domain_port(api_host)[1]
    return f"{scheme}://{experiment}.{settings.APP_DOMAIN}" + (f":{port}" if port else "")


def _cookie_name(request: ProxyRequest) -> str:
    return cookie_name("polyaxon-app", request.header("host"), request.is_secure)


def _cookies(request: ProxyRequest) -> Iterator[str]:
    return (cookie.strip() for name, value in request.headers if name == "cookie" for cookie in value.split(";"))


def _is_service_cookie(cookie: str) -> bool:
    """Says whether a cookie is the service's own. A nameless one is not: its value could pose as ours."""
    name, equals, _ = cookie.partition(";")[0].partition("=")
    name = name.strip()
    is_ours = "polyaxon" in name.lower() or name in (settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME)
    return bool(name and equals and not is_ours)


def _host_only(cookie: str) -> str:
    pair, *attributes = cookie.split(";")
    return ";".join([pair, *(word for word in attributes if word.partition("=")[0].strip().lower() != "domain")])


def _without(headers: Headers, unwanted: tuple[str, ...]) -> Headers:
    """Returns the headers but for the unwanted. A name that ends with a dash stands for all that begin with it."""
    families = tuple(name for name in unwanted if name.endswith("-"))
    return [(name, value) for name, value in headers if name not in unwanted and not name.startswith(families)]
