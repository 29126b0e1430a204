"""Touches the file whose age a liveness probe reads, since a worker and a monitor serve no port."""

import contextlib

from django.conf import settings


def beat(part: str) -> None:
    with contextlib.suppress(OSError):  # the probe will notice
        settings.HOME.make()
        (settings.HOME.path / f"{part}.alive").touch()
