"""What a project's pods may use beyond what is harmless, and the commands that give it more."""

import dataclasses
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from polyaxon.admission.profile import Profile
from polyaxon.backends.base import Gang
from polyaxon.backends.kubernetes.allowlist.rules import field
from polyaxon.backends.kubernetes.naming import scripts_name
from polyaxon.backends.kubernetes.render import volumes
from polyaxon.backends.kubernetes.render.objects import OwnObjects
from polyaxon.spec.attachments import Attachments, Volume
from polyaxon.spec.workload import ReplicaSettings


class Source(NamedTuple):
    """Where a volume is, as `polyaxon catalogue add volume` takes it."""

    option: str
    place: str


class Access(NamedTuple):
    source: Source
    read_only: bool
    folder: str | None = None
    """The only subPath that may be mounted. One below it could be a link that the job made to its neighbours."""


@dataclass(frozen=True)
class Rights:
    project: str
    allowed: frozenset[str] = frozenset()
    secrets: frozenset[str] = frozenset()
    pull_secrets: frozenset[str] = frozenset()
    """The secrets that it may pull images with, but not read."""
    config_maps: frozenset[str] = frozenset()
    volumes: frozenset[Access] = frozenset()
    hidden: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    """The folders that hold other projects' outputs, by the volume's place."""
    profile: Profile = dataclasses.field(default_factory=Profile)
    """The cluster profile. Exactly what it gives a replica needs no allowance."""

    def with_granted(self, granted: Attachments) -> Self:
        whole = {Access(_source(volume), volume.read_only) for volume in granted.data}
        return replace(
            self,
            secrets=self.secrets | {found.object for found in granted.secrets if found.object},
            config_maps=self.config_maps | {found.object for found in granted.config_maps if found.object},
            volumes=self.volumes | whole,
        )

    def with_the_platforms(self, gang: Gang, gang_name: str) -> Self:
        """Adds what we put into a gang's pods. It goes by source, so a volume's name in the pod gives nothing."""
        attached, given = gang.attachments, self.with_granted(gang.attachments)
        outputs = [(gang.outputs, False), *((run.outputs, True) for run in gang.upstream)]
        folders = {Access(_source(kept.volume), read_only, kept.folder) for kept, read_only in outputs if kept.volume}
        own = OwnObjects(gang.plan.spec, gang_name)
        pulling = [found.object for found in attached.pull_secrets]
        pulling += [attached.registry.secret] if attached.registry else []
        return replace(
            given,
            allowed=given.allowed | {key for key, is_on in gang.container.security_context.items() if is_on is True},
            secrets=given.secrets | {gang_name, *gang.container.secret_folders.values()},
            pull_secrets=given.pull_secrets | set(filter(None, pulling)),
            config_maps=given.config_maps | {scripts_name(gang_name), *own.config_maps.values()},
            volumes=given.volumes | folders,
            hidden=attached.hidden,
        )

    def with_the_profiles(self, settings: ReplicaSettings) -> Self:
        given, asked = self.profile.defaults.resources.extended, settings.resources.extended
        allowed = {f"resource={name}" for name, amount in asked.items() if amount <= given.get(name, 0)}
        if runtime_class := self.profile.runtime_class_for(settings):
            allowed.add(f"runtime-class={runtime_class}")
        return replace(self, allowed=self.allowed | allowed)

    def how_to_allow(self, allowance: str) -> str:
        return _advice("project", "update", self.project, "--allow", allowance)

    def how_to_grant(self, kind: str, option: str, place: str, *more: str) -> str:
        """Returns advice on granting an entry, which is named after the project so that it clashes with no other."""
        entry = "-".join(re.findall(r"[\w.]+", " ".join([self.project, place, *more]), re.ASCII))[:253]
        return _advice("catalogue", "add", kind, entry, option, place, *more, "-p", self.project)


def source_of(kind: str, written: Any) -> Source:
    """Returns the source of a pod's volume of the given kind."""
    if kind == "nfs":
        return Source("--nfs", f"{field(written, 'server')}:{_plain_path(field(written, 'path'))}")
    if kind == "azureFile":
        return Source("--azure-files", f"{field(written, 'shareName')}:{field(written, 'secretName')}")
    if kind == "hostPath":
        return Source("--host-path", _plain_path(field(written, "path")))
    return Source("--pvc", str(field(written, "claimName") or ""))


def _source(volume: Volume) -> Source:
    [(kind, written)] = volumes.rendered(volume).items()
    return source_of(kind, written)


def _plain_path(path: object) -> str:
    return re.sub(r"(?<=.)/+\Z", "", str(path))


def _advice(*words: str) -> str:
    """Returns advice with a command for staff. It is quoted, since staff paste it and the words are the user's."""
    return f"staff can allow it with `{shlex.join(['polyaxon', *words])}`"
