"""An installation's choices about its cluster."""

from dataclasses import dataclass

GIT_IMAGE = "alpine/git:2.49.1"


@dataclass(frozen=True)
class ClusterConfig:
    installation: str
    namespace: str
    default_image: str
    helper_image: str
    image_pull_policy: str | None = None
    job_api_url: str | None = None
    tunnel_to: tuple[str, int] | None = None
    """The server's own address, to which pods get a tunnel if they have no `job_api_url`."""
    node_loss_timeout: int = 60
    network_policies: bool = False
    """Whether each attempt gets a policy that lets in the pods of its project."""
    git_image: str = GIT_IMAGE

    @property
    def has_tunnels(self) -> bool:
        return bool(self.tunnel_to) and not self.job_api_url
