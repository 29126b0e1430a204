"""Prints MLflow's "View run" link in a job. The client's own would hold the token, and an address that is for pods."""

from __future__ import annotations

import os
import sys
from typing import Any


def adapt(module: Any) -> None:
    client, pages = module.TrackingServiceClient, os.environ.get("POLYAXON_UI_URL")
    original, token = getattr(client, "_log_url", None), os.environ.get("POLYAXON_JOB_TOKEN")
    if not (original and pages and token):  # early releases print no links
        return

    def log_url(self: Any, run_id: str) -> None:
        if f":{token}@" not in self.tracking_uri:
            original(self, run_id)
            return
        run = self.get_run(run_id).info
        line = f"View run {run.run_name} at: {pages}/mlflow/experiments/{run.experiment_id}/runs/{run_id}/\n"
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        sys.stdout.write(line.encode(encoding, "replace").decode(encoding))

    client._log_url = log_url
