"""Records a job's Python packages, and adapts a framework to the gang that it runs in, where variables alone cannot.

A job imports this package as `polyaxon_hooks` whenever Python starts. So it imports nothing that Python has not loaded
already, and a hook's own module is read only once its framework is.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

HOOKS: dict[str, dict[str, str]] = {
    "pytorch": {
        "torch.distributed.rendezvous": "pytorch.adapt_rendezvous",
        "torch.distributed.launcher.api": "pytorch.adapt_torchrun",
        "accelerate.state": "accelerate.adapt_state",
        "accelerate.commands.launch": "accelerate.adapt_launcher",
        "transformers.trainer_utils": "transformers.adapt_checkpoints",
        "deepspeed.comm.torch": "deepspeed.adapt_backend",
        "deepspeed.launcher.runner": "deepspeed.adapt_launcher",
        "lightning.fabric.fabric": "lightning.adapt_fabric",
        "lightning.fabric.plugins.environments.lightning": "lightning.adapt_environment",
        "lightning.fabric.strategies.launchers.subprocess_script": "lightning.adapt_launcher",
        "lightning.pytorch.strategies.launchers.subprocess_script": "lightning.adapt_launcher",
        "lightning.pytorch.trainer.trainer": "lightning.adapt_trainer",
        "lightning_fabric.fabric": "lightning.adapt_fabric",
        "lightning_fabric.plugins.environments.lightning": "lightning.adapt_environment",
        "lightning_fabric.strategies.launchers.subprocess_script": "lightning.adapt_launcher",
        "pytorch_lightning.strategies.launchers.subprocess_script": "lightning.adapt_launcher",
        "pytorch_lightning.trainer.trainer": "lightning.adapt_trainer",
    },
    "jax": {"jax.distributed": "jax_distributed.adapt"},
    "mpi": {
        "deepspeed.comm.comm": "deepspeed_mpi.adapt_discovery",
        "deepspeed.comm.torch": "deepspeed_mpi.adapt_backend",
    },
    "jax-defaults": {"jax.distributed": "jax_distributed.give_defaults"},
    "xgboost": {"xgboost": "xgboost_collective.adapt"},
}
"""For each value of POLYAXON_HOOKS, which a spawner sets: the `file.function` to call with a module once it has run."""
STARTING_ENV: dict[str, str] = {}
"""The variables as this process got them, before its script changed any."""


def install() -> None:
    from . import ranks

    if "POLYAXON_PRIVATE_PORT" in os.environ:
        from . import private_port

        private_port.adapt(__import__("socket"))
    ranks.install()
    if "POLYAXON_SNAPSHOT" in os.environ:
        import json

        from .snapshot import SnapshotFinder

        SnapshotFinder(**json.loads(os.environ["POLYAXON_SNAPSHOT"])).install()
    if "POLYAXON_LOCAL_NAMES" in os.environ:
        from . import local_names

        local_names.install()
    if "POLYAXON_MOVED_PATH" in os.environ:
        from . import moved_path

        moved_path.install()
    install_tracking()
    hooks = HOOKS.get(os.environ.get("POLYAXON_HOOKS", ""))
    if hooks:
        STARTING_ENV.update(os.environ)
        sys.meta_path.insert(0, HookFinder(hooks))


def install_tracking() -> None:
    spool = os.environ.get("POLYAXON_AGENT_SPOOL") or os.environ.get("POLYAXON_SPOOL")
    if spool:
        from .library_imports import LibraryFinder
        from .provenance import record_python

        sys.meta_path.insert(0, LibraryFinder())
        record_python(spool)
        STARTING_ENV.update(os.environ)
        trackers = {"wandb": "wandb_client.adapt", "mlflow.tracking._tracking_service.client": "mlflow_client.adapt"}
        if "POLYAXON_PUSHES_WITH" in os.environ:
            trackers[os.environ["POLYAXON_PUSHES_WITH"].rpartition(".")[0]] = "pushed_metrics.adapt"
        sys.meta_path.insert(0, HookFinder(trackers))
    if spool and "POLYAXON_SHARES_FOLDERS" in os.environ:
        from . import writers

        writers.install()


class HookFinder:
    """An import finder that asks the others, and has a module's hook called after the module has run."""

    def __init__(self, hooks: dict[str, str]) -> None:
        self._hooks = hooks
        self._finding: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._hooks or name in self._finding or name in sys.modules:
            return None
        from importlib.util import find_spec

        self._finding.add(name)  # the search comes past this finder again
        try:
            spec = find_spec(name)
        finally:
            self._finding.discard(name)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = HookLoader(spec.loader, self._hooks[name])  # type: ignore[assignment]
        return spec


class HookLoader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, loader: Any, hook: str) -> None:
        self._loader, self._hook = loader, hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        from importlib import import_module

        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        file, function = self._hook.split(".")
        try:
            getattr(import_module(f"{__name__}.{file}"), function)(module)
        except AttributeError as error:  # a release that we do not know may well work without the hook
            sys.stderr.write(f"polyaxon: this version of {module.__name__} is not adapted to the replicas: {error}\n")
