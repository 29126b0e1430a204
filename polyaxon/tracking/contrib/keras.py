"""The callback for Keras."""

from __future__ import annotations

import contextlib
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

from .. import get_or_create_run, models
from ..notices import warn_once

if "tensorflow" in sys.modules:  # its Keras may be the older tf_keras
    from tensorflow import keras
else:
    import keras


class Callback(keras.callbacks.Callback):
    """Logs each epoch's metrics, and saves the best model by `monitor`, or else the last."""

    def __init__(
        self,
        run: Any = None,
        metrics: list[str] | None = None,
        log_model: bool = True,
        save_weights_only: bool = False,
        log_best_prefix: str = "best",
        mode: str = "auto",
        monitor: str = "val_loss",
        use_store_path: bool = False,
        model_ext: str = "",
    ) -> None:
        super().__init__()
        self.run: Any = get_or_create_run(run)
        self.metrics, self.monitor, self.log_best_prefix = metrics, monitor, log_best_prefix
        self.log_model, self.save_weights_only = log_model, save_weights_only
        if not model_ext and hasattr(keras, "ops"):  # Keras 3 tells the format by the name
            model_ext = ".weights.h5" if save_weights_only else ".keras"
        self.filepath = self.run.get_outputs_path(f"model{model_ext}")
        grows = any(word in monitor for word in ("acc", "auc", "fmeasure", "f1", "precision", "recall"))
        self._sign = -1 if mode == "max" or (mode != "min" and grows) else 1
        self.best = self._sign * math.inf

    def on_train_begin(self, logs: Any = None) -> None:
        optimizer = self.model.optimizer
        params = {"num_layers": len(self.model.layers), "optimizer_name": type(optimizer).__name__}
        for name, attribute in (("optimizer_lr", "learning_rate"), ("optimizer_epsilon", "epsilon")):
            with contextlib.suppress(Exception):  # it has none, or a schedule
                value = getattr(optimizer, attribute)
                params[name] = float(f"{float(value.numpy() if hasattr(value, 'numpy') else value):.7g}")
        self.run.log_inputs(**params)
        lines: list[str] = []
        with contextlib.suppress(ValueError, OSError):  # it is not built yet
            self.model.summary(print_fn=lambda line, **_: lines.append(line))
            Path(self.run.get_outputs_path("model_summary.txt")).write_text("\n".join(lines), encoding="utf-8")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs = logs or {}
        values = {name: value for name, value in logs.items() if not self.metrics or name in self.metrics}
        current = logs.get(self.monitor)
        if current is not None and self._sign * current < self._sign * self.best:
            self.best, prefix = current, self.log_best_prefix
            values.update({f"{prefix}_{self.monitor}": current, f"{prefix}_epoch": epoch} if prefix else {})
            self._save()
        self.run.log_metrics(values, step=epoch)

    def on_train_end(self, logs: Any = None) -> None:
        if self.best == self._sign * math.inf:
            self._save()
        if self.log_model and not models.own_rank()[0]:
            self.run.log_model_ref(self.filepath, name="model", framework="keras")

    def _save(self) -> None:
        if not self.log_model:
            return
        # Saving may be a collective operation, so every rank does it. Only the first one's file is kept.
        with tempfile.TemporaryDirectory() as spare:
            path = str(Path(spare, Path(self.filepath).name)) if models.own_rank()[0] else self.filepath
            try:
                (self.model.save_weights if self.save_weights_only else self.model.save)(path, overwrite=True)
            except (ImportError, NotImplementedError, TypeError) as error:
                warn_once(f"Keras cannot save this model, so it is not kept: {error}")
                self.log_model = False


PolyaxonCallback = PolyaxonKerasCallback = Callback
