"""Lists the spawners, and makes a Workload's Plan with the right one."""

import shlex

from polyaxon.spawners import (
    batches,
    horovod,
    jax,
    kubeflow,
    mpi,
    mxnet,
    nni,
    pytorch,
    ray,
    services,
    tensorflow,
    trainjob,
    wandb,
    xgboost,
)
from polyaxon.spawners.plan import Duty, Launch, LaunchTarget, Plan, Replica, Runtime, Spawner, replicas_of, script_of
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
    Runtime.NONE: Spawner(_launch_script),
    Runtime.PYTORCH: Spawner(pytorch.launch),
    Runtime.TENSORFLOW: Spawner(tensorflow.launch, tensorflow.duty),
    Runtime.MXNET: Spawner(mxnet.launch, mxnet.duty),
    Runtime.HOROVOD: Spawner(horovod.launch, mpi.duty),
    Runtime.JAX: Spawner(jax.launch),
    Runtime.XGBOOST: Spawner(xgboost.launch),
    Runtime.RAY: Spawner(ray.launch, ray.duty),
    Runtime.MPI: Spawner(mpi.launch, mpi.duty),
    Runtime.ROLES: Spawner(_launch_script, _no_leader),
    Runtime.NNI: Spawner(nni.launch, _no_leader),
    Runtime.WANDB: Spawner(wandb.launch),
    Runtime.MXJOB: Spawner(kubeflow.launch_mxjob, kubeflow.mxjob_duty),
    Runtime.TFJOB: Spawner(kubeflow.launch_tfjob, kubeflow.tfjob_duty),
    Runtime.PYTORCHJOB: Spawner(kubeflow.launch_pytorchjob, kubeflow.pytorchjob_duty),
    Runtime.MPIJOB: Spawner(kubeflow.launch_mpijob, kubeflow.mpijob_duty),
    Runtime.JOB: Spawner(batches.launch, batches.duty, batches.job_identity),
    Runtime.JOBSET: Spawner(batches.launch, batches.duty, batches.jobset_identity),
    Runtime.TRAINJOB: Spawner(trainjob.launch, batches.duty, batches.jobset_identity),
}
SPAWNERS_BY_KIND = {
    Kind.BUILD: Spawner(_launch_builder),
    Kind.NOTEBOOK: Spawner(services.launch_notebook),
    Kind.TENSORBOARD: Spawner(services.launch_tensorboard),
}
"""The spawners of the kinds that run a command of the platform's, and none of the user's."""
SET_BY_SPAWNERS = (
    r"MASTER_(ADDR|PORT)|GLOO_SOCKET_IFNAME|JUPYTER_CONFIG_PATH|(NNI|FC|FB|OMPI_MCA|PRTE_MCA)_\w+"
    r"|(I_MPI_)?HYDRA_(LAUNCHER\w*|ENV|HOST_FILE)|JAX_(COORDINATOR_\w+|NUM_PROCESSES|PROCESS_ID)"
    r"|RAY_(ADDRESS|AUTH_MODE|AUTH_TOKEN)|WANDB_(SWEEP_ID|SWEEP_PARAM_PATH|RUN_ID)"
)
"""Matches the variables that a job must not pass on to a run that it submits."""


def make_plan(spec: Workload) -> Plan:
    if spec.kind.traits.serves_own_program:
        return Plan(spec, replicas_of(spec), Spawner(services.launch_service))
    return Plan(spec, replicas_of(spec), SPAWNERS_BY_KIND.get(spec.kind) or SPAWNERS[Runtime(spec.runtime)])
