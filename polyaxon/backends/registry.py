"""Lists the backends. It loads none of their libraries, so the command line can use it too."""

from polyaxon.backends import kubernetes, local
from polyaxon.backends.capabilities import Capabilities

BACKENDS = {backend.name: backend for backend in (local.CAPABILITIES, kubernetes.CAPABILITIES)}
DEFAULT = local.CAPABILITIES.name


def capabilities(backend: str) -> Capabilities:
    """Returns those of the named backend. An unknown name, such as an external run's, has none."""
    return BACKENDS.get(backend) or Capabilities(backend)
