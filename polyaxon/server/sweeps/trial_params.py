"""The params in which a sweep's trials differ, by their dotted names."""

from collections.abc import Mapping, Sequence
from typing import Any

from polyaxon.lifecycle.sweep_state import TrialRow
from polyaxon.server.experiments.models import Experiment
from polyaxon.spec import nested
from polyaxon.spec.search import OPTION, Search


def searched_params(sweep: Search, rows: Sequence[TrialRow], *, with_seeds: bool) -> list[dict[str, Any]]:
    """Returns each trial's searched params, with the script's value where it logged another."""
    stored = {}
    if sweep.varied is not None:  # the point only numbers the trial
        stored = dict(Experiment.objects.filter(pk__in=[row.run for row in rows]).values_list("pk", "params"))
    names = [name for name in sweep.searched if with_seeds or name not in sweep.seed_axes]
    points = (stored.get(row.run) or _as_logged(row) for row in rows)
    return [flat({name: point[name] for name in names if name in point}) for point in points]


def flat(params: Mapping[str, Any], under: str = "") -> dict[str, Any]:
    """Flattens nested params to dotted names. A choice that has axes of its own stands for its chosen option."""
    found: dict[str, Any] = {}
    for key, value in params.items():
        name = under if key == OPTION and under else f"{under}.{key}" if under else key
        found |= flat(value, name) if isinstance(value, dict) and value else {name: value}
    return found


def _as_logged(row: TrialRow) -> dict[str, Any]:
    point = row.point
    for name, conflict in (row.param_conflicts or {}).items():
        if keys := nested.keys_of(point, name):
            point = nested.with_value(point, keys, conflict["logged"])
    return point
