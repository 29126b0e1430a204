"""The rules for what a pod takes from outside itself: secrets, config maps and volumes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from polyaxon.backends.kubernetes.allowlist import allowances
from polyaxon.backends.kubernetes.allowlist.rights import Rights, source_of
from polyaxon.backends.kubernetes.allowlist.rules import Check, Finding, Findings, Rule, both, field, harmless, items
from polyaxon.backends.kubernetes.naming import Object
from polyaxon.backends.kubernetes.render import hiding

OF_A_GANG = re.compile(r"plx-[0-9a-z]+-\d+-\d+(-map-\d+)?")
WITH_A_PLACE = {
    "persistentVolumeClaim": harmless("claimName readOnly"),
    "hostPath": harmless("path type"),
    "nfs": harmless("server path readOnly"),
    "azureFile": harmless("shareName secretName readOnly"),
}
# With a dataSource or a volumeName, it would be a way to another's data.
NEW_CLAIM = {"metadata": None, "spec": harmless("accessModes resources storageClassName volumeMode")}


@dataclass(frozen=True)
class References:
    spec: Object
    rights: Rights

    def needs(self, allowance: str, key: str, what: str = "this") -> Findings:
        if allowance not in self.rights.allowed:
            advice = "remove it" if allowances.fault(allowance) else self.rights.how_to_allow(allowance)
            yield Finding(key, f"{what} is not allowed in the project {self.rights.project}; {advice}")

    def secret(self, others: str = "", name: str = "name") -> Check:
        return self._object("secret", self.rights.secrets, name, others)

    def pull_secret(self) -> Check:
        return self._object("secret", self.rights.secrets | self.rights.pull_secrets, "name", "")

    def config_map(self, others: str) -> Check:
        return self._object("config-map", self.rights.config_maps, "name", others)

    def token(self, value: Any, key: str) -> Findings:
        """Checks a mount of the default service account's token. A named account is checked where it is named."""
        if value is not False and not (self.spec.get("serviceAccountName") or self.spec.get("serviceAccount")):
            yield from self.needs("service-account=default", key, "the default service account's token")

    def volume(self) -> Rule:
        projection: Rule = {
            "downwardAPI": None,
            "secret": self.secret("items optional"),
            "configMap": self.config_map("items optional"),
            "serviceAccountToken": self.token,
        }
        csi = harmless("driver fsType readOnly volumeAttributes") | {"nodePublishSecretRef": self.secret()}
        return {
            **harmless("name emptyDir downwardAPI image"),
            **{kind: both(fields, self._place(kind)) for kind, fields in WITH_A_PLACE.items()},
            "secret": self.secret("items defaultMode optional", "secretName"),
            "configMap": self.config_map("items defaultMode optional"),
            "projected": {"defaultMode": None, "sources": [projection]},
            "csi": both(csi, lambda _, key: self.needs("volume-type=csi", key)),
            "ephemeral": both(
                {"volumeClaimTemplate": NEW_CLAIM}, lambda _, key: self.needs("volume-type=ephemeral", key)
            ),
        }

    def mount(self, mount: Any, key: str) -> Findings:
        """Checks that a mount stays within the part of a volume that the project has, and within its right to write."""
        for volume, _ in items(self.spec.get("volumes"), ""):
            for kind in WITH_A_PLACE:
                if field(volume, "name") == field(mount, "name") and (written := field(volume, kind)) is not None:
                    yield from self._mount_of(kind, written, mount, key)

    def _mount_of(self, kind: str, written: Any, mount: Any, key: str) -> Findings:
        source = source_of(kind, written)
        held = [access for access in self.rights.volumes if access.source == source]
        if not held or f"volume-type={kind}" in self.rights.allowed:
            return
        folder = None if field(mount, "subPathExpr") else field(mount, "subPath")
        reaching = [access for access in held if access.folder in (None, folder)]
        hidden = self.rights.hidden.get(hiding.place_of({kind: written}) or "", ())
        if hidden and not _keeps_hidden(mount, hidden, is_writable=not all(a.read_only for a in held if not a.folder)):
            reaching = [access for access in reaching if access.folder]
        writes = not any(field(holder, "readOnly") is True for holder in (mount, written))
        if not reaching and any(access.folder is None for access in held):
            message = f"{source.place} holds other projects' outputs, which this could reach; drop the subPath"
            yield Finding(key, message)
        elif not reaching:
            yield Finding(key, f"{source.place} holds others' outputs too; write to $POLYAXON_RUN_OUTPUTS_PATH")
        elif writes and all(access.read_only for access in reaching):
            message = f"the project {self.rights.project} may only read {source.place}; add `readOnly: true`"
            if any(access.folder is None for access in reaching):
                message += f", or {self.rights.how_to_grant('volume', *source)}"
            yield Finding(key, message)

    def _place(self, kind: str) -> Check:
        def check(written: Any, key: str) -> Findings:
            source, rights = source_of(kind, written), self.rights
            if f"volume-type={kind}" not in rights.allowed and all(held.source != source for held in rights.volumes):
                advice = rights.how_to_grant("volume", *source, *["--read-only"] * (field(written, "readOnly") is True))
                yield Finding(key, f"the project {rights.project} has not been granted {source.place}; {advice}")

        return check

    def _object(self, kind: str, granted: frozenset[str], name_field: str, others: str) -> Check:
        def check(reference: Any, key: str) -> Findings:
            name, what = str(field(reference, name_field) or ""), kind.replace("-", " ")
            if name in granted or not name:
                return
            if OF_A_GANG.fullmatch(name):
                yield Finding(key, f"the {what} {name} is another experiment's own; remove it")
            else:
                advice = self.rights.how_to_grant(kind, "--object", name)
                message = f"the project {self.rights.project} has not been granted the {what} {name}; {advice}"
                yield Finding(key, message)

        return both(harmless(f"{name_field} {others}"), check)


def _keeps_hidden(mount: Object, hidden: Sequence[str], *, is_writable: bool) -> bool:
    """Whether a mount cannot reach the hidden folders. On a writable volume any subPath could be a link to them."""
    part = PurePosixPath(str(mount.get("subPath") or ""))
    if hiding.is_whole(mount):  # then the folders are covered
        return True
    if mount.get("subPathExpr") or ".." in part.parts:
        return False
    if part.name == hiding.COVER and str(part.parent) in hidden:
        return mount.get("readOnly") is True
    return not (
        is_writable or any(part.is_relative_to(folder) or part in PurePosixPath(folder).parents for folder in hidden)
    )
