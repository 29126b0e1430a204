"""Fills in what the cluster profile and the server's settings say of a workload that a reader has just given."""

from django.conf import settings

from polyaxon.builds.recipe import with_builder_settings
from polyaxon.spec.workload import Workload


def with_defaults(spec: Workload, *, accelerators: bool) -> Workload:
    spec = settings.PROFILE.apply(with_builder_settings(spec), accelerators=accelerators)
    if spec.build.steps and not (spec.build.image or spec.build.dockerfile or spec.build.ref):
        return spec.model_copy(update={"build": spec.build.model_copy(update={"image": settings.DEFAULT_IMAGE})})
    return spec
