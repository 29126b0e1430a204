"""Names a logger's metrics. Loggers tell curves with the same tag apart by their folders, and so must the names."""

from __future__ import annotations

import os
import re
from collections.abc import Callable

SPLIT = re.compile(r"train(ing)?|val(id|idation)?|eval(uation)?|test(ing)?", re.IGNORECASE)
HPARAMS_FOLDER = re.compile(r"\d{10}\.\d+")
"""The folder of `add_hparams`, which is named by the time."""


class Names:
    def __init__(self, shown: Callable[[str], str], has_log: Callable[[str], bool], warn: Callable[[str], None]):
        """Takes `shown`, which gives a folder's path as users know it, and `has_log`, which is asked of a folder."""
        self._shown, self._has_log, self._warn = shown, has_log, warn
        self._names: dict[tuple[str, str], str] = {}
        self._taken: set[str] = set()
        self._has_warned = False

    def of(self, folder: str, tag: str) -> str:
        if (folder, tag) not in self._names:
            name = self._names[folder, tag] = self._choose(folder, tag)
            self._taken.add(name)
        return self._names[folder, tag]

    def _choose(self, folder: str, tag: str) -> str:
        parts = self._shown(folder).split("/")
        usual = name = self._in_group(folder, tag) or tag
        if name == tag and SPLIT.fullmatch(parts[-1]) and not tag.lower().startswith(f"{parts[-1].lower()}/"):
            usual = name = f"{parts.pop()}/{tag}"
        if name in self._taken and HPARAMS_FOLDER.fullmatch(parts[-1]):  # whose name would differ in every run
            usual = name = f"hparams/{tag}"
        while name in self._taken:
            name = f"{parts.pop() if parts else 'other'}/{name}"
        if name != usual and not self._has_warned:
            self._has_warned = True
            self._warn(f"several of its log folders have {usual}, so that of {self._shown(folder)} is stored as {name}")
        return name

    def _in_group(self, folder: str, tag: str) -> str | None:
        """Names a curve of `add_scalars`, which gets the folder TAG_KEY from PyTorch and TAG/KEY from tensorboardX."""
        for start in (f"/{tag.replace('/', '_')}_", f"/{tag}/"):
            above, found, key = folder.rpartition(start)
            if found and key and self._has_log(os.path.normpath(above)):
                return f"{tag}/{key}"
        return None
