"""Gives `jax.distributed.initialize` its arguments. JAX finds them only under Slurm, MPI, a Job or on TPUs."""

from __future__ import annotations

import atexit
import contextlib
import functools
import inspect
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from . import STARTING_ENV, exits
from .replicas import count_replicas, in_words, refuse

LOOPBACK = ("127.0.0.1", "localhost")
_at_the_barrier = threading.Event()


def adapt(module: Any) -> None:
    _wrap(module, completed)


def give_defaults(module: Any) -> None:
    """Stands in for JAX's setup on Kubernetes, which reads a Job object that does not exist. It checks nothing."""
    _wrap(module, with_defaults)


def with_defaults(given: dict[str, Any]) -> dict[str, Any]:
    if given.get("cluster_detection_method", "k8s") != "k8s":
        return given
    ours = json.loads(STARTING_ENV["POLYAXON_JAX_DEFAULTS"])
    role, index = ours.pop("coordinator")
    address = os.environ.get("JAX_COORDINATOR_ADDRESS") or json.loads(STARTING_ENV["POLYAXON_CLUSTER"])[role][index]
    arguments = {**ours, "coordinator_address": address, **given}
    arguments.pop("cluster_detection_method", None)
    return arguments


def _wrap(module: Any, complete: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    initialize = module.initialize
    signature = inspect.signature(initialize)

    @functools.wraps(initialize)
    def initialize_in_gang(*args: Any, **kwargs: Any) -> None:
        given = {name: value for name, value in signature.bind(*args, **kwargs).arguments.items() if value is not None}
        arguments = complete(given)
        if "cluster_detection_method" in signature.parameters:
            # In a pod it would ask Kubernetes for a Job, which fails.
            arguments.setdefault("cluster_detection_method", "deactivate")
        _reach_directly(arguments.get("coordinator_address", ""))
        initialize(**arguments)

    module.initialize = initialize_in_gang
    atexit.register(QuickExit())  # it runs before JAX's own handler, which is older
    if not isinstance(sys.exit, exits.Exit):
        sys.exit = exits.Exit()
    exits.on_failure(_limit_the_last_wait)


def completed(given: dict[str, Any]) -> dict[str, Any]:
    """Adds the arguments that the script left out, and refuses one with which JAX would wait in vain."""
    replicas = count_replicas()
    ours: dict[str, Any] = {
        "coordinator_address": os.environ["JAX_COORDINATOR_ADDRESS"],
        "num_processes": int(os.environ["JAX_NUM_PROCESSES"]),
        "process_id": int(STARTING_ENV["JAX_PROCESS_ID"]),
    }
    arguments = {**ours, **given}
    count, address = arguments["num_processes"], arguments["coordinator_address"]
    if count != replicas:
        refuse(
            f"jax.distributed.initialize has num_processes={count}, but {in_words(replicas)}. Leave it out, or"
            " change the number of workers"
        )
    if arguments["process_id"] != ours["process_id"]:
        refuse(
            f"jax.distributed.initialize has process_id={arguments['process_id']}, but this replica is process"
            f" {ours['process_id']}. Leave it out"
        )
    if replicas > 1 and _host(address) in LOOPBACK and _host(STARTING_ENV["JAX_COORDINATOR_ADDRESS"]) not in LOOPBACK:
        refuse(
            f"jax.distributed.initialize has coordinator_address={address}, which no other pod reaches. Leave it out"
        )
    return arguments


class QuickExit:
    """An exit handler that, after an uncaught exception, skips the barrier in which JAX waits for the peers.

    They are waiting for this process, so the run would fail only when the barrier times out, five minutes later.
    """

    has_failed = False

    def __call__(self) -> None:
        _at_the_barrier.set()
        self.has_failed = exits.uncaught() is not None
        if self.has_failed:
            with contextlib.suppress(KeyError, AttributeError):
                atexit.unregister(sys.modules["jax._src.api"].clean_up)

    def __del__(self) -> None:
        """Exits before JAX's client is destroyed, which would also wait. Python drops handlers once all have run."""
        if self.has_failed:
            with contextlib.suppress(OSError, ValueError):
                sys.stdout.flush()
                sys.stderr.flush()
            os._exit(1)


def _limit_the_last_wait(_: SystemExit, code: int) -> None:
    """Ends a process that exits with an error and that its peers do not follow into JAX's barrier."""

    def leave() -> None:
        _at_the_barrier.wait()
        time.sleep(exits.patience())
        os._exit(code)

    threading.Thread(target=leave, daemon=True).start()  # an exit handler may start none


def _reach_directly(address: str) -> None:
    if _host(address) == LOOPBACK[0]:
        os.environ.setdefault("JAX_COORDINATOR_BIND_ADDRESS", address)  # or it listens on every interface
    # gRPC would send the coordinator's traffic to an HTTP proxy. JAX warns of that whenever NO_PROXY is set.
    exceptions = os.environ.get("no_grpc_proxy") or os.environ.get("no_proxy")  # noqa: SIM112
    os.environ["no_grpc_proxy"] = ",".join(filter(None, [exceptions, _host(address)]))  # noqa: SIM112
    with contextlib.suppress(AttributeError):
        sys.modules["jax"].config.update("jax_check_proxy_envs", False)


def _host(address: str) -> str:
    return address.rpartition(":")[0]
