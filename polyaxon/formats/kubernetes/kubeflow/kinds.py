"""The kinds of job that are read, and what sets each apart."""

from dataclasses import dataclass

from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.kubernetes.kubeflow.sections import JobSpec, MpiSpec, MxSpec, PyTorchSpec, TfSpec
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import Runtime

VERSIONS = ("v1", "v1beta2", "v1beta1", "v1alpha2")


@dataclass(frozen=True)
class JobKind:
    name: str
    framework: str
    section: type[JobSpec]
    roles_key: str
    roles: tuple[str, ...]
    """In rank order."""
    port_name: str
    port: int
    restart_policy: str = "Never"
    versions: tuple[str, ...] = VERSIONS

    @property
    def runtime(self) -> Runtime:
        return Runtime(self.name.lower())


_MX_ROLES = ("Scheduler", "Worker", "Server", "Tuner", "TunerTracker", "TunerServer")
_TF_ROLES = ("Chief", "Master", "Worker", "PS", "Evaluator")
KINDS = {
    kind.name: kind
    for kind in (
        JobKind("MXJob", "mxnet", MxSpec, "mxReplicaSpecs", _MX_ROLES, "mxjob-port", 9091),
        JobKind("TFJob", "tensorflow", TfSpec, "tfReplicaSpecs", _TF_ROLES, "tfjob-port", 2222),
        JobKind(
            "PyTorchJob",
            "pytorch",
            PyTorchSpec,
            "pytorchReplicaSpecs",
            ("Master", "Worker"),
            "pytorchjob-port",
            23456,
            restart_policy="OnFailure",
        ),
        JobKind(
            "MPIJob",
            "mpi",
            MpiSpec,
            "mpiReplicaSpecs",
            ("Launcher", "Worker"),
            "mpi-port",
            9999,
            versions=(*VERSIONS, "v2beta1"),
        ),
    )
}


def kind_of(at: Cursor) -> JobKind:
    """Stops at once for any other manifest, since every further key would be an error too."""
    name, version = (at / "kind").node.value, (at / "apiVersion").node.value
    kind = KINDS.get(str(name))
    if name == "TrainJob":
        (at / "kind").error(f"a TrainJob is not read yet; write a job of the kind {one_of(reversed(KINDS))}")
    elif not kind:
        advice = did_you_mean(str(name), KINDS) or f"write {one_of(KINDS)}"
        (at / "kind").error(f"{shown(name)} is not a kind of manifest that is read; {advice}")
    elif version not in [f"kubeflow.org/{known}" for known in kind.versions]:
        advice = f"write kubeflow.org/v1, whose spec has {kind.roles_key}"
        (at / "apiVersion").error(f"{shown(version)} is not a version of {name} that is read; {advice}")
    else:
        return kind
    raise at.report.failure()
