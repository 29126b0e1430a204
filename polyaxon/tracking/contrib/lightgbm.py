"""The callback for LightGBM."""

from __future__ import annotations

from typing import Any

from .. import get_or_create_run


class Callback:
    """Logs each round's metrics as `SET-METRIC`."""

    order = 20  # before early stopping, which ends the last round with an exception

    def __init__(self, run: Any = None) -> None:
        self.run: Any = get_or_create_run(run)

    def __call__(self, env: Any) -> None:
        values = {}
        for result in env.evaluation_result_list or ():
            name = f"{result[0]}-{result[1]}"
            if len(result) > 4 and result[4] is not None:  # from cross-validation
                values[f"{name}-mean"], values[f"{name}-std"] = result[2], result[4]
            else:
                values[name] = result[2]
        self.run.log_metrics(values, step=env.iteration)


callback = polyaxon_callback = Callback
