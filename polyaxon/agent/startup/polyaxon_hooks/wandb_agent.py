"""Lets a script that starts its own sweep and agent be the program of one of our trials.

Left alone, it would fail without an account. With one it would run a whole sweep of W&B's in each trial, and the
trial would be ranked by a run that had other values.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from .wandb_sweep import own_sweep


def stand_in(wandb: Any) -> None:
    sweep = own_sweep()
    if sweep:
        agent = Agent(wandb, sweep)
        wandb.sweep, wandb.agent = agent.sweep, agent.run


class Agent:
    """An agent whose sweep has one run left: this trial."""

    def __init__(self, wandb: Any, sweep: str) -> None:
        self._wandb, self._sweep = wandb, sweep
        self._has_sweep = self._has_run = False

    def sweep(self, *arguments: Any, **options: Any) -> str:
        if self._has_sweep:
            raise RuntimeError("a trial belongs to one sweep, and this script makes a second; submit each as a file")
        self._has_sweep = True
        sys.stderr.write("polyaxon: this is a trial of the submitted sweep, so wandb.sweep() makes no other\n")
        return self._sweep

    def run(self, sweep_id: str, function: Callable[[], Any] | None = None, *arguments: Any, **options: Any) -> None:
        if function is None:
            raise RuntimeError("this script only starts an agent; name the script that trains in the sweep's `program`")
        if not self._has_run:
            self._has_run = True
            function()
            self._wandb.finish()
