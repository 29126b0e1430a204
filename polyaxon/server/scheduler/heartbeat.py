"""A worker and a monitor serve no port, so a probe looks at the age of a file."""

import contextlib

from django.conf import settings


def beat(part: str) -> None:
    with contextlib.suppress(OSError):  # the probe will notice
        settings.HOME.make()
        (settings.HOME.path / f"{part}.alive").touch()
