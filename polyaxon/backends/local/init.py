"""Gives a local job its context: a folder of its own stands for the pod's, and its init steps come before its command.

Only what the file says can be moved there. A script that spells out the pod's path itself does not find it.
"""

import hashlib
import re
import shlex
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from polyaxon.backends import init
from polyaxon.backends.base import Gang, Review
from polyaxon.backends.command import JobContext
from polyaxon.backends.local.environment import read_variables
from polyaxon.backends.local.supervisor import JobConfig
from polyaxon.spec.init import Clone
from polyaxon.spec.pod_template import PodTemplate, expand
from polyaxon.spec.workload import Role, Workload

PLAIN_PATH = re.compile(r"[\w@%+=,./-]+")


@dataclass(frozen=True)
class JobInit:
    original: Gang
    role: str
    job_folder: Path

    @cached_property
    def gang(self) -> Gang:
        """The gang as this job sees it, with the job's own folders in the place of a pod's."""
        gang, spec = self.original, self.original.plan.spec
        if not spec.context:
            return gang
        context, *others = map(re.escape, _folders(spec, spec.role(self.role)))
        # A folder such as /data counts only at the start of a path.
        folders = [context, *(rf"(?<![\w./~}})]){folder}" for folder in others)]
        # An earlier step may have logged a path in its own folder, which stands for the same path of a pod.
        of_another = rf"{re.escape(str(self.job_folder.parents[2]))}/[0-9-]+/jobs/[\w.-]+/root"
        path = re.compile(rf"(?:{of_another})?({'|'.join(folders)})(?![\w.-])")

        def moved(text: str) -> str:
            return path.sub(lambda found: f"{self.root}{found[1]}", text)

        env = {name: moved(value) for name, value in gang.env.items()}
        return replace(gang, plan=replace(gang.plan, spec=spec.with_texts(moved)), env=env)

    def before(self, config: JobConfig, context: JobContext) -> JobConfig:
        """Returns the job's configuration with the steps before its command."""
        spec = self.gang.plan.spec
        if not spec.context:
            return config
        role, target, logins = spec.role(self.role), context.target, {}
        words = ["link", "init", spec.context.outputs, target.outputs_path]
        words += ["link", "init", spec.context.code, init.code_folder(self.gang, context)] if target.code_path else []
        for number, step in enumerate(role.init):
            variable = f"{init.CREDENTIALS}_{number}"
            if isinstance(step, Clone) and (secret := self.gang.attachments.logins.get(step.repository)):
                logins[variable] = read_variables([secret]).get(init.CREDENTIALS, "")
            words += init.arguments(step, self.gang, context, variable)
        for container in _init_containers(role.template):
            label = f"the init container {container['name']}"
            words += ["container", label, self._working_folder(container), _command(container, config.env)]
        words += ["exec", self._working_folder(role.template.main) if role.template else ""]
        return replace(
            config,
            argv=[*init.command(context), *words, *config.argv],
            env=config.env | logins,
            hidden=[*config.hidden, *filter(None, (login.rpartition(":")[2] for login in logins.values()))],
        )

    def _working_folder(self, container: dict[str, Any]) -> str:
        folder: str = container.get("workingDir", "")
        return folder if init.is_within(folder, self.root) else ""

    @cached_property
    def root(self) -> str:
        """Where the pod's `/` is. Files write these paths into scripts unquoted, so an awkward one gets a link."""
        root = self.job_folder / "root"
        root.mkdir(parents=True, exist_ok=True)
        if PLAIN_PATH.fullmatch(str(root)):
            return str(root)
        secret = hashlib.sha256(f"{root} {self.original.hidden}".encode()).hexdigest()[:24]
        link = Path(tempfile.gettempdir(), f"polyaxon-{secret}")
        with suppress(FileExistsError):
            link.symlink_to(root)
        return str(link if link.resolve() == root.resolve() else root)


def unprepared(spec: Workload, role: Role, template: PodTemplate) -> PodTemplate:
    """Returns a role's template without the parts that `JobInit` carries out."""
    if not spec.context:
        return template
    folder, done = template.main.get("workingDir", ""), _init_containers(template)
    is_entered = any(init.is_within(folder, own) for own in _folders(spec, role))
    main = {key: value for key, value in template.main.items() if not (key == "workingDir" and is_entered)}
    pod = {
        "initContainers": [one for one in template.pod.get("initContainers", []) if one not in done],
        "containers": [main if one is template.main else one for one in template.pod["containers"]],
    }
    return template.model_copy(update={"pod": template.pod | pod})


def review_init(gang: Gang, review: Review) -> None:
    spec = gang.plan.spec
    for role in spec.roles if spec.context else ():
        review.refusals.extend(
            f"{role.name}: the init container {container['name']} has no `command`, and the local backend has no image"
            " to take one from: write one, or use POLYAXON_BACKEND=kubernetes"
            for container in _init_containers(role.template)
            if not container.get("command")
        )
        review.notes.extend(
            f"{role.name}: on the local backend a folder of the job's own stands for {folder}, where the file names it"
            for folder in init.own_folders(role.init)
        )
    review.refusals.extend(
        f"{secret.name} is an object in the cluster; the catalogue names no file for local jobs"
        for secret in gang.attachments.logins.values()
        if not secret.file
    )


def _folders(spec: Workload, role: Role) -> list[str]:
    assert spec.context
    return [spec.context.path, *init.own_folders(role.init)]


def _init_containers(template: PodTemplate | None) -> list[dict[str, Any]]:
    """Returns those that run to an end. One with a restart policy is a sidecar."""
    return [one for one in template.pod.get("initContainers", []) if "restartPolicy" not in one] if template else []


def _command(container: dict[str, Any], env: dict[str, str]) -> str:
    own: dict[str, str] = {}
    for variable in container.get("env", []):
        if "valueFrom" not in variable:
            own[variable["name"]] = expand(variable.get("value", ""), env | own)
    words = [expand(word, env | own) for word in (*container.get("command", []), *container.get("args", []))]
    return shlex.join(["env", "--", *(f"{name}={value}" for name, value in own.items()), *words])
