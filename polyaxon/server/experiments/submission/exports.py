"""Renders the Kubernetes objects of a dry run."""

import contextlib
import io
import secrets
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

from django.conf import settings

from polyaxon.backends.base import Code, Gang, Unavailable
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.kubernetes.render import queues
from polyaxon.backends.kubernetes.render.manifests import Manifests
from polyaxon.builds.recipe import makes_an_image
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments import builder
from polyaxon.server.experiments.backends import backend_named, cluster_config
from polyaxon.server.experiments.gangs import gang_of
from polyaxon.server.experiments.submission import builds
from polyaxon.server.experiments.submission.draft import Draft

NOT_BUILT_YET = "IMAGE-NOT-BUILT-YET"
"""Stands for an image that is yet to be built. It is no valid name, so a pod made from it fails at once."""


@runtime_checkable
class MakesPods(Protocol):
    def export(self, gang: Gang, config: ClusterConfig) -> list[dict[str, Any]]: ...


def export(draft: Draft, code_size: int | None) -> dict[str, Any]:
    """Renders a resolved draft. The objects have an installation name of their own, so none is taken for an orphan."""
    if not draft.spec.roles:
        raise Refused(
            f"A {draft.operation.kind} has no pods of its own; make a dry run of a file with only what it runs."
        )
    row = replace(draft, image=_built_image(draft)).as_row()
    row.pk = 0
    gang = replace(gang_of(row), code=None if code_size is None else Code(io.BytesIO, code_size))
    config = cluster_config(f"x{secrets.token_hex(4)[1:]}")
    items = [*filter(None, [queues.pod_group(gang, config)]), *_objects(gang, config)]
    for item in items:
        del item["metadata"]["namespace"]  # it is kubectl's to choose
    return {"apiVersion": "v1", "kind": "List", "items": items}


def _objects(gang: Gang, config: ClusterConfig) -> list[dict[str, Any]]:
    """Fits them to the server's namespace, if it has one that answers."""
    with contextlib.suppress(Unavailable):
        if isinstance(backend := backend_named(settings.BACKEND), MakesPods):
            return backend.export(gang, config)
    return Manifests(gang, config).without_secrets()


def _built_image(draft: Draft) -> str:
    """Returns the image that its pods would have. A dry run uploads no code, so only a `ref` can be looked up."""
    refusals: list[str] = []
    base, is_build = builds.find_ref(draft, refusals), draft.spec.kind.traits.makes_image
    if is_build and not builder.repository(draft.project, draft.attachments):
        refusals.append(builder.NO_REGISTRY)
    draft.refuse(refusals)
    if makes_an_image(draft.spec.build) and not is_build:
        return NOT_BUILT_YET
    if not base:
        return ""
    return builder.image_of(base) if base.is_final else NOT_BUILT_YET
