"""Records when services are used, and stops idle ones. In doubt one stays, since a stop ends its kernels."""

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
from polyaxon.server.experiments.backends import is_reachable
from polyaxon.server.experiments.history import record_warning
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.models.experiment import having
from polyaxon.server.experiments.requests import retire
from polyaxon.server.services.endpoint import Endpoint
from polyaxon.server.services.models import LastUse
from polyaxon.server.services.request import ProxyRequest
from polyaxon.spec.messages import duration

MAX_NOTICE = timedelta(minutes=10)
MAX_PAUSE = timedelta(minutes=1)
"""The longest time between two probes of a notebook. A longer gap between rounds means that the machine slept."""
PRECISION = timedelta(seconds=1)
"""The least time between two records of use, so that a page's hundred requests are not a hundred writes."""
REQUESTS_REMEMBERED = 50_000
LAYOUTS = "/lab/api/workspaces"
"""The path at which JupyterLab saves its layout unasked, which is no sign of use."""


def idle_timeout(service: Experiment) -> float:
    """Returns the seconds without use after which the service is stopped; 0 is never."""
    own = service.spec.termination.idle_timeout
    return float(settings.IDLE_TIMEOUT if own is None else own)


@dataclass
class IdleTimer:
    timeout: timedelta
    since: datetime
    """The earliest start of idleness. Before it the service was starting, or the server was away."""
    probe_at: datetime
    warned_of: datetime | None = None

    def deadline(self, service: Experiment) -> datetime:
        return max(self.since, last_use(service) or self.since) + self.timeout

    @property
    def notice(self) -> timedelta:
        return min(self.timeout / 2, MAX_NOTICE)


class IdleCuller:
    def __init__(self) -> None:
        self._timers: dict[Attempt, IdleTimer] = {}
        self._last_round = timezone.now()

    def run_once(self) -> None:
        """Warns of idle services, and stops those whose time is up. Most calls make one query."""
        now = timezone.now()
        known = self._timers if now - self._last_round < MAX_PAUSE else {}
        running = Experiment.objects.filter(having("is_service"), status=Status.RUNNING, desired_state=DesiredState.RUN)
        services = list(running.select_related("last_use").only("attempt", "kind", "backend", "uuid", "last_use"))
        self._timers = {
            _attempt(service): known.get(_attempt(service)) or _new_timer(service, now) for service in services
        }
        self._last_round = now

        with_timeout = [service for service in services if self._timer(service).timeout]
        for service in with_timeout:
            if not service.traits.has_kernels:
                self._warn_or_stop(service, now)
        self._probe(
            [
                service
                for service in with_timeout
                if service.traits.has_kernels and now >= self._timer(service).probe_at
            ],
            now,
        )

    def _probe(self, notebooks: list[Experiment], now: datetime) -> None:
        """Asks notebooks whether their kernels are busy. One is stopped only on a fresh answer that none is."""
        if not (notebooks := [service for service in notebooks if is_reachable(service.backend)]):
            return
        from polyaxon.server.services import probes  # it loads aiohttp

        for service, quiet in zip(notebooks, probes.idle_times(list(map(Endpoint.of, notebooks))), strict=True):
            timer = self._timer(service)
            timer.probe_at = now + min(timer.timeout / 10, MAX_PAUSE)
            if quiet is None:
                if now >= timer.deadline(service):
                    record_warning(_attempt(service), "it does not say whether a kernel is busy, so it is not stopped")
                continue
            if quiet < timer.timeout:
                record_use(service, now - quiet)
            self._warn_or_stop(service, now)

    def _warn_or_stop(self, service: Experiment, now: datetime) -> None:
        timer = self._timer(service)
        if timer.warned_of == (deadline := timer.deadline(service)):
            if now >= deadline:
                retire(service.pk, Reason.IDLE, "stopped because nobody used it (idle_timeout)")
        elif now >= deadline - timer.notice:
            timer.since = now + timer.notice - timer.timeout  # a warning that comes late still gives full notice
            timer.warned_of, limit = timer.deadline(service), duration(timer.timeout.total_seconds())
            when = f"{timer.warned_of:%Y-%m-%d %H:%M:%S} UTC"
            record_warning(_attempt(service), f"unless it is used, it stops at {when} (idle_timeout is {limit})")

    def _timer(self, service: Experiment) -> IdleTimer:
        return self._timers[_attempt(service)]


def is_use(service: Experiment, request: ProxyRequest) -> bool:
    if request.is_page_load or service.traits.serves_own_program:  # whose polling we cannot tell from use
        return True
    if service.traits.has_kernels:  # Jupyter polls with GET. What its WebSockets carry, it reports itself.
        return request.method not in ("GET", "HEAD", "OPTIONS") and not request.target.startswith(LAYOUTS)
    # TensorBoard polls with POST too, but only for what it has asked before.
    return next(_repeat_counter(hash((service.uuid, request.target, request.header("content-length"))))) == 0


def last_use(service: Experiment) -> datetime | None:
    return service.last_use.used_at if hasattr(service, "last_use") else None


def record_use(service: Experiment, at: datetime | None = None) -> None:
    at, known = at or timezone.now(), last_use(service)
    if not known or at - known > PRECISION:
        service.last_use = LastUse(experiment=service, used_at=at)
        if not LastUse.objects.filter(pk=service.pk, used_at__lt=at).update(used_at=at):
            with suppress(IntegrityError):  # it has just been deleted
                LastUse.objects.bulk_create([service.last_use], ignore_conflicts=True)


def _attempt(service: Experiment) -> Attempt:
    return Attempt(service.pk, service.attempt)


def _new_timer(service: Experiment, now: datetime) -> IdleTimer:
    return IdleTimer(timedelta(seconds=idle_timeout(service)), since=now, probe_at=now)


@lru_cache(REQUESTS_REMEMBERED)
def _repeat_counter(request: int) -> Iterator[int]:
    """Returns the counter of how often a request was made before. The cache keeps one for each."""
    return itertools.count()


cull_idle = IdleCuller().run_once
