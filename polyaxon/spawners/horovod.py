"""Horovod: MPI with the master as launcher, and with mpirun supplied when the command has none."""

import re
import shlex

from polyaxon.spawners import mpi
from polyaxon.spawners.plan import Launch, LaunchTarget, Replica, script_of
from polyaxon.spec.workload import Workload

MPIRUN = re.compile(r"(?<![\w.-])(mpirun|mpiexec)(\.hydra|\.mpich|\.openmpi)?\s")
HOROVODRUN = re.compile(r"(?<![\w.-])horovodrun(?=[\s\\]+-)")
HOSTS_OPTION = re.compile(r"\s(-H|--hosts|--?hostfile|--host-discovery-script)\b")


def launch(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    return mpi.launch_script(across_replicas(script_of(spec, replica, target)), spec, replica, target)


def across_replicas(script: str) -> str:
    if HOROVODRUN.search(script):
        # It reads no default hostfile, and would put every rank on the master.
        return script if HOSTS_OPTION.search(script) else HOROVODRUN.sub('horovodrun -H "$POLYAXON_MPI_HOSTS"', script)
    if MPIRUN.search(script):
        return script
    return f'exec mpirun -n "$POLYAXON_MPI_SIZE" "$(command -v bash || command -v sh)" -c {shlex.quote(script)}'
