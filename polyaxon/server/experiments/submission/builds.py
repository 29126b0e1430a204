"""Finds the build that gives an experiment its image: a `ref`, one from the cache, or a new one."""

import contextlib
import gzip
import hashlib
import io
import shutil
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import cast

from django.conf import settings
from django.db.models import Q

from polyaxon.backends.base import Review
from polyaxon.builds import inputs, prepared, recipe
from polyaxon.builds.selection import Selection
from polyaxon.lifecycle.statuses import FINAL_STATUSES, DesiredState, Status
from polyaxon.server.accounts.models import User
from polyaxon.server.artifacts import snapshots
from polyaxon.server.experiments import builder, dependencies
from polyaxon.server.experiments.models import Experiment, Purpose, Relation, Snapshot
from polyaxon.server.experiments.models.experiment import having
from polyaxon.server.experiments.submission.draft import Draft, Need, copied_from
from polyaxon.spec.workload import Workload

UNDER_WAY = ~Q(status__in=[*FINAL_STATUSES, Status.STOPPING])


def with_image(draft: Draft, review: Review, validated: Callable[[Draft], Draft]) -> Draft:
    """Gives a run its image, or its need of a build. Gives a build its base, its fingerprint and its files."""
    is_build = draft.spec.kind.traits.makes_image
    if not is_build and (image := _inherited_image(draft)):
        return replace(draft, image=image)
    base = find_ref(draft, review.refusals)
    if review.refusals:
        return draft
    upstream: Experiment | Draft | None = base
    if is_build and not draft.automatic:
        draft = cast(Draft, _with_inputs(draft, base, review))
    elif not is_build and recipe.makes_an_image(draft.spec.build):
        upstream = _with_inputs(_build_for(draft), base, review)
        if isinstance(upstream, Draft) and not review.refusals:
            upstream = validated(upstream)
    return replace(draft, needs=(*draft.needs, Need(upstream, Purpose.IMAGE, "build"))) if upstream else draft


def cached(build: Draft) -> Experiment | None:
    """Returns the project's newest build with the same inputs that has an image, or else that may yet make one."""
    if not build.project.pk or (build.spec.build.nocache and not build.origin):
        return None
    alike = build.project.experiments.filter(build__fingerprint=build.fingerprint).order_by("pk")
    if build.spec.build.nocache:
        alike = alike.filter(origin=build.origin)
    done = alike.filter(status=Status.SUCCEEDED).exclude(Q(image="") | Q(desired_state=DesiredState.DELETE))
    return done.last() or alike.filter(UNDER_WAY, desired_state=DesiredState.RUN).last()


def find_ref(draft: Draft, refusals: list[str]) -> Experiment | None:
    """Finds the build that `build.ref` names. Of several, it takes the newest that has an image or may yet make one."""
    if not (ref := draft.spec.build.ref):
        return None
    named = dependencies.named_again(draft.user, draft.project, ref, "build", draft.origin or draft.parent)
    named = named.filter(having("makes_image")).exclude(desired_state=DesiredState.DELETE)
    found = (
        named.filter(Q(status=Status.SUCCEEDED) | (UNDER_WAY & ~Q(desired_state=DesiredState.STOP))).last()
        or named.last()
    )
    if not found:
        refusals.append(f"build.ref: there is no build {ref} among those that you may use; `polyaxon ls` has them")
    elif found.is_final and found.status != Status.SUCCEEDED:
        refusals.append(f"build.ref: the build #{found.pk} has {found.status}, so it made no image")
    return found


def _with_inputs(build: Draft, base: Experiment | None, review: Review) -> Draft | Experiment:
    """Gives it its fingerprint, and as its code only the files that it reads. After a refusal it stays as it is.

    An automatic build gives way to one from the cache.
    """
    _review(build.spec, review)
    if not (target := builder.repository(build.project, build.attachments)):
        review.refusals.append(builder.NO_REGISTRY)
    if review.refusals or not target:
        return build
    if build.spec.build.prepared_in:
        return _as_prepared(build, target.name)
    with _selection_from(build.code) as selection:
        try:
            remarks = inputs.select(build.spec, selection)
        except inputs.Missing as error:
            review.refusals.append(str(error))
            return build
        review.notes.extend(remarks.notes)
        review.warnings.extend(remarks.warnings)
        if remarks.has_whole_context:  # so that the builder knows that a base image's ONBUILD misses nothing
            whole = build.spec.build.model_copy(update={"inputs": ["."]})
            build = build.with_spec(build.spec.model_copy(update={"build": whole}))
        found = inputs.fingerprint(build.spec, selection, base=base.uuid.hex if base else None, repository=target.name)
        build = replace(build, fingerprint=found)
        return (build.automatic and cached(build)) or replace(build, code=_store(selection, build.user))


def _as_prepared(build: Draft, repository: str) -> Draft | Experiment:
    """Does the same for a build whose context is made in its pod. It is reused only if that cannot have changed."""
    section = build.spec.build
    section = section.model_copy(update={"nocache": section.nocache or not prepared.is_repeatable(section)})
    spec, code = build.spec.model_copy(update={"build": section}), build.code if prepared.reads_code(section) else None
    found = prepared.fingerprint(spec, code.digest if code else None, repository)
    build = replace(build.with_spec(spec), code=code, fingerprint=found)
    return (build.automatic and cached(build)) or build


def _inherited_image(draft: Draft) -> str:
    """Returns the image of the run that it resumes, or else that of its parent if the two have the same build."""
    origin, parent = draft.origin, draft.parent
    resumed = origin.image if origin and origin.outputs_id == draft.outputs_key else ""
    return resumed or (parent.image if parent and parent.spec.build == draft.spec.build else "")


def _build_for(run: Draft) -> Draft:
    return Draft(
        **copied_from(run, "user", "attachments"),  # the attachments for the registry, until it is resolved itself
        operation=settings.PROFILE.apply(recipe.builder_spec(run.spec)),
        automatic=True,
        # So that a sweep's trials and a pipeline's steps share it, even with nocache.
        origin=run.parent if run.relation != Relation.FIRING else None,
    )


def _review(spec: Workload, review: Review) -> None:
    review.refusals.extend(recipe.validate(spec))
    if spec.build.backend not in (None, "native"):
        review.notes.append(f"the image is built with Buildah, whatever `backend: {spec.build.backend}` says")
    if len(pull_secrets := spec.environment.image_pull_secrets) > 1:
        review.warnings.append(f"of the image_pull_secrets, the builder pulls base images with {pull_secrets[0]} only")


@contextlib.contextmanager
def _selection_from(code: Snapshot | None) -> Iterator[Selection]:
    """Opens a snapshot for selecting files. It is unpacked first, since they are read in no fixed order."""
    with tempfile.TemporaryFile() as plain:
        with code.open() if code else io.BytesIO(gzip.compress(bytes(tarfile.RECORDSIZE))) as packed:
            shutil.copyfileobj(gzip.GzipFile(fileobj=packed, mode="rb"), plain)
        plain.seek(0)
        with tarfile.open(fileobj=plain, mode="r:") as archive:
            yield Selection(archive)


def _store(selection: Selection, user: User) -> Snapshot | None:
    """Stores the selected files as the build's code, so no image depends on a file that its hash misses."""
    if not selection.taken:
        return None
    with tempfile.TemporaryFile() as packed:
        selection.pack(packed)
        packed.seek(0)
        digest = hashlib.file_digest(packed, "sha256").hexdigest()
        packed.seek(0)
        return snapshots.offer(user, digest) or snapshots.receive(user, digest, packed)
