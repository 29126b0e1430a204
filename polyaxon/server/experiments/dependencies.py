"""Looks up what an experiment depends on: the build of its image, and the runs whose outputs it reads."""

import re

from django.db.models import Q, QuerySet

from polyaxon.backends.base import UpstreamRun
from polyaxon.server.accounts.models import User
from polyaxon.server.core.ids import id_in
from polyaxon.server.experiments.access import visible_experiments
from polyaxon.server.experiments.models import Dependency, Experiment, Purpose
from polyaxon.server.projects.models import Project
from polyaxon.spec.workload import Build, Environment

UUID = re.compile(r"[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def all_named(user: User, project: Project, name: str) -> QuerySet[Experiment]:
    """Returns the runs with this id, uuid or name that the user may read, oldest first. It takes `PROJECT/NAME` too."""
    *place, run = name.split("/")
    found = visible_experiments(user).order_by("pk")
    if not run:
        return found.none()
    if UUID.fullmatch(run):
        return found.filter(Q(uuid=run) | Q(project__name=place[-1] if place else project.name, name=run))
    if run.isascii() and run.isdigit():
        return found.filter(pk=id_in(run) or 0)
    return found.filter(project__name=place[-1] if place else project.name, name=run)


def named_again(
    user: User, project: Project, name: str, reference: str, earlier: Experiment | None
) -> QuerySet[Experiment]:
    """Like `all_named`, for a restart or a trial of an `earlier` run. It looks where the run meant then is now.

    So after either of the two has moved, the name does not come to mean a stranger.
    """
    run = name.rpartition("/")[2]
    needs = Dependency.objects.filter(experiment=earlier, reference=reference, upstream__name=run)
    place = earlier and needs.values_list("upstream__project__name", flat=True).first()
    return all_named(user, project, f"{place}/{run}" if place else name)


def as_upstream_runs(dependencies: list[Dependency]) -> list[UpstreamRun]:
    """Returns the runs whose outputs are read. One that is named under both `jobs` and `experiments` comes twice."""
    found = {
        (need.upstream.pk, need.reference.partition(".")[0]): need.upstream.outputs.location
        for need in dependencies
        if need.purpose == Purpose.OUTPUTS and need.upstream
    }
    return [UpstreamRun(pk, outputs, listed_under) for (pk, listed_under), outputs in found.items()]


def readable_by(job_of: Experiment) -> QuerySet[Experiment]:
    """Returns the experiments whose outputs its jobs may read. A sweep stands for its trials.

    A job reads them for as long as its user may. A stock TensorBoard goes on, since each of its viewers is checked.
    """
    named = job_of.dependencies.exclude(purpose=Purpose.IMAGE).values("upstream")
    inherited = Experiment.objects.filter(proposed_as__group__in=named).values("pk")
    allowed = Experiment.objects.all() if is_stock_tensorboard(job_of) else visible_experiments(job_of.user)
    others = allowed.filter(Q(pk__in=named) | Q(parent__in=named) | Q(pk__in=inherited))
    return Experiment.objects.filter(Q(pk=job_of.pk) | Q(pk__in=others))


def is_stock_tensorboard(experiment: Experiment) -> bool:
    """Says whether it is a TensorBoard that runs nothing of its user's: no image, code, variable or volume."""
    if not experiment.traits.views_runs or experiment.code_id:
        return False
    spec = experiment.spec
    return spec.build == Build() and spec.environment == Environment(outputs_refs=spec.environment.outputs_refs)
