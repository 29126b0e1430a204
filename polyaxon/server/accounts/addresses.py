"""Finds the address that a request comes from, for the limits on wrong passwords."""

import ipaddress
import logging
import os
import time
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from django.conf import settings
from django.http import HttpRequest

from polyaxon.backends.base import Rejected, Unavailable

if TYPE_CHECKING:
    from polyaxon.backends.kubernetes.client.api import Api

logger = logging.getLogger(__name__)

CACHE_SECONDS = 10


def client_address(request: HttpRequest) -> str:
    """Returns the address that a request comes from. For IPv6 that is its /64, since one machine has all of those."""
    address = _parsed(request.META.get("REMOTE_ADDR", ""))
    # The last entry is the proxy's own word. Those before it are whatever its client wrote.
    claimed = _parsed(request.headers.get("X-Forwarded-For", "").rpartition(",")[2])
    is_private = settings.DETECT_PROXY and address and not address.is_global
    if is_private and claimed and _may_be_a_proxy(str(address), int(time.monotonic() // CACHE_SECONDS)):
        address = claimed
    if isinstance(address, ipaddress.IPv6Address):
        return str(ipaddress.ip_network((address, 64), strict=False))
    return str(address or "unknown")


def _parsed(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    text = text.strip()
    if text.startswith("[") or text.count(":") == 1:  # some proxies add the port
        text = text.removeprefix("[").partition("]" if "]" in text else ":")[0]
    try:
        address = ipaddress.ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, ipaddress.IPv6Address) else address


@lru_cache(maxsize=1024)
def _may_be_a_proxy(address: str, _period: int) -> bool:
    from polyaxon.backends.kubernetes.peers import may_be_a_job  # slow to import

    try:
        return not may_be_a_job(_api(), address)
    except (Rejected, Unavailable) as error:
        logger.warning("X-Forwarded-For from %s is not believed, since it may be a job: %s", address, error)
        return False


@cache
def _api() -> "Api":
    from polyaxon.backends.kubernetes.client.api import Api

    return Api(settings.NAMESPACE, os.environ.get("KUBECONFIG"))
