"""Checks a gang's pods, as they are rendered."""

from collections.abc import Iterator

from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.allowlist.pod import PodCheck
from polyaxon.backends.kubernetes.allowlist.rights import Rights
from polyaxon.backends.kubernetes.allowlist.rules import Finding, Findings
from polyaxon.backends.kubernetes.render import scheduling
from polyaxon.backends.kubernetes.render.manifests import Manifests
from polyaxon.spawners.plan import Replica

RESERVED = "polyaxon/"


def refusals(manifests: Manifests, rights: Rights) -> list[str]:
    gang = manifests.gang
    rights = rights.with_the_platforms(gang, naming.gang_name(manifests.config.installation, gang.attempt))
    found = (
        f"{replica.role}: {key}: {message}"
        for replica in _one_of_each(manifests)
        for key, message in _findings(manifests, replica, rights)
    )
    return list(dict.fromkeys(found))


def _one_of_each(manifests: Manifests) -> Iterator[Replica]:
    """Rendering a pod lists every peer, so rendering all of a large gang would take minutes."""
    alike = {(replica.role, id(replica.settings)): replica for replica in manifests.gang.plan.replicas}
    yield from {(replica.role, replica.settings.model_dump_json()): replica for replica in alike.values()}.values()


def _findings(manifests: Manifests, replica: Replica, rights: Rights) -> Findings:
    settings = replica.settings
    # In the rendered pod these could not be told from ours.
    for section, written in (("labels", settings.labels), ("annotations", settings.annotations)):
        for key in written:
            if key.startswith(RESERVED):
                yield Finding(f"{section}[{key}]", f"the prefix {RESERVED} is the platform's own; choose another")
    counted = {scheduling.resource_name(settings, kind): settings.resources.devices(kind) for kind in ("gpu", "tpu")}
    yield from PodCheck(manifests.pod(replica), rights, counted).findings()
