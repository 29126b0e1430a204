"""The options of a Kubeflow job that its spawner needs. All else has a place in the common Workload."""

from polyaxon.spec.fields import Frozen

TUNER_KEY = "tuner-server-key"
"""The annotation that names a TVM server to its tracker."""


class Elastic(Frozen):
    """PyTorch's rendezvous."""

    min_replicas: int
    max_replicas: int
    backend: str = "c10d"
    host: str | None = None
    port: int | None = None
    id: str | None = None
    conf: dict[str, str] = {}
    max_restarts: int | None = None
    standalone: bool = False


class Kubeflow(Frozen):
    needs_all_workers: bool = False
    has_dynamic_workers: bool = False
    processes_per_node: str = "auto"
    elastic: Elastic | None = None
    slots_per_worker: int = 1
    launcher_is_worker: bool = False
    mpi_implementation: str = "OpenMPI"
