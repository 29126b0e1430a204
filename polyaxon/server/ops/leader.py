"""What the database says of the monitor that is at work."""

from typing import NamedTuple

from django.db.models.functions import Now

from polyaxon.server.scheduler.models import Leadership


class Leader(NamedTuple):
    name: str
    silence: float
    """Seconds since it last renewed its leadership."""


def leader() -> Leader | None:
    """None until a monitor has run."""
    if not (row := Leadership.objects.values_list("holder", "renewed_at", Now()).first()):
        return None
    name, renewed_at, now = row
    return Leader(name, max((now - renewed_at).total_seconds(), 0))
