"""Finds the spawner for a Workload."""

from polyaxon.spawners import build, horovod, mpi, mxnet, notebook, pytorch, roles, tensorboard, tensorflow
from polyaxon.spawners.kubeflow import mpijob, mxjob, pytorchjob, tfjob
from polyaxon.spawners.plan import Launch, Plan, Spawner, master_leads, replicas_of
from polyaxon.spawners.strict_shell import script_of
from polyaxon.spec.kinds import Kind
from polyaxon.spec.workload import Runtime, Workload

SPAWNERS = {
    Runtime.NONE: Spawner(master_leads, lambda spec, replica, site: Launch(script_of(spec, replica, site))),
    Runtime.PYTORCH: Spawner(master_leads, pytorch.launch),
    Runtime.TENSORFLOW: Spawner(tensorflow.duty, tensorflow.launch),
    Runtime.MXNET: Spawner(mxnet.duty, mxnet.launch),
    Runtime.HOROVOD: Spawner(mpi.duty, horovod.launch),
    Runtime.MPI: Spawner(mpi.duty, mpi.launch),
    Runtime.ROLES: Spawner(roles.duty, roles.launch),
    Runtime.MXJOB: Spawner(mxjob.duty, mxjob.launch),
    Runtime.TFJOB: Spawner(tfjob.duty, tfjob.launch),
    Runtime.PYTORCHJOB: Spawner(pytorchjob.duty, pytorchjob.launch),
    Runtime.MPIJOB: Spawner(mpijob.duty, mpijob.launch),
}
WITH_OUR_COMMAND = {
    Kind.BUILD: Spawner(master_leads, build.launch),
    Kind.NOTEBOOK: Spawner(master_leads, notebook.launch),
    Kind.TENSORBOARD: Spawner(master_leads, tensorboard.launch),
}


def make_plan(spec: Workload) -> Plan:
    return Plan(spec, replicas_of(spec), WITH_OUR_COMMAND.get(spec.kind) or SPAWNERS[spec.runtime])
