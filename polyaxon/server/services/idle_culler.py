"""Stops the apps that nobody uses. In doubt an app stays, since a stop ends its kernels."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from django.conf import settings
from django.db import IntegrityError
from django.utils import timezone

from polyaxon.backends.base import Attempt
from polyaxon.lifecycle.statuses import DesiredState, Reason, Status
from polyaxon.lifecycle.wording import duration
from polyaxon.server.experiments.backends import is_reachable
from polyaxon.server.experiments.history import record_warning
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.models.experiment import having
from polyaxon.server.experiments.requests import retire
from polyaxon.server.services.endpoint import Endpoint
from polyaxon.server.services.models import LastUse
from polyaxon.server.services.request import Exchange

MAX_NOTICE = timedelta(minutes=10)
MAX_PAUSE = timedelta(minutes=1)
"""Between two probes of a notebook. A longer pause between two rounds means that the machine slept."""
PRECISION = timedelta(seconds=1)
"""A page makes a hundred requests as it loads, which need not be a hundred writes."""
REQUESTS_REMEMBERED = 50_000
LAYOUTS = "/lab/api/workspaces"
"""JupyterLab saves its layout there unasked."""


def idle_timeout(app: Experiment) -> float:
    """In seconds; 0 is never."""
    own = app.spec.termination.idle_timeout
    return float(settings.IDLE_TIMEOUT if own is None else own)


@dataclass
class Watch:
    timeout: timedelta
    since: datetime
    """Time before this does not count: the app was starting, or the server was away."""
    probe_at: datetime
    warned_of: datetime | None = None

    def deadline(self, app: Experiment) -> datetime:
        return max(self.since, last_use(app) or self.since) + self.timeout

    @property
    def notice(self) -> timedelta:
        return min(self.timeout / 2, MAX_NOTICE)


class IdleCuller:
    def __init__(self) -> None:
        self._watches: dict[Attempt, Watch] = {}
        self._last_round = timezone.now()

    def go_round(self) -> None:
        """Most rounds are one query."""
        now = timezone.now()
        known = self._watches if now - self._last_round < MAX_PAUSE else {}
        running = Experiment.objects.filter(having("is_service"), status=Status.RUNNING, desired_state=DesiredState.RUN)
        apps = list(running.select_related("last_use").only("attempt", "kind", "backend", "uuid", "last_use"))
        self._watches = {_attempt(app): known.get(_attempt(app)) or _new_watch(app, now) for app in apps}
        self._last_round = now

        mortal = [app for app in apps if self._watch(app).timeout]
        for app in mortal:
            if not app.traits.has_kernels:
                self._judge(app, now)
        self._probe([app for app in mortal if app.traits.has_kernels and now >= self._watch(app).probe_at], now)

    def _probe(self, notebooks: list[Experiment], now: datetime) -> None:
        """A notebook is judged only on its own, fresh word that no kernel is busy."""
        if not (notebooks := [app for app in notebooks if is_reachable(app.backend)]):
            return
        from polyaxon.server.services import probes  # it loads aiohttp

        for app, quiet in zip(notebooks, probes.quiet_times(list(map(Endpoint.of, notebooks))), strict=True):
            watch = self._watch(app)
            watch.probe_at = now + min(watch.timeout / 10, MAX_PAUSE)
            if quiet is None:
                if now >= watch.deadline(app):
                    record_warning(_attempt(app), "it does not say whether a kernel is busy, so it is not stopped")
                continue
            if quiet < watch.timeout:
                note_use(app, now - quiet)
            self._judge(app, now)

    def _judge(self, app: Experiment, now: datetime) -> None:
        watch = self._watch(app)
        if watch.warned_of == (deadline := watch.deadline(app)):
            if now >= deadline:
                retire(app.pk, Reason.IDLE, "stopped because nobody used it (idle_timeout)")
        elif now >= deadline - watch.notice:
            watch.since = now + watch.notice - watch.timeout  # a warning that comes late still gives full notice
            watch.warned_of, limit = watch.deadline(app), duration(watch.timeout.total_seconds())
            when = f"{watch.warned_of:%Y-%m-%d %H:%M:%S} UTC"
            record_warning(_attempt(app), f"unless it is used, it stops at {when} (idle_timeout is {limit})")

    def _watch(self, app: Experiment) -> Watch:
        return self._watches[_attempt(app)]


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


def _attempt(app: Experiment) -> Attempt:
    return Attempt(app.pk, app.attempt)


def _new_watch(app: Experiment, now: datetime) -> Watch:
    return Watch(timedelta(seconds=idle_timeout(app)), since=now, probe_at=now)


@lru_cache(REQUESTS_REMEMBERED)
def _repeat_counter(request: int) -> Iterator[int]:
    """One for each request, kept by the cache: it gives how often that was made before."""
    return itertools.count()


retire_idle = IdleCuller().go_round
