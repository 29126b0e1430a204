"""The installation's figures for Prometheus. All come from the database and the broker, so any replica has them all."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from django.db.models import Count, Min, OuterRef, Subquery
from django.http import HttpResponse
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from polyaxon.lifecycle.statuses import DesiredState, Reason, Status
from polyaxon.server.core.celery import app
from polyaxon.server.experiments.models import Experiment, HistoryEntry, Stage
from polyaxon.server.ops.health import leader
from polyaxon.server.ops.models import ReconcileTally
from polyaxon.server.ops.timing import BOUNDS

NOT_YET_QUEUED = (Reason.WAITING_FOR_BUILD, Reason.WAITING_FOR_UPSTREAM, Reason.COPYING_OUTPUTS, Reason.WARNING)


def exposition(answers: Mapping[str, bool]) -> HttpResponse:
    return HttpResponse(generate_latest(InstallationCollector(answers)), CONTENT_TYPE_LATEST)


class InstallationCollector(Collector):
    """Collects the installation's metrics. Those of a part that does not answer are left out."""

    def __init__(self, answers: Mapping[str, bool]) -> None:
        self._answers = answers

    def collect(self) -> Iterator[Metric]:
        yield _by_label("polyaxon_up", "Whether the part answers this API process.", "part", self._answers)
        if self._answers["database"]:
            yield from (_statuses(), *_queue(), _reconcile_times(), _staleness())
        if self._answers["broker"]:
            yield _backlog()


def _statuses() -> Metric:
    counts = dict(Experiment.objects.values_list("status").annotate(n=Count("*")))
    every = {status.value: counts.get(status, 0) for status in Status}
    return _by_label("polyaxon_experiments", "Experiments of every kind, by status.", "status", every)


def _queue() -> Iterator[Metric]:
    queued = HistoryEntry.objects.filter(experiment=OuterRef("pk"), attempt=OuterRef("attempt"), status=Status.QUEUED)
    joined_at = Subquery(queued.exclude(reason__in=NOT_YET_QUEUED).values("created_at")[:1])
    line = Experiment.objects.filter(queue_entry__stage=Stage.WAITING, desired_state=DesiredState.RUN).aggregate(
        n=Count("*"), since=Min(joined_at)
    )
    wait = max((timezone.now() - line["since"]).total_seconds(), 0) if line["since"] else 0
    yield GaugeMetricFamily("polyaxon_queue_length", "Experiments that wait for admission.", line["n"])
    yield GaugeMetricFamily("polyaxon_queue_wait_seconds", "The longest that one of them has waited so far.", wait)


def _reconcile_times() -> Metric:
    rows = list(ReconcileTally.objects.all())
    buckets = [(bound, sum(row.count for row in rows if float(row.bound) <= float(bound))) for bound in BOUNDS]
    about = "How long a worker took for one look at one experiment."
    return HistogramMetricFamily("polyaxon_reconcile_seconds", about, buckets, sum(row.seconds for row in rows))


def _staleness() -> Metric:
    staleness = monitor.staleness if (monitor := leader()) else math.inf
    return GaugeMetricFamily("polyaxon_monitor_staleness_seconds", "Since the monitor's last sign of life.", staleness)


def _backlog() -> Metric:
    with app.connection_for_read() as broker:
        broker.ensure_connection(max_retries=0)
        queue: Any = app.amqp.queues[app.conf.task_default_queue](broker.default_channel)
        messages = queue.queue_declare().message_count
    return GaugeMetricFamily("polyaxon_broker_messages", "Messages that no worker has taken yet.", messages)


def _by_label(name: str, about: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(name, about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
