"""Gives a job our tracking library under the names by which scripts import the original Polyaxon's.

An image may have the original `polyaxon` and `traceml` installed, whose tracking would look for a server of theirs.
Their other modules stay as they are.
"""

from __future__ import annotations

import os
import sys

# It runs before every script, so it does not spend time on importing pathlib or typing.
# ruff: noqa: PTH110, PTH118
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

OURS = "polyaxon.tracking"
ALIASES = {"traceml.tracking": OURS, "traceml.run": f"{OURS}.run", "traceml.integrations": f"{OURS}.contrib"}


class LibraryFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != OURS and name.partition(".")[0] != "traceml":
            return None
        from importlib.machinery import ModuleSpec, PathFinder

        copies = [folder for folder in (os.path.join(entry, "polyaxon") for entry in sys.path) if _is_ours(folder)]
        if not copies:
            return None
        if name == OURS:  # an installed release of our own stays whole
            return None if any(map(_is_ours, path or ())) else PathFinder.find_spec(name, copies)
        if name == "traceml":
            return None if PathFinder.find_spec(name) else ModuleSpec(name, None, is_package=True)
        for alias, real in ALIASES.items():
            if f"{name}.".startswith(f"{alias}."):
                loader: Any = AliasLoader(real + name[len(alias) :])
                return ModuleSpec(name, loader)
        return None


class AliasLoader:
    """Puts another module in the place of the one that is imported, so that both names share one run."""

    def __init__(self, real: str) -> None:
        self._real = real

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        from importlib import import_module

        sys.modules[module.__name__] = import_module(self._real)


def _is_ours(package: str) -> bool:
    return os.path.exists(os.path.join(package, "tracking", "outbox.py"))
