"""Reads the secrets that a pod's command can see, so that they can be kept out of its log."""

import asyncio
import base64
import json
from collections.abc import Awaitable, Callable, Iterable

from polyaxon.backends.base import Attempt, Rejected, Unavailable
from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.client.api import READ_TIMEOUT, NotFound
from polyaxon.backends.kubernetes.client.streams import Streams
from polyaxon.backends.kubernetes.naming import Object
from polyaxon.backends.kubernetes.observe import pods
from polyaxon.storage.logs.masking import maskable_values

HiddenValues = Callable[[Attempt], Awaitable[Iterable[str]]]
"""Returns the values in a gang's own Secret that are to be masked. It needs no permission in the cluster."""


async def none_hidden(attempt: Attempt) -> Iterable[str]:
    return ()


def secrets_of(pod: Object, installation: str) -> list[str]:
    """Returns the names of the secrets that the main container can read, except for the gang's own."""
    main = pods.container_spec(pod, naming.MAIN)
    mounted = {mount["name"] for mount in main.get("volumeMounts", [])}
    volumes = [volume for volume in pod["spec"].get("volumes", []) if volume["name"] in mounted]
    projected = [source for volume in volumes for source in volume.get("projected", {}).get("sources", [])]
    references = [variable.get("valueFrom", {}) for variable in main.get("env", [])]
    names = {
        *(source["secretKeyRef"]["name"] for source in references if "secretKeyRef" in source),
        *(source["secret"]["name"] for source in projected if "secret" in source),
        *(source["secretRef"]["name"] for source in main.get("envFrom", []) if "secretRef" in source),
        *(volume["secret"]["secretName"] for volume in volumes if "secret" in volume),
    }
    return sorted(names - {naming.gang_name(installation, naming.attempt_of(pod))})


async def read_secrets(streams: Streams, names: list[str]) -> tuple[frozenset[bytes], str | None]:
    """Returns the values to mask, and a sentence on the secrets that could not be read."""
    values: list[bytes] = []
    unread: dict[str, str] = {}
    for name in names:
        try:
            values += map(base64.b64decode, (await _fetch(streams, name)).get("data", {}).values())
        except NotFound:
            unread[name] = "it no longer exists"
        except Rejected:
            unread[name] = "the server lacks the right to get secrets"
    reasons = ", ".join(f"{name} ({why})" for name, why in unread.items())
    return maskable_values(values), f"this log does not hide the secret {reasons}" if unread else None


async def _fetch(streams: Streams, name: str) -> Object:
    while True:
        try:
            chunks = [chunk async for chunk in streams.chunks(streams.api.path("secrets", name), {}, READ_TIMEOUT)]
        except Unavailable:
            await asyncio.sleep(1)
        else:
            secret: Object = json.loads(b"".join(chunks))
            return secret
