"""Each app has a host name of its own, so that its pages share nothing with ours or with another app's."""

import re

from django.conf import settings
from django.http.request import split_domain_port

ENTRANCE = "/_polyaxon/enter"
"""The one path on an app's host that is ours."""
NO_APP = 0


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
