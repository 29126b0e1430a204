"""Masks the job's secrets in `wandb`'s copy of the console, which it writes to files that are among the outputs.

It is done before the client has the text, since its folder may be on the outputs' volume, and its records have
checksums. POLYAXON_MASKED lists the variables, files and folders that hold what the job's log masks.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, AnyStr

MIN_SECRET_LENGTH = 6
URL_LOGIN = re.compile(r"://([^/@:\s]*:([^/@\s]+)|[^/@:\s]{20,})@")


def secrets_in(env: Mapping[str, str]) -> set[str]:
    """Returns each line of the secrets that is long enough to mask, and the login of any that is a URL."""
    places = json.loads(env.get("POLYAXON_MASKED") or "[]")
    values = [value for place in places for value in (_texts_in(place) if place[:1] == "/" else [env.get(place, "")])]
    values += [part for value in values for login in URL_LOGIN.findall(value) for part in login]
    lines = (line.strip() for value in values for line in value.splitlines())
    return {line for line in lines if len(line) >= MIN_SECRET_LENGTH}


class Console:
    """Masks what is written. The end of a write is held back while it may be the start of a secret."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = sorted(secrets, key=len, reverse=True)
        self._held: dict[tuple[Any, str], str] = {}

    def install(self, interface: Any, log_file: Any) -> None:
        """Takes the client's class that sends records, and the one that writes `output.log` in its older modes."""
        publish, finish = interface.publish_output_raw, interface._deliver_exit

        def publishing(sender: Any, stream: str, text: Any, **options: Any) -> None:
            if isinstance(text, bytes):
                text = text.decode(errors="replace")
            text = self.masked(self._held.pop((sender, stream), "") + text)
            end = self._undecided_from(text)
            if text[end:]:
                self._held[sender, stream] = text[end:]
            if end:
                publish(sender, stream, text[:end], **options)

        def finishing(sender: Any, *arguments: Any, **options: Any) -> Any:
            for stream in ("stdout", "stderr"):
                if (sender, stream) in self._held:
                    publish(sender, stream, self._held.pop((sender, stream)))
            return finish(sender, *arguments, **options)

        interface.publish_output_raw, interface._deliver_exit = publishing, finishing
        for owner, name in ((interface, "publish_output"), (interface, "publish_output_logger"), (log_file, "write")):
            if hasattr(owner, name):  # these get whole lines
                setattr(owner, name, self._masking(getattr(owner, name)))

    def masked(self, text: AnyStr) -> AnyStr:
        if isinstance(text, bytes):
            return os.fsencode(self.masked(os.fsdecode(text)))
        for secret in self._secrets:
            text = text.replace(secret, "*" * len(secret))
        return text

    def _masking(self, write: Any) -> Any:
        @functools.wraps(write)
        def masking(owner: Any, *arguments: Any, **options: Any) -> Any:
            return write(owner, *arguments[:-1], *map(self.masked, arguments[-1:]), **options)

        return masking

    def _undecided_from(self, text: str) -> int:
        first = len(text)
        for secret in () if text.endswith("\n") else self._secrets:
            at = text.find(secret[0], max(0, len(text) - len(secret)))
            while 0 <= at < first and not secret.startswith(text[at:]):
                at = text.find(secret[0], at + 1)
            first = min(first, at) if at >= 0 else first
        return first


def _texts_in(path: str) -> Iterator[str]:
    for file in (Path(path), *Path(path).glob("**/*")):
        with contextlib.suppress(OSError):  # such as for a folder
            yield os.fsdecode(file.read_bytes())
