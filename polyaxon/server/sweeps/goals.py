"""Says whether more or less of a metric is better."""

import re

from polyaxon.spec.search import Metric, Search

LESS_IS_BETTER = re.compile(r"loss|err|perplex|ppl|(?<![a-z])(r?mse|mae|nll|wer|time|seconds|latency)", re.IGNORECASE)


def metric_named(sweep: Search, name: str) -> Metric:
    """Returns the sweep's objective if that is the one named. Of any other metric, its name decides."""
    if sweep.objective and name == sweep.objective.name:
        return sweep.objective
    return Metric(name=name, optimization="minimize" if LESS_IS_BETTER.search(name) else "maximize")
