"""Adapts MLflow's client where it logs to the job's own server."""

from __future__ import annotations

import os
import sys
from typing import Any

from .ranks import MPI_RANKS, _rank_in_group

RANK_0_TAG = "polyaxon.isRank0"


def adapt(module: Any) -> None:
    token = os.environ.get("POLYAXON_JOB_TOKEN")
    if token:
        _print_links(module.TrackingServiceClient, f":{token}@")
        _tell_rank(module.TrackingServiceClient, f":{token}@")


def _print_links(client: Any, login: str) -> None:
    """Prints the "View run" link. The client's own would hold the token, and an address that is for pods."""
    original, pages = getattr(client, "_log_url", None), os.environ.get("POLYAXON_UI_URL")
    if not (original and pages):  # early releases print no links
        return

    def log_url(self: Any, run_id: str) -> None:
        if login not in self.tracking_uri:
            original(self, run_id)
            return
        run = self.get_run(run_id).info
        line = f"View run {run.run_name} at: {pages}/mlflow/experiments/{run.experiment_id}/runs/{run_id}/\n"
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        sys.stdout.write(line.encode(encoding, "replace").decode(encoding))

    client._log_url = log_url


def _tell_rank(client: Any, login: str) -> None:
    """Says with each new run whether rank 0 begins it, since the ranks of a replica look alike to the server."""
    original = client.create_run

    def create_run(
        self: Any, experiment_id: Any, start_time: Any = None, tags: Any = None, *rest: Any, **named: Any
    ) -> Any:
        if login in self.tracking_uri:
            tags = {**(tags or {}), RANK_0_TAG: str(_is_rank_0())}
        return original(self, experiment_id, start_time, tags, *rest, **named)

    client.create_run = create_run


def _is_rank_0() -> bool:
    """Asks the variables too, which are there before a process group is. A process that is no rank counts as 0."""
    return not _rank_in_group() and all(
        os.environ.get(name, "0") in ("0", "-1") for name in ("RANK", "LOCAL_RANK", *MPI_RANKS)
    )
