"""`polyaxon metrics`."""

from operator import itemgetter
from typing import Any

import click

from polyaxon.cli.connection import connect
from polyaxon.cli.display import local_time, number, traits_of
from polyaxon.cli.options import experiment_argument
from polyaxon.cli.output import BadInput, json_option, note, print_json, print_table
from polyaxon.cli.pointers import where_to_look
from polyaxon.client import Client, Json

BARS = "▁▂▃▄▅▆▇█"
TREND_POINTS = 30
_job_of = itemgetter("job")


@click.command()
@experiment_argument
@click.option("--name", "names", multiple=True, help="Print every point of this metric. May be repeated.")
@click.option("--job", metavar="NAME", help="One replica, such as worker-1.")
@click.option("--attempt", type=click.IntRange(1), help="One attempt. Default: all.")
@click.option("--points", type=click.IntRange(5, 10**9), help="At most so many of each series; spikes are kept.")
@click.option("-x", "--x", metavar="METRIC", help="The x axis, such as epoch: give its value at each point.")
@json_option
def metrics(pk: int, names: tuple[str, ...], points: int | None, x: str | None, as_json: bool, **filters: Any) -> None:
    """Show an experiment's metrics.

    \b
    polyaxon metrics 7
    polyaxon metrics 7 --name loss --json
    polyaxon metrics 7 --name val_loss -x epoch
    """
    client, is_overview = connect(), not (as_json or names)
    if x is not None and not (x and client.metrics(pk, name=x, points=5)):
        raise BadInput(_why_missing(client, pk, [x], {}) if x else "-x takes a metric's name.")
    if is_overview:
        found = client.curves(pk, points=min(points or TREND_POINTS, 2 * TREND_POINTS), x=x, **filters)
    else:
        found = client.metrics(pk, name=list(names) or None, points=points, x=x, **filters)
    missing = [name for name in names if name not in found]
    if missing or not found:
        words = _why_missing(client, pk, missing, filters)
        if names and not found and not as_json:
            raise BadInput(words)
        note(words)
    if as_json:
        print_json(found)
    elif found and is_overview:
        rows = [_overview(name, curve) for name, curves in found.items() for curve in sorted(curves, key=_job_of)]
        print_table(("METRIC", "JOB", x or "STEP", "LAST", "MIN", "MAX", "TREND"), rows)
    elif found:
        points_of = ((name, point) for name, history in found.items() for point in history)
        keys = ("job", "attempt", "step", *["x"] * bool(x), "value")
        rows = [(name, *(point[key] for key in keys), local_time(point["time"])) for name, point in points_of]
        print_table(("METRIC", "JOB", "ATTEMPT", "STEP", *filter(None, [x]), "VALUE", "TIME"), rows)
    if x and is_overview and (left_out := [name for name in found if any(one["unpaired"] for one in found[name])]):
        note(f"Points with no {x} are left out of {', '.join(left_out)}; --name shows them.")


def _why_missing(client: Client, pk: int, names: list[str], filters: dict[str, Any]) -> str:
    run = client.get(pk)
    if traits_of(run).has_trials:
        best = f"`polyaxon metrics {run['best']['id']}` shows the best, and " if run["best"] else ""
        return f"Group {pk} keeps its metrics in its trials: {best}`polyaxon ls --group {pk}` lists them."
    if not run["metrics"] and (elsewhere := where_to_look(client, run, "metrics")):
        return elsewhere
    if not run["metrics"] and run["runs"]:
        first = f"`polyaxon metrics {run['runs']['results'][0]['id']}` shows one, and `polyaxon get {pk}` lists them"
        return f"Experiment {pk} keeps its metrics in the runs that it began: {first}."
    if not run["metrics"]:
        return f"Experiment {pk} has no metrics. A script logs them with `polyaxon.tracking.log_metrics(loss=0.3)`."
    reasons = []
    if unknown := [name for name in names if name not in run["metrics"]]:
        reasons.append(f"Experiment {pk} has no {' or '.join(unknown)}; it has {', '.join(run['metrics'])}.")
    if (known := [name for name in names if name not in unknown]) or not names:
        histories = client.metrics(pk, name=known or None, points=5).values()
        sources = sorted({(point["job"], point["attempt"]) for history in histories for point in history})
        asked = " ".join(f"--{key} {value}" for key, value in filters.items() if value)
        logged = ", ".join(f"{job} in attempt {attempt}" for job, attempt in sources)
        reasons.append(f"Experiment {pk} has no {' or '.join(known) or 'metrics'} for {asked}, only from {logged}.")
    return " ".join(reasons)


def _overview(name: str, curve: Json) -> tuple[object, ...]:
    means, lows, highs = ([value for line in curve["lines"] for value in line[key]] for key in ("mean", "min", "max"))
    low, high = min(_finite(lows), default=None), max(_finite(highs), default=None)
    trend = "".join(_bar(mean, min(_finite(means), default=0), max(_finite(means), default=0)) for mean in means)
    place = number(curve["last"].get("x", curve["last"]["step"]))
    return name, curve["job"], place, number(curve["last"]["value"]), number(low), number(high), trend


def _finite(values: list[float | str]) -> list[float]:
    return [value for value in values if not isinstance(value, str)]


def _bar(value: float | str, low: float, high: float) -> str:
    if isinstance(value, str):
        return "?"
    return BARS[round((value / 2 - low / 2) / ((high / 2 - low / 2) or 1) * (len(BARS) - 1))]  # halves cannot overflow
