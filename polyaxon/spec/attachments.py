"""What the catalogue gives an experiment. These are stored as JSON, so a new field needs a default.

None of them holds a secret's value: they only say where it is.
"""

from collections.abc import Callable
from typing import Annotated, Self

from pydantic import model_validator

from polyaxon.spec.fields import Frozen, matching

ObjectName = Annotated[
    str,
    matching(
        r"(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*",
        "a name in Kubernetes",
        "use lower-case letters, digits, `-` and `.`",
    ),
]
AbsolutePath = Annotated[
    str, matching(r"(?!.*/\.\.(/|$))/[^\x00-\x1f]{0,1023}", "an absolute path", "start it with `/`, and use no `..`")
]
_RELATIVE = r"(?!(.*/)?\.\.(/|$))(?![./]*$)(?![~$])[^\x00-\x1f]{1,1023}"
RelativePath = Annotated[
    str, matching(f"(?!/){_RELATIVE}", "a path in the working folder", "write one such as `./data`, with no `..`")
]
MountPath = Annotated[
    str, matching(f"/|{_RELATIVE}", "a path to mount at", "write one such as `/data` or `./data`, with no `..`")
]
Word = Annotated[str, matching(r"[!-~]{1,253}", "a name", "use no spaces")]


class Nfs(Frozen):
    server: Word
    path: AbsolutePath


class AzureFiles(Frozen):
    share: Word
    secret: ObjectName
    """With the keys azurestorageaccountname and azurestorageaccountkey."""


class AzureShare(Frozen):
    account: str
    share: str
    key: str
    """The name of the catalogue's secret that holds the account's key."""


class StorageRequest(Frozen):
    """Asks for a volume of the catalogue by where its data lies, rather than by its name. One source is set."""

    mount_path: str
    """Without another source, this asks for the claim that the catalogue mounts there."""
    nfs: Nfs | None = None
    azure: AzureShare | None = None


class Volume(Frozen):
    name: str
    pvc: ObjectName | None = None
    nfs: Nfs | None = None
    azure_files: AzureFiles | None = None
    host_path: AbsolutePath | None = None
    folder: AbsolutePath | None = None
    """Where the server's machine has it: for local jobs, and to show the outputs that pods keep on it."""
    mount_path: MountPath | None = None
    """An absolute path in a pod, or a relative one in any job's working folder."""
    read_only: bool = False

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(map(bool, [self.pvc, self.nfs, self.azure_files, self.host_path])) > 1:
            raise ValueError("a volume is one of pvc, nfs, azure_files and host_path, not several")
        if not (self.is_for_pods or self.folder):
            raise ValueError("a volume needs one of pvc, nfs, azure_files and host_path, or a folder")
        return self

    @property
    def is_for_pods(self) -> bool:
        return bool(self.pvc or self.nfs or self.azure_files or self.host_path)

    @property
    def path_in_pod(self) -> str:
        """One that is linked into the working folder stays out of /data, which is ./data in many images."""
        return f"/volumes/{self.name}" if self.relative_path else self.mount_path or f"/data/{self.name}"

    @property
    def relative_path(self) -> str | None:
        return None if (self.mount_path or "/").startswith("/") else self.mount_path


class Variables(Frozen):
    """A secret or a config map."""

    name: str
    object: ObjectName | None = None
    """Its name in the cluster's namespace."""
    file: AbsolutePath | None = None
    """NAME=value lines on the server's machine, for local jobs."""

    @model_validator(mode="after")
    def _is_somewhere(self) -> Self:
        if not (self.object or self.file):
            raise ValueError("say where it is: `object` for its name in the cluster, or `file` for local jobs")
        return self


class Registry(Frozen):
    """A project's way into the image registry."""

    name: str
    secret: ObjectName
    """Of the type kubernetes.io/dockerconfigjson. Builds push with it, and their images are pulled with it."""
    prefix: Word | None = None
    """In place of POLYAXON_REGISTRY."""


class Attachments(Frozen):
    data: list[Volume] = []
    outputs: Volume | None = None
    """Without one, the outputs are kept in the server's storage."""
    secrets: list[Variables] = []
    config_maps: list[Variables] = []
    pull_secrets: list[Variables] = []
    registry: Registry | None = None
    links: dict[str, str] = {}
    """By a path in the working folder, the name of the data volume that is there."""
    hidden: dict[str, list[str]] = {}
    """By the place of each volume that pods mount as data, the folders of outputs that they must not see."""

    def link_targets(self, path_of: Callable[[Volume], str | None]) -> dict[str, str]:
        targets = {volume.name: str(path_of(volume)) for volume in self.data}
        return {path: targets[name] for path, name in self.links.items()}

    @property
    def volumes(self) -> list[Volume]:
        return [*self.data, *filter(None, [self.outputs])]

    @property
    def variables(self) -> list[Variables]:
        """A later one wins."""
        return [*self.config_maps, *self.secrets]
