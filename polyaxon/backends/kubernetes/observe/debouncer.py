"""Decides when a change to a pod is worth a look at its gang. Each look lists all the gang's pods."""

import asyncio

from polyaxon.backends.base import Listener
from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.naming import Object
from polyaxon.backends.kubernetes.observe import pods

DEBOUNCE_SECONDS = 3
"""Seconds for which the ordinary steps of a start are gathered. Its last step, and any trouble, is told at once."""


class Debouncer:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._unstarted: dict[int, set[str]] = {}
        self._timers: dict[int, asyncio.TimerHandle] = {}

    def note(self, pod: Object, is_gone: bool) -> None:
        experiment, uid = naming.attempt_of(pod).experiment, pod["metadata"]["uid"]
        unstarted = self._unstarted.setdefault(experiment, set())
        (unstarted.discard if is_gone or pods.has_log(pod) else unstarted.add)(uid)
        if not unstarted:
            del self._unstarted[experiment]

    def notify(self, experiment: int, *, is_urgent: bool) -> None:
        if is_urgent or experiment not in self._unstarted:
            self._flush(experiment)
        elif experiment not in self._timers:
            self._timers[experiment] = asyncio.get_running_loop().call_later(DEBOUNCE_SECONDS, self._flush, experiment)

    def _flush(self, experiment: int) -> None:
        if timer := self._timers.pop(experiment, None):
            timer.cancel()
        self._listener.changed(experiment)
