"""What a grid of charts is told: which lines exist, and how many points each has, so that it fetches only news."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from django.db.models import Min, Sum

from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics.models import Series
from polyaxon.server.metrics.reading import series_of


def by_replica(experiment: Experiment) -> dict[str, Any]:
    series = series_of(experiment.outputs_id, experiment.pk).order_by()
    counts = series.values_list("name").annotate(Sum("count"))
    jobs = series.values_list("job").annotate(Min("pk"))
    ranks = {replica.name: rank for rank, replica in enumerate(experiment.plan.replicas)}
    names = sorted((job for job, _ in jobs), key=lambda job: (ranks.get(job, len(ranks)), job))
    return {
        "by": "job",
        "legend": [{"key": name, "label": name} for name in names],
        "metrics": {name: {experiment.pk: count} for name, count in sorted(counts)},
    }


def by_run(runs: Sequence[Experiment], notes: Sequence[str] = ()) -> dict[str, Any]:
    """A note stands for the name of a run that has none."""
    sharers = defaultdict(list)
    for run in runs:
        sharers[run.outputs_id].append(run.pk)
    series = Series.objects.filter(experiment__outputs__in=list(sharers))
    counts = series.values_list("name", "experiment", "experiment__outputs").annotate(Sum("count"))
    metrics: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for name, logger, key, count in sorted(counts):
        for pk in sharers[key]:
            if logger <= pk:  # a run continues those that it resumes, not those that resume it
                metrics[name][pk] += count
    labels = [
        f"#{run.pk} {run.name or note}".strip() for run, note in zip(runs, notes or [""] * len(runs), strict=True)
    ]
    return {
        "by": "run",
        "legend": [{"key": str(run.pk), "label": label} for run, label in zip(runs, labels, strict=True)],
        "metrics": metrics,
    }
