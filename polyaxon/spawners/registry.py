"""Lists the spawners, and makes a Workload's Plan with the right one."""

import shlex

from polyaxon.spawners import horovod, kubeflow, mpi, mxnet, nni, pytorch, services, tensorflow
from polyaxon.spawners.plan import (
    Duty,
    Launch,
    LaunchTarget,
    Plan,
    Replica,
    Runtime,
    Spawner,
    master_leads,
    replicas_of,
)
from polyaxon.spawners.strict_shell import script_of
from polyaxon.spec.kinds import Kind
from polyaxon.spec.workload import Workload


def _launch_script(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    return Launch(script_of(spec, replica, target))


def _launch_builder(spec: Workload, replica: Replica, target: LaunchTarget) -> Launch:
    return Launch(f"sh {shlex.quote(target.scripts_path)}/build.sh")


def _no_leader(spec: Workload, replica: Replica) -> Duty:
    """Leaves the result to the roles' completion policies. The other replicas are then stopped."""
    return Duty.SERVICE


SPAWNERS = {
    Runtime.NONE: Spawner(master_leads, _launch_script),
    Runtime.PYTORCH: Spawner(master_leads, pytorch.launch),
    Runtime.TENSORFLOW: Spawner(tensorflow.duty, tensorflow.launch),
    Runtime.MXNET: Spawner(mxnet.duty, mxnet.launch),
    Runtime.HOROVOD: Spawner(mpi.duty, horovod.launch),
    Runtime.MPI: Spawner(mpi.duty, mpi.launch),
    Runtime.ROLES: Spawner(_no_leader, _launch_script),
    Runtime.NNI: Spawner(_no_leader, nni.launch),
    Runtime.MXJOB: Spawner(kubeflow.mxjob_duty, kubeflow.launch_mxjob),
    Runtime.TFJOB: Spawner(kubeflow.tfjob_duty, kubeflow.launch_tfjob),
    Runtime.PYTORCHJOB: Spawner(kubeflow.pytorchjob_duty, kubeflow.launch_pytorchjob),
    Runtime.MPIJOB: Spawner(kubeflow.mpijob_duty, kubeflow.launch_mpijob),
}
SPAWNERS_BY_KIND = {
    Kind.BUILD: Spawner(master_leads, _launch_builder),
    Kind.NOTEBOOK: Spawner(master_leads, services.launch_notebook),
    Kind.TENSORBOARD: Spawner(master_leads, services.launch_tensorboard),
}
"""For the kinds that run a command of the platform's, and none of the user's."""


def make_plan(spec: Workload) -> Plan:
    return Plan(spec, replicas_of(spec), SPAWNERS_BY_KIND.get(spec.kind) or SPAWNERS[Runtime(spec.runtime)])
