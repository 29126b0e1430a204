"""Turns a `build` section into the builder's own Workload, and into the Dockerfile that it is given."""

import json
import posixpath
import re
import shlex

from polyaxon.agent.outputs.working_folder import CODE
from polyaxon.spec.kinds import Kind
from polyaxon.spec.workload import Build, Environment, ReplicaSettings, Role, Workload

MAX_RECIPE_LENGTH = 100_000
"""The most bytes of generated instructions, which reach the builder in an environment variable."""
LINE_BREAK = re.compile(r"[\r\n]")
VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?:(:[-+])([^{}]*))?\})", re.ASCII)


def makes_an_image(build: Build) -> bool:
    return bool(build.steps or build.dockerfile)


def builder_spec(spec: Workload) -> Workload:
    """Returns the Workload of the build that a run needs, with `build.environment` as its environment."""
    build = spec.build
    pull_secrets = build.environment.image_pull_secrets or spec.environment.image_pull_secrets
    return Workload(
        kind=Kind.BUILD,
        roles=[Role(name="master", default=build.settings)],
        build=build.model_copy(update={"settings": ReplicaSettings(), "environment": Environment()}),
        environment=build.environment.model_copy(update={"image_pull_secrets": pull_secrets}),
        scheduling=spec.scheduling,
    )


def with_builder_settings(spec: Workload) -> Workload:
    """Returns a `kind: build` with its `build.environment` moved to the top level, and any other kind unchanged."""
    if not spec.kind.traits.makes_image:
        return spec
    build, builder = spec.build, builder_spec(spec)
    roles = spec.roles if build.settings == ReplicaSettings() else builder.roles
    shared = spec.environment.model_copy(update=build.environment.model_dump(exclude_defaults=True))
    return spec.model_copy(update={"roles": roles, "environment": shared, "build": builder.build})


def instructions(spec: Workload, *, has_files: bool) -> str:
    """Returns the Dockerfile's lines after FROM. They are empty where the user's own Dockerfile says all."""
    build, shared = spec.build, spec.environment
    lines = [f"ENV {name}={shell_word(value)}" for name, value in build.env_vars]
    if build.steps:
        lines += [f"COPY . {CODE}"] * has_files
        lines += [f"WORKDIR {shell_word(posixpath.normpath(f'{CODE}/{context_of(build)}'))}"]
    # Mounted, since an ARG's value would stay in the image's history.
    has_variables = bool(shared.env or shared.secret_refs or shared.config_map_refs)
    run = "RUN --mount=type=secret,id=env,mode=0444" if has_variables else "RUN"
    prelude = ". /run/secrets/env; " * has_variables
    # As JSON a step is one line, whatever it holds.
    lines += [f"{run} {json.dumps(['/bin/sh', '-c', prelude + step])}" for step in build.steps]
    return "".join(f"{line}\n" for line in lines)


def validate(spec: Workload) -> list[str]:
    found = [
        f"build.env_vars: an image cannot hold the line break in {name}; set it under environment.env"
        for name, value in spec.build.env_vars
        if LINE_BREAK.search(value)
    ]
    for key, path in (("context", spec.build.context), ("dockerfile", spec.build.dockerfile)):
        if (
            path
            and not spec.build.prepared_in
            and (LINE_BREAK.search(path) or in_code(path).split("/")[0] in ("", ".."))
        ):
            found.append(f"build.{key}: {path!r} is no path inside the uploaded code")
    if len(instructions(spec, has_files=True).encode()) > MAX_RECIPE_LENGTH:
        found.append(f"build: the steps and variables are over {MAX_RECIPE_LENGTH:,} bytes; put the steps in a script")
    return found


def context_of(build: Build) -> str:
    return in_code(build.context or ".")


def in_code(path: str, folder: str = ".") -> str:
    """Returns a path relative to the code's root, which is `.`. A path outside the code starts with `/` or `..`."""
    whole = posixpath.normpath(posixpath.join(CODE, folder, path))
    return posixpath.relpath(whole, CODE) if f"{whole}/".startswith(f"{CODE}/") else whole


def shell_word(value: str) -> str:
    """Quotes a value for a shell or a Dockerfile's ENV, so that only `$NAME` and `${NAME:-default}` are expanded."""
    if len(value) > 1 and value[0] == value[-1] == '"':  # as in a Dockerfile
        value = value[1:-1]
    word, position = "", 0
    for match in VARIABLE.finditer(value):
        # An assignment's value is not split into words, so the braces need no quotes around them.
        fallback = match[3] + shell_word(match[4]) if match[3] else ""
        word += shlex.quote(value[position : match.start()]) + f"${{{match[1] or match[2]}{fallback}}}"
        position = match.end()
    return word + shlex.quote(value[position:])
