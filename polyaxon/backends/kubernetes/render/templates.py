"""Merges a user's pod template with the pod that the platform would make. All that the template says is kept."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from polyaxon.backends import nvidia
from polyaxon.backends.kubernetes.naming import PREFIX, Object
from polyaxon.backends.kubernetes.render import volumes
from polyaxon.backends.kubernetes.render.gpus import VISIBLE_GPUS, WITHOUT_GPUS
from polyaxon.spec.pod_template import PodTemplate

OURS_ALONE = ("restartPolicy", "hostname", "subdomain", "terminationGracePeriodSeconds")
LISTS = ("imagePullSecrets", "tolerations", "volumes")
HELPER_IS_READY = {
    "exec": {"command": ["test", "-p", f"{volumes.HELPER_FOLDER}/ready"]},
    "periodSeconds": 1,
    "timeoutSeconds": 10,
    "failureThreshold": 2**30,  # the platform's start_timeout has more to say
}


@dataclass(frozen=True)
class Merger:
    template: PodTemplate
    runtime: list[Object]
    """The variables that every container gets."""
    keeps_entrypoint: bool
    """Whether the image's entrypoint runs in place of `launch.sh`. The helper is then a sidecar."""

    def pod_spec(self, ours: Object) -> Object:
        theirs = self.template.pod
        main, *helpers = map(_with_prefixed_mounts, ours["containers"])
        helpers = list(map(self._helper, helpers))
        ours = ours | {"volumes": list(map(_prefixed, ours["volumes"]))}
        containers = [
            self._main(main) if container is self.template.main else _other(container, self.runtime)
            for container in theirs["containers"]
        ]
        before = [_other(container, []) for container in theirs.get("initContainers", [])]
        merged = ours | theirs | {key: ours[key] for key in OURS_ALONE}
        merged |= {key: [*ours.get(key, []), *theirs.get(key, [])] for key in LISTS}
        merged["initContainers"] = before + helpers * self.keeps_entrypoint
        merged["containers"] = containers + helpers * (not self.keeps_entrypoint)
        if "automountServiceAccountToken" not in theirs and theirs.keys() & {"serviceAccountName", "serviceAccount"}:
            merged["automountServiceAccountToken"] = True
        if searches := ours.get("dnsConfig", {}).get("searches"):
            own = theirs.get("dnsConfig", {})
            merged["dnsConfig"] = own | {"searches": [*searches, *own.get("searches", [])]}
        return merged

    def _main(self, ours: Object) -> Object:
        theirs = self.template.main
        own_paths = {PurePosixPath(mount["mountPath"]) for mount in theirs.get("volumeMounts", [])}
        mounts = [mount for mount in ours["volumeMounts"] if PurePosixPath(mount["mountPath"]) not in own_paths]
        merged = ours | theirs | {"resources": self._resources(ours.get("resources", {}))}
        merged["volumeMounts"] = mounts + theirs.get("volumeMounts", [])
        merged["envFrom"] = ours.get("envFrom", []) + theirs.get("envFrom", [])
        if self.keeps_entrypoint:
            del merged["command"]
        else:
            # They stay separate words, so that Kubernetes gives `$(NAME)` its own meaning.
            merged |= {"command": ours["command"], "args": self.template.arguments}
        variables = [variable for variable in ours["env"] if variable["name"] != VISIBLE_GPUS]
        merged = _given(merged | {"env": theirs.get("env", [])}, variables, may_differ=["PYTHONUNBUFFERED"])
        return {key: value for key, value in merged.items() if value not in ([], {})}

    def _resources(self, defaults: Object) -> Object:
        """Returns the main container's resources, with the cluster's defaults for what no container asks for."""
        asked = {name for container in self.template.containers for name in _resource_names(container)}
        merged = dict(self.template.main.get("resources", {}))
        for side, amounts in defaults.items():
            if added := {name: amount for name, amount in amounts.items() if name not in asked}:
                merged[side] = added | merged.get(side, {})
        return merged

    def _helper(self, ours: Object) -> Object:
        helper = _prefixed(ours)
        return helper | ({"restartPolicy": "Always", "startupProbe": HELPER_IS_READY} if self.keeps_entrypoint else {})


def refusals(role: str, template: PodTemplate, *, has_code: bool) -> list[str]:
    names = [item["name"] for item in (*template.containers, *template.pod.get("volumes", []))]
    found = [
        f"{role}: the name {name} is reserved, as is any that starts with {PREFIX}" for name in names if _is_ours(name)
    ]
    for mount in template.main.get("volumeMounts", []):
        path = PurePosixPath(mount["mountPath"])
        if path.is_relative_to("/polyaxon") or (has_code and path == PurePosixPath(volumes.CODE)):
            found.append(f"{role}: the volume {mount['name']} cannot be mounted at {path}, which the platform uses")
    return found


def _other(container: Object, variables: list[Object]) -> Object:
    """Prepares a container other than the main one. Its log is not stored, so its status gets the last lines."""
    return {"terminationMessagePolicy": "FallbackToLogsOnError"} | _given(container, variables)


def _given(container: Object, variables: list[Object], may_differ: Collection[str] = ()) -> Object:
    """Adds our variables to a container. They come first, so that its own values can refer to them."""
    if not nvidia.gpu_resources(container):  # for a limit of 0, no device plugin hides the GPUs
        variables = [*variables, dict(WITHOUT_GPUS)]
    own = container.get("env", [])
    yielded = {variable["name"] for variable in own if variable["name"] in may_differ}
    ours = {variable["name"]: variable for variable in variables if variable["name"] not in yielded}
    return container | {"env": [*ours.values(), *(variable for variable in own if variable["name"] not in ours)]}


def _resource_names(container: Object) -> set[str]:
    return {name for side in ("requests", "limits") for name in container.get("resources", {}).get(side, {})}


def _with_prefixed_mounts(container: Object) -> Object:
    return container | {"volumeMounts": list(map(_prefixed, container["volumeMounts"]))}


def _prefixed(item: Object) -> Object:
    return item | {"name": PREFIX + item["name"]}


def _is_ours(name: str) -> bool:
    return name.startswith(PREFIX)
