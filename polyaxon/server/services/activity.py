"""Tells a person's use of an app from what a forgotten tab asks by itself."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache

from django.db import IntegrityError
from django.utils import timezone

from polyaxon.server.experiments.models import Experiment
from polyaxon.server.services.exchange import Exchange
from polyaxon.server.services.models import LastUse

PRECISION = timedelta(seconds=1)
"""A page makes a hundred requests as it loads, which need not be a hundred writes."""
REQUESTS_REMEMBERED = 50_000
LAYOUTS = "/lab/api/workspaces"
"""JupyterLab saves its layout there unasked."""


def is_use(app: Experiment, exchange: Exchange) -> bool:
    if exchange.is_page_load:
        return True
    if app.traits.has_kernels:  # Jupyter polls with GET. What its WebSockets carry, it reports itself.
        return exchange.method not in ("GET", "HEAD", "OPTIONS") and not exchange.target.startswith(LAYOUTS)
    # TensorBoard polls with POST too, but only for what it has asked before.
    return next(_repeat_counter(hash((app.uuid, exchange.target, exchange.header("content-length"))))) == 0


def last_use(app: Experiment) -> datetime | None:
    return app.last_use.used_at if hasattr(app, "last_use") else None


def note_use(app: Experiment, at: datetime | None = None) -> None:
    at, known = at or timezone.now(), last_use(app)
    if not known or at - known > PRECISION:
        app.last_use = LastUse(experiment=app, used_at=at)
        if not LastUse.objects.filter(pk=app.pk, used_at__lt=at).update(used_at=at):
            with suppress(IntegrityError):  # it has just been deleted
                LastUse.objects.bulk_create([app.last_use], ignore_conflicts=True)


@lru_cache(REQUESTS_REMEMBERED)
def _repeat_counter(request: int) -> Iterator[int]:
    """One for each request, kept by the cache: it gives how often that was made before."""
    return itertools.count()
