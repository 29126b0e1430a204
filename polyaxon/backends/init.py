"""Words a replica's init steps as the arguments of `agent/init.sh`, which carries them out on every backend."""

import posixpath

from polyaxon.backends.base import Gang
from polyaxon.backends.command import JobContext
from polyaxon.spec.init import Clone, Copy, InitStep, Write

CREDENTIALS = "POLYAXON_GIT_CREDENTIALS"
"""The variable of a repository's secret that holds USER:TOKEN."""


def command(context: JobContext) -> list[str]:
    return ["/bin/sh", f"{context.target.scripts_path}/init.sh"]


def arguments(step: InitStep, gang: Gang, context: JobContext, credentials: str = CREDENTIALS) -> list[str]:
    """Returns the words of one step. The gang may lack its attachments, as when only its pods' size is asked for."""
    match step:
        case Clone():
            repository = gang.attachments.repositories.get(step.repository)
            url = step.url or (repository.url if repository else "")
            variable = credentials if step.repository in gang.attachments.logins else ""
            return ["clone", step.label, step.path, url, step.revision, " ".join(step.flags), variable]
        case Write():
            return ["write", step.label, step.path, step.mode, step.content]
        case Copy():
            root, owner = _source(step, gang, context)
            source = root and posixpath.normpath(f"{root}/{step.source}")
            return ["copy", step.label, step.path, source, owner if step.source == "." else f"{step.source} of {owner}"]


def code_folder(gang: Gang, context: JobContext) -> str:
    """Returns where the run's own code is, if it has any. That of a step is the folder of its file."""
    code = context.target.code_path
    return posixpath.normpath(f"{code}/{gang.plan.spec.folder}") if code else ""


def own_folders(steps: list[InitStep]) -> list[str]:
    """Returns the folders outside the context that the steps fill, without those that lie in another."""
    folders = sorted({step.folder for step in steps if step.folder})
    return [folder for folder in folders if not any(is_within(folder, other) for other in folders if other != folder)]


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _source(step: Copy, gang: Gang, context: JobContext) -> tuple[str, str]:
    """Returns the folder that it copies from, or nothing if there is none, and what a message calls that."""
    if step.volume:
        paths = [context.volume_path(volume) or "" for volume in gang.attachments.data if volume.name == step.volume]
        return next(iter(paths), ""), f"the volume {step.volume}"
    if step.run:
        paths = [context.upstream_path(run) for run in gang.upstream if str(run.experiment) == step.run]
        return next(iter(paths), ""), f"the outputs of #{step.run}"
    return code_folder(gang, context), "the uploaded code"
