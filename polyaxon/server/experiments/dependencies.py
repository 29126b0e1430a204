"""The other experiments that one needs: the build of its image, and earlier runs whose outputs it reads."""

from django.db.models import Q, QuerySet

from polyaxon.backends.base import UpstreamRun
from polyaxon.server.core.ids import id_in
from polyaxon.server.experiments.access import visible_experiments
from polyaxon.server.experiments.expiry import expired_outputs
from polyaxon.server.experiments.models import Dependency, Experiment, Purpose
from polyaxon.spec.kinds import Kind
from polyaxon.spec.workload import Build, Environment


def all_named(experiment: Experiment, name: str) -> QuerySet[Experiment]:
    """By id or name, oldest first. `PROJECT/NAME` looks in another project. Only what its user may read."""
    *place, run = name.split("/")
    found = visible_experiments(experiment.user).order_by("pk")
    if not run:
        return found.none()
    if run.isascii() and run.isdigit():
        return found.filter(pk=id_in(run) or 0)
    return found.filter(project__name=place[-1] if place else experiment.project.name, name=run)


def on_upstream_runs(experiment: Experiment, refusals: list[str]) -> list[Dependency]:
    """Not yet stored."""
    purpose = Purpose.VIEW if experiment.spec.kind is Kind.TENSORBOARD else Purpose.OUTPUTS
    found = []
    for reference in experiment.spec.environment.outputs_refs:
        upstream = all_named(experiment, reference.partition(".")[2]).last()
        if not upstream:
            refusals.append(f"{reference}: there is no such run among those that you may read; `polyaxon ls` has them")
        elif purpose is Purpose.OUTPUTS and upstream.is_final and upstream.status != "succeeded":
            refusals.append(f"{reference}: {upstream} has {upstream.status}, so it has no results to hand on")
        elif expired := expired_outputs(upstream):
            refusals.append(f"{reference}: {expired}")
        else:
            found.append(Dependency(experiment=experiment, upstream=upstream, purpose=purpose, reference=reference))
    return found


def as_upstream_runs(dependencies: list[Dependency]) -> list[UpstreamRun]:
    """A run that is named under both `jobs` and `experiments` comes twice."""
    found = {
        (need.upstream.pk, need.reference.partition(".")[0]): need.upstream.outputs
        for need in dependencies
        if need.purpose == Purpose.OUTPUTS and need.upstream
    }
    return [UpstreamRun(pk, outputs, listed_under) for (pk, listed_under), outputs in found.items()]


def readable_by(job_of: Experiment) -> QuerySet[Experiment]:
    """The experiments whose outputs its jobs may read. A group stands for its trials.

    A job reads them for as long as its user may. A stock TensorBoard goes on, since each of its viewers is checked.
    """
    named = job_of.dependencies.exclude(purpose=Purpose.IMAGE).values("upstream")
    inherited = Experiment.objects.filter(proposed_as__group__in=named).values("pk")
    allowed = Experiment.objects.all() if is_stock_tensorboard(job_of) else visible_experiments(job_of.user)
    others = allowed.filter(Q(pk__in=named) | Q(group__in=named) | Q(pk__in=inherited))
    return Experiment.objects.filter(Q(pk=job_of.pk) | Q(pk__in=others))


def is_stock_tensorboard(experiment: Experiment) -> bool:
    """Says whether it is a TensorBoard that runs nothing of its user's: no image, code, variable or volume."""
    if experiment.kind != Kind.TENSORBOARD or experiment.code_id:
        return False
    spec = experiment.spec
    return spec.build == Build() and spec.environment == Environment(outputs_refs=spec.environment.outputs_refs)
