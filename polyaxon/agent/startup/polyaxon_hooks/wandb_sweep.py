"""Adapts the `wandb` client to a trial of one of our sweeps, which W&B's own server has never heard of."""

from __future__ import annotations

import functools
import json
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

SWEEP_ID = "WANDB_SWEEP_ID"
PREFIX = "polyaxon-"
READS_VARIABLES = ("update_from_env_vars", "_apply_env_vars")
"""The method of the client's settings that takes the environment, since 0.19 and before."""
SET_BY_A_SWEEP = {"id": "WANDB_RUN_ID", "project": "WANDB_PROJECT", "entity": "WANDB_ENTITY"}
FAILURE_FILE = "POLYAXON_SWEEP_FAILURE"
"""The variable with the path of a file. The trial's shell fails if there is a message in it."""
AGGREGATES = ("min", "max", "mean", "first", "last")


def own_sweep() -> str | None:
    """Returns the id of our sweep, if this is a trial of one. A sweep of W&B's own is left alone."""
    found = os.environ.get(SWEEP_ID, "")
    return found if found.startswith(PREFIX) else None


def hide_sweep(wandb: Any) -> None:
    """Keeps the sweep's id from the client, which would send it to W&B. The script still has it in `run.sweep_id`."""
    sweep = own_sweep()
    if not sweep:
        return
    name = next((name for name in READS_VARIABLES if hasattr(getattr(wandb, "Settings", None), name)), None)
    if not name:
        del os.environ[SWEEP_ID]
        return
    read = getattr(wandb.Settings, name)

    @functools.wraps(read)
    def without_sweep(settings: Any, environ: Mapping[str, str], *arguments: Any, **options: Any) -> Any:
        others = {key: value for key, value in environ.items() if (key, value) != (SWEEP_ID, sweep)}
        return read(settings, others, *arguments, **options)

    setattr(wandb.Settings, name, without_sweep)
    wandb.sdk.wandb_run.Run.sweep_id = property(lambda _: sweep)


def as_in_a_sweep(options: dict[str, Any]) -> dict[str, Any]:
    """Returns the arguments of `wandb.init` without the run's id, project and entity, where the sweep names its own."""
    ignored = [name for name, variable in SET_BY_A_SWEEP.items() if own_sweep() and os.environ.get(variable)]
    return {name: value for name, value in options.items() if name not in ignored}


def note_ending(run_id: str, exit_code: int) -> None:
    """Fails a trial whose script catches an error and calls `finish(exit_code=1)`, though it then exits with 0."""
    path = os.environ.get(FAILURE_FILE)
    if path and run_id == os.environ.get("POLYAXON_EXPERIMENT_UUID"):
        Path(path).write_text(f"the script finished its W&B run with the exit code {exit_code}\n" if exit_code else "")


def without_shadowed(config: dict[str, Any], under: str = "") -> dict[str, Any]:
    """Leaves out a script's default at `{"model": {"lr": ...}}` where the sweep has `model.lr`, the same name to us."""
    swept = json.loads(os.environ.get("POLYAXON_PARAMS", "{}")) if own_sweep() else {}
    if not any("." in name for name in swept):
        return config
    kept = {key: value for key, value in config.items() if not (under and under + key in swept)}
    for key, value in list(kept.items()):
        if value and isinstance(value, dict) and under + key not in swept:
            kept[key] = without_shadowed(value, f"{under}{key}.")
            if not kept[key]:
                del kept[key]
    return kept


class Summaries:
    """Computes the `summary` of `define_metric`, by which W&B ranks a trial. The client does so only at the end."""

    def __init__(self) -> None:
        self._asked: dict[str, list[str]] = {}
        self._seen: dict[str, dict[str, float]] = {}

    def define(self, metric: Any) -> None:
        asked = [name for name in AGGREGATES if getattr(metric.summary, name, False)]
        # An older client's `best` has a goal: 1 is to minimise, and 2 to maximise.
        if getattr(metric.summary, "best", False):
            asked.append("max" if metric.goal == 2 else "min")
        if asked:
            self._asked[metric.name or metric.glob_name] = asked

    def after(self, values: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
        """Yields the summaries that these values change: `acc.max`, and `acc` itself if it has only one."""
        for name, value in values.items():
            patterns = (key for key in reversed(list(self._asked)) if key.endswith("*") and name.startswith(key[:-1]))
            asked = self._asked.get(name) or self._asked.get(next(patterns, ""))
            if not (asked and isinstance(value, (int, float))):
                continue
            if not math.isnan(value):
                seen = self._seen.setdefault(name, {**dict.fromkeys(AGGREGATES, value), "count": 0})
                seen.update(min=min(seen["min"], value), max=max(seen["max"], value), last=value)
                seen["count"] += 1
                seen["mean"] += (value - seen["mean"]) / seen["count"]
            if name in self._seen:
                yield from ((f"{name}.{one}", self._seen[name][one]) for one in asked)
                if len(asked) == 1:
                    yield name, self._seen[name][asked[0]]
