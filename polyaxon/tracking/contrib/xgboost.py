"""The callback for XGBoost."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from xgboost.callback import TrainingCallback

from .. import charts, get_or_create_run, models

BEST = {"best_score": float, "best_iteration": int}
"""What early stopping notes in a model."""


class Callback(TrainingCallback):
    """Logs each round's metrics as `SET-METRIC`, and at the end the model and its features' importance."""

    def __init__(
        self,
        run: Any = None,
        log_model: bool = True,
        log_importance: bool = True,
        importance_type: str = "gain",
        max_num_features: int | None = None,
    ) -> None:
        super().__init__()
        self.run: Any = get_or_create_run(run)
        self.log_model, self.log_importance = log_model, log_importance
        self.importance_type, self.max_num_features = importance_type, max_num_features

    def after_iteration(self, model: Any, epoch: int, evals_log: dict[str, Any]) -> bool:
        values = {}
        for data, histories in evals_log.items():
            for metric, history in histories.items():
                if isinstance(history[-1], tuple):  # from cross-validation
                    values[f"{data}-{metric}-mean"], values[f"{data}-{metric}-std"] = history[-1]
                else:
                    values[f"{data}-{metric}"] = history[-1]
        self.run.log_metrics(values, step=epoch)
        return False

    def after_training(self, model: Any) -> Any:
        if models.own_rank()[0]:  # every rank has the same model
            return model
        folds = [fold.bst for fold in getattr(model, "cvfolds", ())]
        for index, booster in enumerate(folds or [model]):
            if self.log_model:
                path = Path(self.run.get_outputs_path(f"model-{index}.ubj" if folds else "model.ubj"))
                path.write_bytes(booster.save_raw("ubj"))
                self.run.log_model_ref(path, framework="xgboost")
            if self.log_importance:
                self._log_importance(booster, index)
        first = (folds or [model])[0]
        self.run.log_text("xgboost_config", json.loads(first.save_config()))
        best = {name: kind(first.attr(name)) for name, kind in BEST.items() if first.attr(name) is not None}
        if best:
            self.run.log_outputs(best)
        return model

    def _log_importance(self, booster: Any, step: int) -> None:
        is_linear = json.loads(booster.save_config())["learner"]["gradient_booster"]["name"] == "gblinear"
        scores = booster.get_score(importance_type="weight" if is_linear else self.importance_type)
        ranked = sorted(scores.items(), key=lambda item: item[1], reverse=True)
        self.run.log_plotly_chart("feature_importance", charts.bar_chart(dict(ranked[: self.max_num_features])), step)


def callback(
    log_model: bool = True, log_importance: bool = True, max_num_features: int | None = None, run: Any = None
) -> Callback:
    return Callback(run, log_model, log_importance, max_num_features=max_num_features)


PolyaxonCallback, polyaxon_callback = Callback, callback
