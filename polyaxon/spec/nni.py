"""What a trial of NNI needs, beyond its roles."""

from polyaxon.spec.attachments import Nfs
from polyaxon.spec.fields import Frozen

FINAL_METRIC = "default"
INTERMEDIATE_METRIC = "intermediate"


class AzureShare(Frozen):
    account: str
    share: str
    key: str
    """The key's name in the vault, and so the name of the catalogue's secret that stands in for it."""


class Storage(Frozen):
    """One of the three."""

    nfs: Nfs | None = None
    azure: AzureShare | None = None
    claim_path: str | None = None
    """NNI names no claim, only where it is mounted."""


class Nni(Frozen):
    parameters: str = "{}"
    """As JSON text, since a database does not keep the order of a map and a trial may depend on it."""
    role_names: dict[str, str] = {}
    """Each task role's name as it was written. The `local` service has none."""
    storage: Storage | None = None
    group: int = 0
    sequence: int = 0
    """The trial's number in that group."""
