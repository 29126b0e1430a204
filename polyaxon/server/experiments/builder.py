"""Sets up the pod that builds an image, and reads which image it has made."""

import posixpath
from dataclasses import replace

from django.conf import settings

from polyaxon.backends.base import Container, Gang
from polyaxon.builds import recipe
from polyaxon.builds.repositories import BY_DIGEST, Repository, repository_of
from polyaxon.server.artifacts import outputs
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.models import Project
from polyaxon.spec.attachments import Attachments

RESULT = "image"
SCRATCH = "/polyaxon/build"
CREDENTIALS = "/polyaxon/credentials"
NO_REGISTRY = (
    "build: the image needs a registry to go to: set POLYAXON_REGISTRY on the server, such as registry.example.com/ml,"
    " or name an image that needs no build_steps (for `submit`, with --image)"
)


def repository(project: Project, attachments: Attachments) -> Repository | None:
    return repository_of(prefix, project.name) if (prefix := registry_prefix(attachments)) else None


def registry_prefix(attachments: Attachments) -> str:
    return ((attachments.registry and attachments.registry.prefix) or settings.REGISTRY or "").rstrip("/")


def for_builds(gang: Gang, experiment: Experiment) -> Gang:
    """Turns a build's gang into a builder. The `env_vars` are in the built image, so no pod sets them again."""
    spec = gang.plan.spec
    if experiment.traits.makes_image:
        gang = _as_builder(gang, experiment)
    elif not (experiment.image and recipe.makes_an_image(spec.build)):
        return gang
    plain = spec.model_copy(update={"build": spec.build.model_copy(update={"env_vars": []})})
    return replace(gang, plan=replace(gang.plan, spec=plain))


def container() -> Container:
    return Container(
        image=settings.BUILDER_IMAGE,
        security_context={"privileged": True} if settings.PRIVILEGED_BUILDS else {},
        apparmor_profile=None if settings.PRIVILEGED_BUILDS else settings.BUILDER_APPARMOR,
        scratch_folders=[SCRATCH],
    )


def image_of(build: Experiment) -> str:
    """Returns the image that a build has made, as NAME@DIGEST."""
    try:
        with outputs.store_of(build.outputs).open(RESULT)[1] as result:
            image = result.read(1024).decode(errors="replace").strip()
    except (FileNotFoundError, outputs.OutOfSight):
        image = ""
    if not BY_DIGEST.fullmatch(image):
        raise Refused(f"the build #{build.pk} left no image's digest in its outputs; run it again")
    return image


def image_if_any(build: Experiment) -> str:
    """Returns the image to store with a build that has succeeded, or "" if it left none. It may call the storage."""
    try:
        return image_of(build)
    except Refused:
        return ""


def _as_builder(gang: Gang, experiment: Experiment) -> Gang:
    build, attached, target = gang.plan.spec.build, gang.attachments, repository(experiment.project, gang.attachments)
    secrets = {
        "push": attached.registry and attached.registry.secret,
        "pull": next((found.object for found in attached.pull_secrets), None),
    }
    variables = {
        "FROM": experiment.image if build.ref else build.image,
        "DOCKERFILE": build.dockerfile and recipe.in_code(build.dockerfile),
        "CONTEXT": recipe.context_of(build),
        "INSTRUCTIONS": recipe.instructions(experiment.spec, has_files=gang.code is not None),
        "VOLUMES": "\n".join(volume.path_in_pod for volume in attached.data),
        "REPOSITORY": target and target.name,
        # A tag of its own, since a registry may collect an image that has lost its tag.
        "TAG": f"{experiment.pk}-{experiment.uuid.hex[:8]}",
        "PLAIN_HOST": target.host if target and not target.has_tls else None,
        "SCRATCH": SCRATCH,
        "HAS_CODE": "1" * bool(gang.code),
        "LISTS_INPUTS": "1" * (build.inputs is not None),
        "PRIVILEGED": "1" * settings.PRIVILEGED_BUILDS,
        **{f"{use.upper()}_AUTH": f"{CREDENTIALS}/{use}/.dockerconfigjson" for use, name in secrets.items() if name},
    }
    if build.prepared_in:
        dockerfile = posixpath.relpath(str(build.dockerfile), build.context)
        variables |= {"ROOT": build.context, "DOCKERFILE": dockerfile, "CONTEXT": ".", "LISTS_INPUTS": "1"}
    folders = {f"{CREDENTIALS}/{use}": name for use, name in secrets.items() if name}
    env = {**gang.env, **{f"POLYAXON_BUILD_{name}": value or "" for name, value in variables.items()}}
    return replace(gang, container=replace(container(), secret_folders=folders), env=env)
