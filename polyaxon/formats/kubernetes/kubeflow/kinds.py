"""The kinds of job that are read, and what sets each apart."""

from dataclasses import dataclass

from polyaxon.formats.core.report import Cursor
from polyaxon.formats.kubernetes.kubeflow.sections import JobSpec, MpiSpec, MxSpec, PyTorchSpec, TfSpec
from polyaxon.spawners.plan import Runtime
from polyaxon.spec.scalars import shown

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
    """Stops at once for another version, since every further key would be an error too."""
    kind, version = KINDS[str((at / "kind").node.value)], (at / "apiVersion").node.value
    if version in [f"kubeflow.org/{known}" for known in kind.versions]:
        return kind
    advice = f"write kubeflow.org/v1, whose spec has {kind.roles_key}"
    (at / "apiVersion").error(f"{shown(version)} is not a version of {kind.name} that is read; {advice}")
    raise at.report.failure()
