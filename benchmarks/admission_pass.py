"""Prints the seconds of a round of admission, with and without reading the cluster, for `scale`."""

from django.utils import timezone

from benchmarks.results import medians, seconds
from polyaxon.server.core.gc_tuning import tune_gc
from polyaxon.server.experiments.backends import backend_named
from polyaxon.server.experiments.capacity import Capacity
from polyaxon.server.scheduler.admission import admit_waiting


def main(queued: int) -> None:
    snapshot = backend_named("kubernetes").cluster_snapshot(with_pods=True)
    tune_gc()  # as a worker does
    decided = Capacity("kubernetes", snapshot).decide()  # the first in a process reads every spec
    assert (len(decided.waiting), decided.admitted) == (queued, {})
    whole, deciding = medians(
        lambda: seconds(lambda: admit_waiting(timezone.now())),
        lambda: seconds(Capacity("kubernetes", snapshot).decide),
        rounds=5,
    )
    print(whole, deciding)
