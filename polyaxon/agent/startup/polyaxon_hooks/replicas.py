"""The number of replicas, and the refusal of a script that does not fit it."""

from __future__ import annotations

import json
import os

from . import STARTING_ENV


def count_replicas() -> int:
    cluster, role = json.loads(STARTING_ENV["POLYAXON_CLUSTER"]), STARTING_ENV.get("POLYAXON_TRAINING_ROLE")
    return len(cluster[role]) if role else sum(map(len, cluster.values()))


def in_words(replicas: int) -> str:
    return f"this run has {replicas} replica{'s' * (replicas > 1)}"


def refuse(sentence: str) -> None:
    """Ends the script with an exception, whose words become the run's message."""
    if os.environ.get("POLYAXON_CHECK_COUNTS") != "0":
        raise RuntimeError(sentence)
