"""What a backend can do. Other code asks these questions, and never compares a backend's name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Capabilities:
    name: str
    """The value of POLYAXON_BACKEND that selects it."""
    images: bool = False
    """Replicas run in container images, so images are built for them."""
    pods: bool = False
    """Replicas are Kubernetes pods. They pass the allowlist, mount volumes, and may wait for a node pool."""
    same_machine: bool = False
    """Replicas run on the server's machine. They share its disk and loopback, and get their submitter's variables.

    Such a backend is always reachable.
    """
    usage_interval: float = 5
    """The seconds between two samples of the replicas' CPU and memory use."""
