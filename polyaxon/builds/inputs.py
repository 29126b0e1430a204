"""Selects the files that a build reads, and hashes all that decides what it makes."""

import hashlib
import json
from typing import NamedTuple

from polyaxon.builds import dockerfiles, recipe
from polyaxon.builds.installers import InstallerFiles
from polyaxon.builds.selection import DockerIgnore, Selection
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import Workload

ARCHITECTURE = "kubernetes.io/arch"
MAX_NAMED = 5


class Missing(Exception):
    """The code lacks what the build names."""


class SelectionReport(NamedTuple):
    notes: list[str]
    warnings: list[str]
    has_whole_context: bool


def select(spec: Workload, selection: Selection) -> SelectionReport:
    """Adds the files that a build reads to the selection. Run on those files alone, it would select them again."""
    build, context = spec.build, recipe.context_of(spec.build)
    if not selection.is_folder(context):
        raise Missing(f"build.context: the uploaded code has no folder {build.context}")
    selection.take(context)
    dockerfile = recipe.in_code(build.dockerfile) if build.dockerfile else None
    ignore_file = _ignore_file(selection, dockerfile, context)
    ignored = DockerIgnore(selection.text(ignore_file) or "", context) if ignore_file else DockerIgnore()
    unknown: list[str] = []  # the parts of the build that may read any file
    if dockerfile:
        if not selection.is_file(dockerfile):
            raise Missing(f"build.dockerfile: the uploaded code has no file {build.dockerfile}")
        if not dockerfiles.take_sources(selection, dockerfile, context, ignored):
            unknown.append(build.dockerfile or dockerfile)
        if ignore_file:  # the builder needs it to keep from COPY what only the steps are given
            selection.take(ignore_file)
    for_the_dockerfile = set(selection.taken)
    if build.steps:
        unknown += _take_for_installers(spec, InstallerFiles(selection, ignored, context))
    notes, warnings = [], []
    if build.inputs is not None:
        _take_listed(build.inputs, selection, context, ignored)
    elif unknown:
        selection.take_all(context, ignored)
        if any(map(selection.is_file, selection.taken)):
            whole = "the whole code folder" if context == "." else f"all of {context}"
            notes.append(
                f"the build reads {whole}, so any change to it builds the image again: {unknown[0]} may read any file;"
                " to narrow that, list the files under build_inputs"
            )
    elif selection.has_everything(ignored):
        notes.append("the build reads the whole code folder, so any change to it builds the image again")
    for_the_steps = filter(selection.is_file, sorted(set(selection.taken) - for_the_dockerfile))
    if build.steps and (baked := [path for path in for_the_steps if path in ignored]):
        names = ", ".join(baked[:MAX_NAMED]) + (", ..." if len(baked) > MAX_NAMED else "")
        warnings.append(f"the image will hold {names}, which {ignore_file} lists but the build names")
    has_whole_context = build.inputs is None and (bool(unknown) or selection.has_everything(ignored))
    return SelectionReport(notes, warnings, has_whole_context)


def fingerprint(spec: Workload, selection: Selection, *, base: str | None, repository: str) -> str:
    """Returns the build's cache key. `base` stands in for a `ref`, whose name may come to mean another build."""
    build, shared = spec.build, spec.environment
    inputs = {
        "from": base or build.image,
        "dockerfile": build.dockerfile and recipe.in_code(build.dockerfile),
        "context": recipe.context_of(build),
        "instructions": recipe.instructions(spec, has_files=bool(selection.taken)),
        "files": selection.digest(),
        "environment": shared.model_dump(include={"env", "secret_refs", "config_map_refs", "data_refs"}),
        "architecture": [settings.node_selector.get(ARCHITECTURE) for settings in spec.all_settings()],
        "repository": repository,
    }
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


def _take_for_installers(spec: Workload, installers: InstallerFiles) -> list[str]:
    """Selects the installers' files. Returns, in words, the steps and variables that may read any other file."""
    variables = [*spec.build.env_vars, *spec.environment.env.items()]
    return [
        *(f"the step {shown(step)}" for step in spec.build.steps if not installers.take_step(step)),
        *(f"an installer, through {name}," for name, value in variables if not installers.take_variable(name, value)),
    ]


def _take_listed(patterns: list[str], selection: Selection, context: str, ignored: DockerIgnore) -> None:
    for pattern in patterns:
        named = recipe.in_code(pattern, context)
        if not (paths := [path for path in selection.matching(named) if path == named or path not in ignored]):
            raise Missing(f"build.build_inputs: the uploaded code has no {pattern}, or .dockerignore lists it")
        selection.take(named)  # what is named outright is given even if it is ignored
        for path in paths:
            selection.take_all(path, ignored)


def _ignore_file(selection: Selection, dockerfile: str | None, context: str) -> str | None:
    """Returns the path of the build's ignore file, if it has one. build.sh looks in the same order."""
    candidates = [recipe.in_code(name, context) for name in (".containerignore", ".dockerignore")]
    if dockerfile:
        candidates.insert(0, f"{dockerfile}.dockerignore")
    return next(filter(selection.is_file, candidates), None)
