"""TensorBoard, on the loopback, over a copy of its runs' event files that `agent.events` keeps up to date."""

import shlex

from polyaxon.spawners.notebook import find_program
from polyaxon.spawners.plan import Launch, LaunchTarget, Replica
from polyaxon.spec.workload import Workload

PRIVATE = """ --load_fast=false --flagfile=/dev/stdin <<FLAGS
--path_prefix=/$POLYAXON_GANG_SECRET
FLAGS"""
"""Keeps the machine's other users out. TensorBoard has no password, so it answers only under a secret path, which `ps`
does not show. Its fast loader would open a port of its own."""


def launch(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    # Several replicas may write event files to one folder at once.
    options = ["--host=127.0.0.1", f"--port={target.address(replica).port}", "--reload_multifile=true"]
    steps = [
        find_program(["tensorboard"], "tensorboard", target),
        f"cd {shlex.quote(target.scripts_path)}/.. || exit",
        f'exec python3 -m agent.events "$program" {shlex.join(options)}' + (PRIVATE if target.one_machine else ""),
    ]
    return Launch("\n".join(steps))
