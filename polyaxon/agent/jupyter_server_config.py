"""Configures Jupyter, which reads this file through JUPYTER_CONFIG_PATH and prefers it to its other settings."""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
from typing import Any


def configure(config: Any) -> None:
    # Only the proxy knows it. An exported pod has none, so there Jupyter makes one up and prints it.
    if os.environ.get("POLYAXON_GANG_SECRET"):
        config.IdentityProvider.token = os.environ["POLYAXON_GANG_SECRET"]
        config.ServerApp.tornado_settings = {"page_config_hook": _without_token}
    config.ServerApp.base_url = "/"
    config.ServerApp.allow_remote_access = True  # it is about the Host header, which is the proxy's
    if os.environ.get("POLYAXON_KERNEL_TRANSPORT") == "ipc":
        config.KernelManager.transport = "ipc"
        # The sockets lie there. A socket's path may have about 100 bytes, so not under HOME or TMPDIR.
        os.environ["JUPYTER_RUNTIME_DIR"] = folder = tempfile.mkdtemp(prefix="jupyter-", dir="/tmp")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)


def _without_token(handler: object, page_config: dict[str, Any]) -> dict[str, Any]:
    return {**page_config, "token": ""}


if "get_config" in globals():
    configure(globals()["get_config"]())
