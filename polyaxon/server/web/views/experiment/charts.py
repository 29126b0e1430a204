"""The charts tab; a group's shows its best trials. Counts of points let the script fetch only what is new."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from django.db.models import Min, Sum

from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics.models import Series
from polyaxon.server.metrics.reading import series_of
from polyaxon.server.sweeps.state import load_state
from polyaxon.server.web.templatetags.ui import value
from polyaxon.server.web.views.experiment.base import ExperimentPage
from polyaxon.server.web.views.experiment.ranking import Ranking, runs_of
from polyaxon.server.web.views.grouped import GroupChoice

OVERLAID = 10


class ChartsPage(ExperimentPage):
    template_name = "web/analysis/charts.html"
    tab = "charts"

    def content(self, pk: int) -> dict[str, Any]:
        if not self.experiment.traits.has_trials:
            return {"curves": by_replica(self.experiment)}
        ranking = Ranking(load_state(self.experiment), self.request.GET)
        grouping = GroupChoice.of_charts(self.request.GET, ranking.state)
        if grouping.by:
            return {"ranking": ranking, **grouping.of_sweep(self.experiment, ranking.metric, with_bands=True)}
        runs = runs_of(rows := ranking.top(OVERLAID))
        rows = [row for row in rows if row.run in runs]
        notes = [
            ", ".join(f"{name}={value(one)}" for name, one in params.items()) for params in ranking.params_of(rows)
        ]
        return {
            "ranking": ranking,
            "grouping": grouping,
            "overlaid": [row.run for row in rows],
            "curves": by_run([runs[row.run] for row in rows], notes),
        }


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
    """Returns the legend and the point counts for charts with a line a run. A note labels a run with no name."""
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
