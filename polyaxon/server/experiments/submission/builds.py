"""Which build gives an experiment its image: a `ref`, one from the cache, or a new one."""

import contextlib
import gzip
import hashlib
import io
import shutil
import tarfile
import tempfile
from collections.abc import Iterator

from django.conf import settings
from django.db.models import Q

from polyaxon.backends.base import Review
from polyaxon.builds import inputs, recipe
from polyaxon.builds.selection import Selection
from polyaxon.lifecycle.statuses import FINAL_STATUSES, DesiredState, Status
from polyaxon.server.artifacts import snapshots
from polyaxon.server.experiments import builder, dependencies
from polyaxon.server.experiments.models import Experiment, Snapshot
from polyaxon.spec.kinds import Kind


def build_for(experiment: Experiment, review: Review) -> Experiment | None:
    """The build that it waits for, which may not be stored yet."""
    if experiment.spec.kind is Kind.BUILD:
        return _base_of_build(experiment, review)
    return _build_of_run(experiment, review)


def stored_twin(build: Experiment) -> Experiment | None:
    """The newest of the project's builds with the same inputs that has an image, or else that may yet make one."""
    if not build.project.pk or (build.spec.build.nocache and not build.origin):
        return None
    alike = build.project.experiments.filter(kind=Kind.BUILD, fingerprint=build.fingerprint).order_by("pk")
    if build.spec.build.nocache:
        alike = alike.filter(origin=build.origin)
    done = alike.filter(status=Status.SUCCEEDED).exclude(Q(image="") | Q(wish=DesiredState.DELETE))
    return (
        done.last() or alike.filter(wish=DesiredState.RUN).exclude(status__in=[*FINAL_STATUSES, Status.STOPPING]).last()
    )


def find_ref(experiment: Experiment, refusals: list[str]) -> Experiment | None:
    """By id, or the newest with that name that has an image or may yet make one."""
    if not (ref := experiment.spec.build.ref):
        return None
    named = dependencies.all_named(experiment, ref).filter(kind=Kind.BUILD).exclude(wish=DesiredState.DELETE)
    under_way = ~Q(status__in=[*FINAL_STATUSES, Status.STOPPING]) & ~Q(wish=DesiredState.STOP)
    found = named.filter(Q(status=Status.SUCCEEDED) | under_way).last() or named.last()
    if not found:
        refusals.append(f"build.ref: there is no build {ref} among those that you may use; `polyaxon ls` has them")
    elif found.is_final and found.status != Status.SUCCEEDED:
        refusals.append(f"build.ref: the build #{found.pk} has {found.status}, so it made no image")
    return found


def _build_of_run(run: Experiment, review: Review) -> Experiment | None:
    """Its `ref` if it adds nothing to that, else one from the cache, else a new one."""
    if image := _resumed_image(run) or _groups_image(run):
        run.image = image
        return None
    base = find_ref(run, review.refusals)
    if review.refusals or not recipe.makes_an_image(run.spec.build):
        return base
    build = _draft_for(run)
    with _hashed_inputs(build, base, review) as selection:
        if not selection:
            return None
        if twin := stored_twin(build):
            return twin
        build.code = _store(selection, build)
    return build


def _base_of_build(build: Experiment, review: Review) -> Experiment | None:
    """Its `ref`. One that was submitted itself gets its fingerprint and its part of the code here."""
    base = find_ref(build, review.refusals)
    if not (build.automatic or review.refusals):
        with _hashed_inputs(build, base, review) as selection:
            if selection:
                build.code = _store(selection, build)
    return base


@contextlib.contextmanager
def _hashed_inputs(build: Experiment, base: Experiment | None, review: Review) -> Iterator[Selection | None]:
    """Sets its fingerprint and gives the files that it reads, or gives None after a refusal."""
    _review(build, review)
    if not (target := builder.repository(build)):
        review.refusals.append(builder.NO_REGISTRY)
    if review.refusals or not target:
        yield None
        return
    with _selection_from(build.code) as selection:
        try:
            remarks = inputs.select(build.spec, selection)
        except inputs.Missing as error:
            review.refusals.append(str(error))
            yield None
            return
        review.notes.extend(remarks.notes)
        review.warnings.extend(remarks.warnings)
        if remarks.has_whole_context:  # so that the builder knows that a base image's ONBUILD misses nothing
            whole = build.spec.build.model_copy(update={"inputs": ["."]})
            build.replace_spec(build.spec.model_copy(update={"build": whole}))
        build.fingerprint = inputs.fingerprint(
            build.spec, selection, base=base.uuid.hex if base else None, repository=target.name
        )
        yield selection


def _resumed_image(experiment: Experiment) -> str:
    origin = experiment.origin
    return origin.image if origin and origin.outputs_key == experiment.outputs_key else ""


def _groups_image(trial: Experiment) -> str:
    return trial.group.image if trial.group and trial.group.spec.build == trial.spec.build else ""


def _draft_for(run: Experiment) -> Experiment:
    shared = {name: getattr(run, name) for name in ("project", "user", "priority", "sources", "given", "code")}
    return Experiment(
        **shared,
        commit=run.commit,
        dirty=run.dirty,
        env_is_own=run.env_is_own,
        automatic=True,
        resolved_attachments=run.resolved_attachments,  # for the registry, until it is vetted itself
        origin=run.group,  # so that its trials find it, even with nocache
        resolved_spec=settings.PROFILE.apply(recipe.builder_spec(run.spec)).model_dump(mode="json"),
    )


def _review(build: Experiment, review: Review) -> None:
    spec = build.spec
    review.refusals.extend(recipe.validate(spec))
    if spec.build.backend not in (None, "native"):
        review.notes.append(f"the image is built with Buildah, whatever `backend: {spec.build.backend}` says")
    if len(pull_secrets := spec.environment.image_pull_secrets) > 1:
        review.warnings.append(f"of the image_pull_secrets, the builder pulls base images with {pull_secrets[0]} only")


@contextlib.contextmanager
def _selection_from(code: Snapshot | None) -> Iterator[Selection]:
    """The files are read in no fixed order, for which a compressed stream is too slow."""
    with tempfile.TemporaryFile() as plain:
        with code.open() if code else io.BytesIO(gzip.compress(bytes(tarfile.RECORDSIZE))) as packed:
            shutil.copyfileobj(gzip.GzipFile(fileobj=packed, mode="rb"), plain)
        plain.seek(0)
        with tarfile.open(fileobj=plain, mode="r:") as archive:
            yield Selection(archive)


def _store(selection: Selection, build: Experiment) -> Snapshot | None:
    """The builder gets what was hashed and nothing else, so no image depends on a file that its hash misses."""
    if not selection.taken:
        return None
    with tempfile.TemporaryFile() as packed:
        selection.pack(packed)
        packed.seek(0)
        digest = hashlib.file_digest(packed, "sha256").hexdigest()
        packed.seek(0)
        return snapshots.offer(build.user, digest) or snapshots.receive(build.user, digest, packed)
