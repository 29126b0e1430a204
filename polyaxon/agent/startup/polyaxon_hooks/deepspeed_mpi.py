"""Adapts DeepSpeed to ranks that mpirun has started."""

from __future__ import annotations

import functools
import os
from typing import Any

from . import STARTING_ENV
from .replicas import count_replicas


def adapt_discovery(module: Any) -> None:
    """On one machine, the ranks meet at their run's own port. At DeepSpeed's, two runs would join each other."""
    discover, store = module.mpi_discovery, STARTING_ENV.get("POLYAXON_MPI_STORE")

    @functools.wraps(discover)
    def discovering(*args: Any, **kwargs: Any) -> None:
        discover(*args, **kwargs)
        os.environ["MASTER_ADDR"], _, os.environ["MASTER_PORT"] = str(store).rpartition(":")
        # DeepSpeed counts the ranks that have one host name, which here are those of all replicas.
        for name in {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"} & STARTING_ENV.keys():
            os.environ["LOCAL_RANK"] = STARTING_ENV[name]

    if store:
        module.mpi_discovery = discovering


def adapt_backend(module: Any) -> None:
    """On a CPU, DeepSpeed would spend a minute and need a C++ compiler for code that works only within one node."""
    if count_replicas() > 1:
        module.build_shm_op = lambda: None
