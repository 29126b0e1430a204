"""Gives a pod its context folder, and the init containers that fill it."""

import posixpath
import shlex
from dataclasses import dataclass
from itertools import groupby

from polyaxon.backends import init
from polyaxon.backends.base import Gang
from polyaxon.backends.command import JobContext
from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.kubernetes.naming import PREFIX, Object
from polyaxon.backends.kubernetes.render import volumes
from polyaxon.backends.kubernetes.render.gpus import WITHOUT_GPUS
from polyaxon.spec.init import Clone, Copy, InitStep
from polyaxon.spec.workload import Role

COMPUTE = ("cpu", "memory")


@dataclass(frozen=True)
class PodInit:
    gang: Gang
    role: Role
    config: ClusterConfig
    context: JobContext

    def applied(self, pod_spec: Object) -> Object:
        if not self.gang.plan.spec.context:
            return pod_spec
        template = self.role.template
        main_name, helper = template.container if template else naming.MAIN, PREFIX * bool(template) + naming.HELPER
        main = next(container for container in pod_spec["containers"] if container["name"] == main_name)
        scratch, mounts = self._mounts(main["volumeMounts"])
        main = _mounting(main, mounts)

        def with_context(container: Object) -> Object:
            if container["name"] == main_name:
                return main
            return container if container["name"] == helper else _mounting(container, mounts)

        early = [step for step in self.role.init if not _needs_the_helper(step)]
        late = [step for step in self.role.init if _needs_the_helper(step)]
        # Each clone has a container to itself, which alone gets its credentials.
        groups = [list(alike) for _, alike in groupby(early, lambda step: isinstance(step, Clone) and id(step))]
        ours = [self._container(f"{number}", steps, main) for number, steps in enumerate(groups)]
        theirs = list(map(with_context, pod_spec.get("initContainers", [])))
        if late and any(container["name"] == helper for container in theirs):  # the helper is a sidecar
            theirs.append(self._container("copies", late, main))
        elif late:
            *launcher, script = main["command"]
            main["command"] = [*launcher, f"{shlex.join(self._words(late))} || exit; {script}"]
        return pod_spec | {
            **({"initContainers": ours + theirs} if ours or theirs else {}),
            "containers": list(map(with_context, pod_spec["containers"])),
            "volumes": pod_spec["volumes"] + scratch,
        }

    def _mounts(self, existing: list[Object]) -> tuple[list[Object], list[Object]]:
        """Returns the new volumes, and the mounts that all of the user's containers get."""
        context = self.gang.plan.spec.context
        assert context
        own = init.own_folders(self.role.init)
        holders = [one for one in existing if any(init.is_within(folder, one["mountPath"]) for folder in own)]
        own = [folder for folder in own if not any(init.is_within(folder, one["mountPath"]) for one in holders)]
        # The folder around the outputs is a volume too, or the runtime would make it for root alone.
        folders = dict.fromkeys([context.path, posixpath.dirname(context.outputs), *own])
        mounts = [{"name": f"{PREFIX}context-{number}", "mountPath": path} for number, path in enumerate(folders)]
        of_the_step = {"subPath": folder} if (folder := self.gang.plan.spec.folder) else {}
        again = {
            volumes.OUTPUTS: {"mountPath": context.outputs},
            volumes.CODE: {"mountPath": context.code} | of_the_step,
        }
        repeated = [one | again[one["mountPath"]] for one in existing if one["mountPath"] in again]
        return [{"name": mount["name"], "emptyDir": {}} for mount in mounts], [*mounts, *repeated, *holders]

    def _container(self, suffix: str, steps: list[InitStep], main: Object) -> Object:
        clone = steps[0] if isinstance(steps[0], Clone) else None
        secret = clone and self.gang.attachments.logins.get(clone.repository)
        proxies = [one for one in main["env"] if one["name"].lower().endswith("_proxy")]
        # With the command's own amounts it adds nothing to what the pod takes, and meets the namespace's rules.
        resources = {
            side: own
            for side, amounts in main.get("resources", {}).items()
            if side != "claims" and (own := {name: amounts[name] for name in COMPUTE if name in amounts})
        }
        container = {
            "name": f"{PREFIX}init-{suffix}",
            "image": self.config.git_image if clone else self.config.helper_image,
            "imagePullPolicy": self.config.image_pull_policy,
            "command": self._words(steps, "shared"),
            "env": [*proxies, WITHOUT_GPUS],
            "envFrom": [{"configMapRef": {"name": found.object}} for found in self.gang.attachments.config_maps]
            + ([{"secretRef": {"name": secret.object}}] if secret else []),
            "resources": resources,
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": main["volumeMounts"],
        }
        return {key: value for key, value in container.items() if value}

    def _words(self, steps: list[InitStep], *first: str) -> list[str]:
        words = [word for step in steps for word in init.arguments(step, self.gang, self.context)]
        return [word.replace("$", "$$") for word in (*init.command(self.context), *first, *words)]


def refusals(gang: Gang) -> list[str]:
    found = [
        f"{secret.name} is a file for local jobs; the catalogue names no object in the cluster for it"
        for secret in gang.attachments.logins.values()
        if not secret.object
    ]
    for role in gang.plan.spec.roles:
        before = role.template.pod.get("initContainers", []) if role.template else []
        late = next(filter(_needs_the_helper, role.init), None)
        if late and (names := [one["name"] for one in before if "restartPolicy" not in one]):
            found.append(
                f"{role.name}: the init container {names[0]} would run before {late.label} has copied its files;"
                " move its work into the command"
            )
    return found


def _needs_the_helper(step: InitStep) -> bool:
    """Says whether it copies what the helper fetches, which is there only once the init containers have run."""
    return isinstance(step, Copy) and not step.volume


def _mounting(container: Object, mounts: list[Object]) -> Object:
    own = container.get("volumeMounts", [])
    taken = {posixpath.normpath(mount["mountPath"]) for mount in own}
    return container | {"volumeMounts": [*own, *(mount for mount in mounts if mount["mountPath"] not in taken)]}
