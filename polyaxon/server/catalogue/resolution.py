"""Resolves the names of volumes, secrets and config maps in a file to the entries granted to its project."""

import re
import shlex
from pathlib import PurePosixPath
from typing import TypeVar

from django.conf import settings

from polyaxon.server.catalogue.entries import granted_to
from polyaxon.server.catalogue.models import EntryKind
from polyaxon.server.projects.models import Project
from polyaxon.spec.attachments import (
    Attachments,
    AzureFiles,
    AzureShare,
    Registry,
    Repository,
    StorageRequest,
    Variables,
    Volume,
)
from polyaxon.spec.init import Clone, Copy, InitStep
from polyaxon.spec.workload import Environment

Shape = TypeVar("Shape", Volume, Variables, Registry, Repository)


def _host(url: str) -> str:
    """Returns a URL's scheme, host and port."""
    return re.sub(r"^(\w+://)(?:[^/]*@)?([^/]*).*", r"\1\2", url).lower()


class Resolver:
    def __init__(self, project: Project) -> None:
        self._project = project
        # What is granted by name comes first, so that a project's own registry wins.
        self._granted = list(granted_to([project] if project.pk else []).order_by("all_projects", "name"))
        self.refusals: list[str] = []

    def attachments(self, environment: Environment, *, with_storage: bool = False) -> Attachments:
        environment = self._with_connections(environment)
        data = self._find("data_refs", environment.data_refs, EntryKind.VOLUME, Volume)
        data += self._requested(environment.storage) if environment.storage and with_storage else []
        linked = self._find("mount_paths", list(environment.mount_paths), EntryKind.VOLUME, Volume)
        data += [_at(volume, environment.mount_paths[volume.name]) for volume in linked if volume not in data]
        artifacts = self._find("artifact_refs", environment.artifact_refs, EntryKind.VOLUME, Volume)
        if artifacts and artifacts[0].read_only:
            self.refusals.append(f"environment.artifact_refs: {artifacts[0].name} is read-only, so cannot keep outputs")
        data = list({volume.name: volume for volume in [*data, *artifacts[1:]]}.values())
        return Attachments(
            data=data,
            links=self._links(data, environment.mount_paths),
            outputs=artifacts[0] if artifacts else settings.OUTPUTS_VOLUME,
            secrets=self._find("secret_refs", environment.secret_refs, EntryKind.SECRET, Variables),
            config_maps=self._find("config_map_refs", environment.config_map_refs, EntryKind.CONFIG_MAP, Variables),
            pull_secrets=self._find("image_pull_secrets", environment.image_pull_secrets, EntryKind.SECRET, Variables),
            registry=next(iter(self._offer(EntryKind.REGISTRY, Registry).values()), None),
        )

    def with_init(self, attachments: Attachments, steps: list[InitStep]) -> Attachments:
        """Adds the repositories and the volumes that init steps name."""
        repositories, logins = dict[str, Repository](), dict[str, Variables]()
        data = {volume.name: volume for volume in attachments.data}
        for step in steps:
            if isinstance(step, Copy) and step.volume and step.volume not in data:
                data |= {one.name: one for one in self._named(step.label, [step.volume], EntryKind.VOLUME, Volume)}
            elif isinstance(step, Clone) and step.repository:
                for found in self._named(step.label, [step.repository], EntryKind.REPOSITORY, Repository):
                    repositories[found.name] = found
                    if found.secret and step.url and _host(step.url) != _host(found.url):
                        self.refusals.append(
                            f"{step.label}: the login of the repository {found.name} is for {_host(found.url)} alone;"
                            " write a URL there, or leave out the connection"
                        )
                    secrets = self._named(step.label, [*filter(None, [found.secret])], EntryKind.SECRET, Variables)
                    logins |= dict(zip([found.name], secrets, strict=False))
        return attachments.model_copy(update={"data": [*data.values()], "repositories": repositories, "logins": logins})

    def everything(self) -> Attachments:
        """Returns all that is granted to the project, which a pod template may name for itself."""
        return Attachments(
            data=list(self._offer(EntryKind.VOLUME, Volume).values()),
            secrets=list(self._offer(EntryKind.SECRET, Variables).values()),
            config_maps=list(self._offer(EntryKind.CONFIG_MAP, Variables).values()),
        )

    def _with_connections(self, environment: Environment) -> Environment:
        """Lists each connection under the kinds of entry that have its name."""
        names, offer = environment.connections, sorted({entry.name for entry in self._granted})
        advice = f"it has {', '.join(offer)}" if offer else "staff add one with `polyaxon catalogue add`"
        self.refusals.extend(
            f"connections: the project {self._project} has nothing named {name} in the catalogue; {advice}"
            for name in names
            if name not in offer
        )
        keys = {"data_refs": EntryKind.VOLUME, "secret_refs": EntryKind.SECRET, "config_map_refs": EntryKind.CONFIG_MAP}
        granted = {(entry.kind, entry.name) for entry in self._granted}
        added = {key: [name for name in names if (kind, name) in granted] for key, kind in keys.items()}
        return environment.model_copy(update={key: [*getattr(environment, key), *added[key]] for key in added})

    def _links(self, data: list[Volume], asked: dict[str, str]) -> dict[str, str]:
        links: dict[PurePosixPath, str] = {}
        for volume in data:
            if written := asked.get(volume.name, volume.relative_path):
                path = PurePosixPath(written)
                self.refusals.extend(
                    f"environment.mount_paths: {name} at ./{other} and {volume.name} at ./{path} overlap; move one"
                    for other, name in links.items()
                    if path.is_relative_to(other) or other.is_relative_to(path)
                )
                links[path] = volume.name
        return {str(path): name for path, name in links.items()}

    def _requested(self, storage: StorageRequest) -> list[Volume]:
        """Finds the volume that has the requested source, whatever its name. One that is writable comes first."""
        path, volumes = storage.mount_path, self._offer(EntryKind.VOLUME, Volume).values()
        if azure := storage.azure:
            files = AzureFiles.model_construct(share=azure.share, secret=self._azure_secret(azure))
            found = [volume for volume in volumes if volume.azure_files == files]
            what = f"the Azure share {files.share} with the Secret {files.secret}"
            options = ["--azure-files", f"{files.share}:{files.secret}"]
        elif nfs := storage.nfs:
            found = [v for v in volumes if v.nfs and v.nfs.server == nfs.server and _is_same(v.nfs.path, nfs.path)]
            what, options = f"the NFS export {nfs.server}:{nfs.path}", ["--nfs", f"{nfs.server}:{nfs.path}"]
        else:
            found = [v for v in volumes if v.pvc and (_is_same(v.path_in_pod, path) or _is_same(v.folder or "", path))]
            what, options = f"a claim at {path}", ["--pvc", "CLAIM", "--mount-path", path]
        if not found:
            self._lack(f"volume for {what}", "volume", "NAME", *options)
        return [_at(volume, path) for volume in sorted(found, key=lambda volume: volume.read_only)[:1]]

    def _azure_secret(self, azure: AzureShare) -> str:
        secret = self._offer(EntryKind.SECRET, Variables).get(azure.key)
        if secret and secret.object:
            return secret.object
        name = re.sub(r"[^a-z0-9]+", "-", azure.key.lower()).strip("-")
        what = f"secret {azure.key} in the cluster, for the key of the Azure account {azure.account}"
        self._lack(what, "secret", azure.key, "--object", name)
        return name

    def _lack(self, what: str, *words: str) -> None:
        command = shlex.join(["polyaxon", "catalogue", "add", *words, "-p", self._project.name])
        self.refusals.append(f"storage: the project {self._project} has no {what}; staff add it with `{command}`")

    def _find(self, key: str, names: list[str], kind: EntryKind, shape: type[Shape]) -> list[Shape]:
        return self._named(f"environment.{key}", names, kind, shape)

    def _named(self, key: str, names: list[str], kind: EntryKind, shape: type[Shape]) -> list[Shape]:
        offer, what = self._offer(kind, shape), kind.replace("_", " ")
        advice = (
            f"it has {', '.join(sorted(offer))}" if offer else "it has none; staff add one with `polyaxon catalogue`"
        )
        self.refusals.extend(
            f"{key}: the project {self._project} has no {what} named {name}; {advice}"
            for name in names
            if name not in offer
        )
        return [offer[name] for name in names if name in offer]

    def _offer(self, kind: EntryKind, shape: type[Shape]) -> dict[str, Shape]:
        return {entry.name: shape(name=entry.name, **entry.location) for entry in self._granted if entry.kind == kind}


def _is_same(path: str, other: str) -> bool:
    return PurePosixPath(path) == PurePosixPath(other)


def _at(volume: Volume, path: str) -> Volume:
    return volume.model_copy(update={"mount_path": path})
