"""Tells a user's program the address that browsers know it by, and corrects the redirects of one that does not ask."""

import re

from polyaxon.server.services.request import Headers, ProxyRequest
from polyaxon.spec.service import Service

OWN_HOSTS = r"localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]"
API_TOKEN = re.compile("[0-9a-f]{64}")


def with_public_address(headers: Headers, request: ProxyRequest, service: Service) -> Headers:
    ours = {"x-forwarded-proto": _scheme(request), "x-forwarded-host": request.header("host")}
    if service.strips_base_path and service.base_path:
        ours["x-forwarded-prefix"] = service.base_path
    return [*((name, value) for name, value in headers if name not in ours), *ours.items()]


def own_credentials(request: ProxyRequest) -> Headers:
    """Returns the Authorization header that the program's own sign-in needs, unless it may hold an API token."""
    return [(name, value) for name, value in request.headers if name == "authorization" and not API_TOKEN.search(value)]


def with_public_locations(headers: Headers, request: ProxyRequest, service: Service) -> Headers:
    """Points a redirect at the proxy, if it names the program's own socket, or our host under the wrong scheme."""
    host = request.header("host")
    own = rf"^http://(({OWN_HOSTS}):{service.port or '[0-9]+'}|{re.escape(host)})(?=[/?#]|$)"
    return [
        (name, re.sub(own, lambda _: f"{_scheme(request)}://{host}", value) if name == "location" else value)
        for name, value in headers
    ]


def _scheme(request: ProxyRequest) -> str:
    return "https" if request.is_secure else "http"
