"""Gives a local process what it can have of a pod template: arguments, variables, and the files of ConfigMaps."""

import base64
import posixpath
import re
import socket
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from polyaxon.backends.local.names import LocalNames
from polyaxon.backends.local.ports import LOOPBACK
from polyaxon.spawners.plan import Identity, Replica
from polyaxon.spec.objects import ConfigMap
from polyaxon.spec.pod_template import PodTemplate, expand

CONTAINER_FIELDS = ("lifecycle", "startupProbe", "livenessProbe", "securityContext")
POD_FIELDS = ("activeDeadlineSeconds", "terminationGracePeriodSeconds", "securityContext", "hostAliases", "dnsConfig")
_IN_METADATA = re.compile(r"metadata\.(labels|annotations)\['(.*)'\]")


class File(NamedTuple):
    content: str | bytes
    mode: int


class Process(NamedTuple):
    arguments: list[str]
    env: dict[str, str]
    cwd: str | None


@dataclass(frozen=True)
class LocalTemplate:
    template: PodTemplate
    replica: Replica
    names: LocalNames

    def prepare(self, ours: Mapping[str, str], folder: Path) -> Process:
        """Writes the mounted files in the folder, and returns the process, with its paths and DNS names moved here."""
        known = self._variables(ours)
        places = {path: folder / str(n) / PurePosixPath(path).name for n, path in enumerate(self._mounts)}
        mounted = "|".join(map(re.escape, sorted(places, key=len, reverse=True))) or "(?!)"

        def moved(text: str, key: str = "") -> str:
            text = self.names.rewritten(text, known, key)
            return re.sub(rf"(?<![\w./~}})-])(?:{mounted})(?![\w.-])", lambda found: str(places[found[0]]), text)

        for path, files in self._mounts.items():
            for name, (content, mode) in files.items():
                (file := places[path] / name).parent.mkdir(parents=True, exist_ok=True)
                if not file.exists():  # a start may be repeated while the job runs
                    draft = file.with_name(f".{file.name}.draft")
                    draft.write_bytes(moved(content).encode() if isinstance(content, str) else content)
                    draft.chmod(mode | 0o600)
                    draft.rename(file)
        words = [expand(word, known) for word in self.template.arguments]
        env = {name: value if name in ours else moved(value, name) for name, value in known.items()}
        arguments = [moved(word, before[-40:]) for before, word in zip(["", *words], words, strict=False)]
        cwd = moved(self.template.main["workingDir"]) if self._works_in_a_mount else None
        return Process(arguments, env | self.names.variables(self._identity.hostname), cwd)

    def skipped(self) -> list[str]:
        main, pod = self.template.main, self.template.pod
        used = {mount["name"] for mount in main.get("volumeMounts", []) if _path_of(mount) in self._mounts}
        sources = [source.get("configMapRef") or source.get("secretRef", {}) for source in main.get("envFrom", [])]
        taken = [source["configMapRef"] for source in main.get("envFrom", []) if self._source(source)]
        return [
            *(f"the container {other['name']}" for other in self.template.containers if other is not main),
            *(f"the volume {volume['name']}" for volume in pod.get("volumes", []) if volume["name"] not in used),
            *(f"the variable {one['name']}" for one in main.get("env", []) if self._value(one, {}) is None),
            *(f"the variables of {source.get('name')}" for source in sources if source not in taken),
            *["workingDir"] * ("workingDir" in main and not self._works_in_a_mount),
            *(key for key in CONTAINER_FIELDS if key in main),
            *(f"the pod's {key}" for key in POD_FIELDS if key in pod),
        ]

    def _variables(self, ours: Mapping[str, str]) -> dict[str, str]:
        """As in a pod, ours win, and a value may refer to those before it."""
        known = {"HOSTNAME": self._identity.hostname} if self._identity.hostname else {}
        for source in self.template.main.get("envFrom", []):
            if found := self._source(source):
                known |= {source.get("prefix", "") + key: value for key, value in found.data.items()}
        known |= ours
        for variable in self.template.main.get("env", []):
            if variable["name"] not in ours and (value := self._value(variable, known)) is not None:
                known[variable["name"]] = value
        return known

    def _value(self, variable: Mapping[str, Any], known: Mapping[str, str]) -> str | None:
        source = variable.get("valueFrom")
        if not source:
            return expand(variable.get("value", ""), known)
        if found := self._source(source, "configMapKeyRef"):
            return found.data.get(source["configMapKeyRef"]["key"])
        return self._field(source.get("fieldRef", {}).get("fieldPath", ""))

    def _field(self, path: str) -> str | None:
        plan, replica = self.names.plan, self.replica
        if found := _IN_METADATA.fullmatch(path):
            annotations = {**replica.settings.annotations, **self._identity.annotations}
            return (plan.labels(replica) if found[1] == "labels" else annotations).get(found[2], "")
        return {
            "metadata.name": plan.hostname(replica) or replica.name,
            "metadata.namespace": plan.spec.objects.namespaces[0],
            "spec.nodeName": socket.gethostname(),
            **dict.fromkeys(("status.podIP", "status.podIPs", "status.hostIP", "status.hostIPs"), LOOPBACK),
        }.get(path)

    def _source(self, holder: Mapping[str, Any], key: str = "configMapRef") -> ConfigMap | None:
        return self.names.plan.spec.objects.config_map(holder.get(key, {}).get("name"))

    @cached_property
    def _identity(self) -> Identity:
        return self.names.plan.identity(self.replica)

    @property
    def _works_in_a_mount(self) -> bool:
        folder = str(PurePosixPath(self.template.main.get("workingDir", "")))
        return "." not in self._mounts.get(folder, ".")

    @cached_property
    def _mounts(self) -> dict[str, dict[str, File]]:
        """The files under each mount of a volume that has only the workload's ConfigMaps. `.` is the mount itself."""
        volumes, mounts = {volume["name"]: volume for volume in self.template.pod.get("volumes", [])}, {}
        for mount in self.template.main.get("volumeMounts", []):
            volume, part = volumes.get(mount["name"], {}), PurePosixPath(mount.get("subPath", ""))
            sources = volume.get("projected", {}).get("sources", [volume])
            if all(self._source(source, "configMap") for source in sources) and "subPathExpr" not in mount:
                mode = (volume.get("projected") or volume.get("configMap", {})).get("defaultMode", 0o644)
                files = [found for source in sources for found in self._files(source, mode)]
                mounts[_path_of(mount)] = {str(p.relative_to(part)): f for p, f in files if p.is_relative_to(part)}
        return {path: files for path, files in mounts.items() if files and path != "/"}

    def _files(self, source: Mapping[str, Any], mode: int) -> Iterator[tuple[PurePosixPath, File]]:
        found = self._source(source, "configMap")
        assert found
        binary = {key: base64.b64decode(value) for key, value in found.binary_data.items()}
        contents: dict[str, str | bytes] = {**found.data, **binary}
        for item in source["configMap"].get("items") or [{"key": key, "path": key} for key in contents]:
            path = PurePosixPath(item["path"])
            if item["key"] in contents and not path.is_absolute() and ".." not in path.parts:
                yield path, File(contents[item["key"]], item.get("mode", mode) & 0o777)


def _path_of(mount: Mapping[str, Any]) -> str:
    """Returns where a mount is, from the root and with no `..`, as a container has it."""
    return posixpath.normpath("/" + str(mount["mountPath"]).lstrip("/"))
