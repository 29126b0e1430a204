"""Finds the spawner for a Spec."""

from polyaxon.spawners import build, horovod, mpi, mxnet, notebook, pytorch, roles, tensorboard, tensorflow
from polyaxon.spawners.kubeflow import mpijob, mxjob, pytorchjob, tfjob
from polyaxon.spawners.plan import Launch, Plan, Spawner, master_decides, replicas_of
from polyaxon.spawners.strict_shell import script_of
from polyaxon.spec.model import Kind, Spec, Wiring

SPAWNERS = {
    Wiring.NONE: Spawner(master_decides, lambda spec, replica, site: Launch(script_of(spec, replica, site))),
    Wiring.PYTORCH: Spawner(master_decides, pytorch.launch),
    Wiring.TENSORFLOW: Spawner(tensorflow.duty, tensorflow.launch),
    Wiring.MXNET: Spawner(mxnet.duty, mxnet.launch),
    Wiring.HOROVOD: Spawner(mpi.duty, horovod.launch),
    Wiring.MPI: Spawner(mpi.duty, mpi.launch),
    Wiring.ROLES: Spawner(roles.duty, roles.launch),
    Wiring.MXJOB: Spawner(mxjob.duty, mxjob.launch),
    Wiring.TFJOB: Spawner(tfjob.duty, tfjob.launch),
    Wiring.PYTORCHJOB: Spawner(pytorchjob.duty, pytorchjob.launch),
    Wiring.MPIJOB: Spawner(mpijob.duty, mpijob.launch),
}
WITH_OUR_COMMAND = {
    Kind.BUILD: Spawner(master_decides, build.launch),
    Kind.NOTEBOOK: Spawner(master_decides, notebook.launch),
    Kind.TENSORBOARD: Spawner(master_decides, tensorboard.launch),
}


def make_plan(spec: Spec) -> Plan:
    return Plan(spec, replicas_of(spec), WITH_OUR_COMMAND.get(spec.kind) or SPAWNERS[spec.wiring])
