"""The volumes, secrets and config maps that the catalogue attaches to an experiment.

They are stored as JSON, so a new field needs a default. None holds a secret's value: they only say where it is.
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
    """The Kubernetes secret with the keys azurestorageaccountname and azurestorageaccountkey."""


class AzureShare(Frozen):
    account: str
    share: str
    key: str
    """The name of the catalogue's secret that holds the account's key."""


class StorageRequest(Frozen):
    """A request for a catalogue volume by where its data lies, rather than by its name. One source is set."""

    mount_path: str
    """Where the job expects the volume. With no other source, it selects the claim that the catalogue mounts there."""
    nfs: Nfs | None = None
    azure: AzureShare | None = None


class Volume(Frozen):
    name: str
    pvc: ObjectName | None = None
    nfs: Nfs | None = None
    azure_files: AzureFiles | None = None
    host_path: AbsolutePath | None = None
    folder: AbsolutePath | None = None
    """Its path on the server's machine, used by local jobs and to show the outputs that pods keep on it."""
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
        """Where a pod mounts it. One that is linked into the working folder avoids /data, which may be ./data."""
        return f"/volumes/{self.name}" if self.relative_path else self.mount_path or f"/data/{self.name}"

    @property
    def relative_path(self) -> str | None:
        return None if (self.mount_path or "/").startswith("/") else self.mount_path


class Variables(Frozen):
    """A secret or a config map, whose entries become environment variables."""

    name: str
    object: ObjectName | None = None
    """The name of the Kubernetes object."""
    file: AbsolutePath | None = None
    """A file of NAME=value lines on the server's machine, for local jobs."""

    @model_validator(mode="after")
    def _is_somewhere(self) -> Self:
        if not (self.object or self.file):
            raise ValueError("say where it is: `object` for its name in the cluster, or `file` for local jobs")
        return self


class Registry(Frozen):
    """A project's credentials for the image registry."""

    name: str
    secret: ObjectName
    """A secret of the type kubernetes.io/dockerconfigjson. Builds push with it, and pods pull with it."""
    prefix: Word | None = None
    """The prefix of the project's image names, which overrides POLYAXON_REGISTRY."""


class Repository(Frozen):
    """A git repository that an init step may clone by its name."""

    name: str
    url: Annotated[
        str,
        matching(
            r"(?!-|https?://[^/]*@)[!-~]{1,2000}", "a repository's URL", "use no spaces, and put a login in a secret"
        ),
    ]
    secret: Word | None = None
    """The catalogue's secret whose POLYAXON_GIT_CREDENTIALS is USER:TOKEN."""


class Attachments(Frozen):
    data: list[Volume] = []
    outputs: Volume | None = None
    """The volume for the outputs. Without one, they are kept in the server's storage."""
    secrets: list[Variables] = []
    config_maps: list[Variables] = []
    pull_secrets: list[Variables] = []
    registry: Registry | None = None
    repositories: dict[str, Repository] = {}
    logins: dict[str, Variables] = {}
    """The secret of each of those repositories that has one. Only its clone gets it."""
    links: dict[str, str] = {}
    """The name of the data volume to link at each path of the working folder."""
    hidden: dict[str, list[str]] = {}
    """The folders of outputs that pods must not see, by the location of the data volume that holds them."""

    def link_targets(self, path_of: Callable[[Volume], str | None]) -> dict[str, str]:
        targets = {volume.name: str(path_of(volume)) for volume in self.data}
        return {path: targets[name] for path, name in self.links.items()}

    @property
    def volumes(self) -> list[Volume]:
        return [*self.data, *filter(None, [self.outputs])]

    @property
    def variables(self) -> list[Variables]:
        """The config maps and secrets, in the order in which they are applied: a later one wins."""
        return [*self.config_maps, *self.secrets]
