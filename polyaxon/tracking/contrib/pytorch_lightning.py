"""The logger for PyTorch Lightning."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .. import Run

# Lightning comes under two names, whose classes do not mix.
_IS_UNIFIED = "lightning.pytorch" in sys.modules or not find_spec("pytorch_lightning")
_PACKAGE = "lightning.pytorch" if _IS_UNIFIED else "pytorch_lightning"
_Logger: Any = import_module(f"{_PACKAGE}.loggers.logger").Logger
_rank_zero_only = import_module(f"{_PACKAGE}.utilities").rank_zero_only


class Callback(_Logger):
    """A logger, for `Trainer(logger=...)`. It takes the options of `Run`. Checkpoints go to the outputs."""

    def __init__(
        self, *args: Any, end_on_finalize: bool = False, prefix: str = "", run: Any = None, **options: Any
    ) -> None:
        super().__init__()
        self._args, self._options, self._run = args, options, run
        self._end_on_finalize, self._prefix = end_on_finalize, prefix and f"{prefix}_"

    @property
    def experiment(self) -> Any:
        """The run. On every rank but the first, it logs nothing."""
        if self._run is None:
            self._run = Run(no_op=True) if _rank_zero_only.rank else Run(*self._args, **self._options)
        return self._run

    @property
    def save_dir(self) -> str:
        return str(self.experiment.get_outputs_path())

    @property
    def name(self) -> str:
        """Empty like `version`, so that a restarted or resumed run finds its checkpoints at the same path."""
        return ""

    @property
    def version(self) -> str:
        return ""

    def log_hyperparams(self, params: Any, *_: Any, **__: Any) -> None:
        if not _rank_zero_only.rank:
            self.experiment.log_params(params)

    def log_metrics(self, metrics: dict[str, Any], step: int | None = None) -> None:
        if not _rank_zero_only.rank:
            self.experiment.log_metrics({self._prefix + name: value for name, value in metrics.items()}, step=step)

    def log_model_summary(self, model: Any, max_depth: int = -1) -> None:
        if not _rank_zero_only.rank:
            summary = import_module(f"{_PACKAGE}.utilities.model_summary").ModelSummary(model, max_depth=max_depth)
            Path(self.experiment.get_outputs_path("model_summary.txt")).write_text(str(summary), encoding="utf-8")

    def finalize(self, status: str) -> None:
        if self._end_on_finalize and self._run is not None:
            self._run.end("failed" if status == "failed" else None)
            self._run = None


PolyaxonCallback = PolyaxonLogger = Callback
