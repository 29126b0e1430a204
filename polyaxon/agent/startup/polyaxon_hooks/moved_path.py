"""Leads a local job to its own copy of a path that its script spells out, such as /var/log/metrics."""

from __future__ import annotations

import builtins
import functools
import io
import json
import os
from typing import Any

ON_ONE_PATH = (
    *("open", "stat", "lstat", "access", "remove", "unlink", "truncate", "utime", "chmod", "chown"),
    *("mkdir", "makedirs", "listdir", "scandir", "rmdir", "chdir", "listxattr", "getxattr", "setxattr"),
)
ON_TWO_PATHS = ("rename", "replace")
KEYWORDS = ("file", "path", "name", "src", "dst")


def install() -> None:
    moved, root = json.loads(os.environ["POLYAXON_MOVED_PATH"])

    def own(path: Any) -> Any:
        text = os.fspath(path) if isinstance(path, os.PathLike) else path
        return root + text if isinstance(text, str) and f"{text}/".startswith(f"{moved}/") else path

    def call(function: Any, paths: int, *arguments: Any, **options: Any) -> Any:
        options = {key: own(value) if key in KEYWORDS else value for key, value in options.items()}
        return function(*map(own, arguments[:paths]), *arguments[paths:], **options)

    def leading(function: Any, paths: int) -> Any:
        # Not a function, which would become a method in the classes of an older pathlib.
        wrapper = functools.update_wrapper(functools.partial(call, function, paths), function)
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            if function in able:
                able.add(wrapper)
        return wrapper

    builtins.open = io.open = leading(io.open, 1)
    for name in ON_ONE_PATH + ON_TWO_PATHS:
        if hasattr(os, name):
            setattr(os, name, leading(getattr(os, name), 1 + (name in ON_TWO_PATHS)))
