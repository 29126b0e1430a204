"""A pod's security contexts: what the file and the profile say, and what the namespace's policy needs besides."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from polyaxon.backends.kubernetes.naming import Object
from polyaxon.backends.kubernetes.render import volumes
from polyaxon.backends.kubernetes.render.volumes import Mount
from polyaxon.spec.pod_template import SECTIONS, PodTemplate
from polyaxon.spec.security import OF_A_CONTAINER, overridden

USER = 1000
"""The user of a pod that must not be root and names none. Most images that have a user of their own give it this id."""
HOME = "/polyaxon/home"
RESTRICTED_POD: Object = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
RESTRICTED_CONTAINER: Object = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
IDENTITY = ("runAsUser", "runAsGroup")


class Level(StrEnum):
    """The levels of Kubernetes' Pod Security Standards, from the loosest."""

    PRIVILEGED = "privileged"
    BASELINE = "baseline"
    RESTRICTED = "restricted"


@dataclass(frozen=True)
class Policy:
    """What the namespace demands of a pod."""

    level: Level = Level.PRIVILEGED
    assigns_users: bool = False
    """Whether the cluster gives each pod a user, as OpenShift does. It would refuse one that we chose."""

    @property
    def forbids_root(self) -> bool:
        return self.level is Level.RESTRICTED or self.assigns_users

    @property
    def unprivileged(self) -> Object:
        """The context of a container of ours that needs no user in particular."""
        return RESTRICTED_POD | RESTRICTED_CONTAINER | ({} if self.assigns_users else {"runAsUser": USER})


@dataclass(frozen=True)
class Security:
    """The security of one role's pods."""

    context: Object
    """The workload's own context. What a template says overrides it."""
    template: PodTemplate | None
    policy: Policy

    @property
    def user(self) -> int | None:
        """The main container's user, unless its image or the cluster chooses it."""
        return self._main.get("runAsUser")

    @property
    def needs_home(self) -> bool:
        """Whether the command may run as a user that its image does not know."""
        return bool(self.user) or (self.user is None and self.policy.assigns_users)

    @property
    def mounts(self) -> list[Mount]:
        is_read_only = self.context.get("readOnlyRootFilesystem") and not self.template
        home = [volumes.scratch("home", HOME)] * bool(self.needs_home or is_read_only)
        return home + [volumes.scratch("tmp", "/tmp")] * bool(is_read_only)

    @property
    def prelude(self) -> str:
        """The shell that comes before the command. It has no line break, so that the command keeps its line numbers."""
        return f". {volumes.SCRIPTS}/home.sh; " * bool(self.mounts)

    @property
    def for_an_entrypoint(self) -> dict[str, str]:
        """The variables in place of `prelude`. They hide the image's, so a template that names a user gets none."""
        is_named = "runAsUser" in self._of_the_pod | self._of_the_main
        return {"HOME": HOME, "USER": "polyaxon"} if self.needs_home and not is_named else {}

    def applied(self, pod_spec: Object, ours: Collection[str]) -> Object:
        """Sets the context of the pod and of each container. Those named in `ours` get the helper's."""

        def secured(container: Object) -> Object:
            own = container.get("securityContext", {})
            context = self._helper if container["name"] in ours else self._container(own)
            return container | ({"securityContext": context} if context else {})

        containers = {key: list(map(secured, pod_spec[key])) for key in SECTIONS if key in pod_spec}
        return pod_spec | containers | ({"securityContext": self._pod} if self._pod else {})

    @cached_property
    def _pod(self) -> Object:
        given = {key: value for key, value in self.context.items() if key not in OF_A_CONTAINER}
        is_restricted = self.policy.level is Level.RESTRICTED
        needed = RESTRICTED_POD if is_restricted else {}
        # We cannot see an image's user, and the helper must be the same one to read all that the command writes.
        if (is_restricted or given.get("runAsNonRoot")) and not self.policy.assigns_users:
            needed = needed | {"runAsUser": USER}
        return overridden(overridden(needed, given), self._of_the_pod)

    @cached_property
    def _main(self) -> Object:
        return self._pod | self._container(self._of_the_main)

    @cached_property
    def _helper(self) -> Object:
        """The helper's context. It is the command's user if that is known, and otherwise root if it may be."""
        pod_is_not_root = self._pod.get("runAsUser") or self._pod.get("runAsNonRoot") or self.policy.assigns_users
        cannot_become_root = self.user and self._main.get("allowPrivilegeEscalation") is False
        if self.user == 0 or not (pod_is_not_root or cannot_become_root):
            as_root = {"runAsUser": 0, "runAsNonRoot": False} if pod_is_not_root else {}
            return {"allowPrivilegeEscalation": False} | as_root
        context = self.policy.unprivileged | {key: self._main[key] for key in IDENTITY if key in self._main}
        if self._pod.get("seccompProfile", {}).get("type") == "Localhost":  # a policy may ask for that very profile
            del context["seccompProfile"]
        return context

    def _container(self, own: Object) -> Object:
        context = overridden({key: self.context[key] for key in OF_A_CONTAINER if key in self.context}, own)
        if own.get("runAsUser") == 0 and self._pod.get("runAsNonRoot") and "runAsNonRoot" not in self._of_the_pod:
            context = {"runAsNonRoot": False} | context
        if self.policy.level is not Level.RESTRICTED:
            return context
        capabilities = context.get("capabilities", {}) | RESTRICTED_CONTAINER["capabilities"]
        return overridden(RESTRICTED_CONTAINER, context) | {"capabilities": capabilities}

    @property
    def _of_the_pod(self) -> Object:
        return dict(self.template.pod.get("securityContext", {})) if self.template else {}

    @property
    def _of_the_main(self) -> Object:
        return dict(self.template.main.get("securityContext", {})) if self.template else {}
