"""The callback for fastai 2."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from fastai.callback import core
from fastai.learner import Recorder

from .. import get_or_create_run
from ..notices import warn_once


class Callback(core.Callback):
    """Logs each batch's loss and hyperparameters, and each epoch's metrics."""

    order = Recorder.order + 20  # after SaveModelCallback too
    remove_on_fetch = True

    def __init__(self, log_model: bool = False, run: Any = None) -> None:
        super().__init__()
        self.log_model, self.plx_step, self.plx_fit_start = log_model, 0, 0
        self.plx_run: Any = get_or_create_run(run)

    def before_fit(self) -> None:
        self.plx_fit_start = self.plx_step

    def after_batch(self) -> None:
        if not self.learn.training or hasattr(self.learn, "lr_finder"):
            return
        if not self._has_trained():
            self.plx_run.log_inputs(n_epoch=self.learn.n_epoch, model_class=type(self.learn.model).__name__)
            summary = Path(self.plx_run.get_outputs_path("model_summary.txt"))
            summary.write_text(repr(self.learn.model), encoding="utf-8")
        self.plx_step += 1
        hypers = {f"hypers_{name}": value for name, value in self.learn.opt.hypers[-1].items()}
        losses = {"smooth_loss": self.learn.smooth_loss, "raw_loss": self.learn.loss}
        self.plx_run.log_metrics({**losses, "train_iter": self.learn.train_iter, **hypers}, step=self.plx_step)

    def after_epoch(self) -> None:
        if self._has_trained():
            pairs = zip(self.learn.recorder.metric_names, self.learn.recorder.log)
            values = {name: value for name, value in pairs if name not in ("epoch", "time") and value is not None}
            self.plx_run.log_metrics(values, step=self.plx_step)

    def _has_trained(self) -> bool:
        """Says whether this is a fit. A validation or a prediction has the same events, and a log of another shape."""
        return self.plx_step > self.plx_fit_start

    def after_fit(self) -> None:
        if not (self.log_model and self._has_trained()):
            return
        path = getattr(getattr(self.learn, "save_model", None), "last_saved_path", None)
        if path:
            self.plx_run.log_model(path, framework="fastai")
        else:
            warn_once("log_model keeps the file that SaveModelCallback has saved, and there is none")


PolyaxonCallback = PolyaxonFastaiCallback = Callback
