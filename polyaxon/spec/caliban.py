"""What `polyaxon submit` leaves to the cluster profile and to vetting."""

from polyaxon.spec.fields import Frozen


class Caliban(Frozen):
    spot_nodes: bool = True
    """Whether it may run on them. It never has to."""
    spot_tpu: bool = True
    forced: bool = False
    """It is accepted even if the cluster could not run it as it is now."""
