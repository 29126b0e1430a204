"""What scripts for Polyaxon 1.1 and 2.x ask before they call `tracking.init`. The server's settings are elsewhere."""

from types import SimpleNamespace

from ..tracking import job

CLIENT_CONFIG = SimpleNamespace(is_managed=job.is_managed(), is_offline=job.is_offline(), no_op=job.is_no_op())
