"""Tells a person's use of an app from what a forgotten tab asks by itself."""

import itertools
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache

from django.db.models import Q
from django.utils import timezone

from polyaxon.server.experiments.models import Experiment
from polyaxon.server.services.exchange import Exchange
from polyaxon.spec.kinds import Kind

PRECISION = timedelta(seconds=1)
"""A page makes a hundred requests as it loads, which need not be a hundred writes."""
REQUESTS_REMEMBERED = 50_000
LAYOUTS = "/lab/api/workspaces"
"""JupyterLab saves its layout there unasked."""


def is_use(app: Experiment, exchange: Exchange) -> bool:
    if exchange.is_page_load:
        return True
    if app.kind == Kind.NOTEBOOK:  # Jupyter polls with GET. What its WebSockets carry, it reports itself.
        return exchange.method not in ("GET", "HEAD", "OPTIONS") and not exchange.target.startswith(LAYOUTS)
    # TensorBoard polls with POST too, but only for what it has asked before.
    return next(_repeat_counter(hash((app.uuid, exchange.target, exchange.header("content-length"))))) == 0


def note_use(app: Experiment, at: datetime | None = None) -> None:
    at = at or timezone.now()
    if not app.used_at or at - app.used_at > PRECISION:
        Experiment.objects.filter(Q(used_at=None) | Q(used_at__lt=at), pk=app.pk).update(used_at=at)
        app.used_at = at


@lru_cache(REQUESTS_REMEMBERED)
def _repeat_counter(request: int) -> Iterator[int]:
    """One for each request, kept by the cache: it gives how often that was made before."""
    return itertools.count()
