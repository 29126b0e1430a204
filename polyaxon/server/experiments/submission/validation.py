"""Whether this server can ever run an experiment. Nothing that it cannot honour is dropped in silence."""

import contextlib

from django.conf import settings

from polyaxon.admission.amounts import from_user_units
from polyaxon.admission.explanations import never_fits, never_within_quota
from polyaxon.backends.base import Backend, Review, Unavailable
from polyaxon.server.catalogue.resolution import Resolver
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments import dependencies
from polyaxon.server.experiments.backends import backend_named
from polyaxon.server.experiments.capacity import nodes_of
from polyaxon.server.experiments.gangs import gang_of
from polyaxon.server.experiments.models import Dependency, Experiment, Purpose
from polyaxon.server.experiments.queue import totals_of
from polyaxon.server.experiments.submission import allowlist, builds, shared_volumes
from polyaxon.server.projects.models import Project
from polyaxon.spawners.plan import Plan
from polyaxon.spec.kinds import Kind
from polyaxon.spec.problems import InvalidSpec, Problem


def vet(experiment: Experiment) -> None:
    """Raises InvalidSpec, or fills in what it is given, needs and is told. It may call the backend."""
    plan, backend = experiment.plan, backend_named(settings.BACKEND)
    resolver, in_pods = Resolver(experiment.project), settings.BACKEND == "kubernetes"
    unresolved = _look_up(experiment, resolver, in_pods)
    forbidden = allowlist.refusals(experiment, resolver, in_pods=in_pods)
    if unresolved:
        _refuse(experiment, unresolved + forbidden)
    check_priority(experiment.priority, experiment.project)
    review = backend.review(gang_of(experiment))
    review.refusals.extend(forbidden + shared_volumes.refusals(experiment))
    review.refusals.extend(never_within_quota(totals_of(plan), from_user_units(experiment.project.quota)))
    if (wanted := experiment.spec.build.commit) and not experiment.commit:
        review.warnings.append(f"build.commit: the code is not known to be that of {wanted}; `polyaxon run` uploads it")
    if (sweep := experiment.spec.sweep) and not (sweep.objective or experiment.spec.caliban):
        review.notes.append(f"no trial will be called the best, since hptuning.{sweep.algorithm} names no `metric`")
    if experiment.spec.kind.traits.is_service and not settings.APP_DOMAIN:
        review.refusals.append(
            f"a {experiment.spec.kind} needs a host name of its own: set POLYAXON_APP_DOMAIN on the server"
        )
    with contextlib.suppress(Unavailable):  # then it waits, and says why
        _review_fit(plan, backend, review)
    _refuse(experiment, review.refusals)
    if settings.BACKEND != "local" and (build := builds.build_for(experiment, review)):
        if not build.pk:
            vet(build)
        experiment.needs.append(
            Dependency(experiment=experiment, upstream=build, purpose=Purpose.IMAGE, reference="build")
        )
    _refuse(experiment, review.refusals)
    experiment.warnings = list(dict.fromkeys(experiment.warnings + review.warnings))
    experiment.notes = review.notes


def resolve(experiment: Experiment) -> None:
    """Looks up all that its file names, within what its user and its project may use."""
    _refuse(experiment, _look_up(experiment, Resolver(experiment.project)))


def check_fit(experiment: Experiment) -> None:
    """The part of `vet` that is worth asking before the code is uploaded."""
    review = Review()
    with contextlib.suppress(Unavailable):
        _review_fit(experiment.plan, backend_named(settings.BACKEND), review)
    _refuse(experiment, review.refusals)


def check_priority(priority: int, project: Project) -> None:
    if project.max_priority is not None and priority > max(project.max_priority, 0):
        raise Refused(f"The priority {priority} is above the cap of {project.max_priority} in the project {project}.")


def _look_up(experiment: Experiment, resolver: Resolver, in_pods: bool = True) -> list[str]:
    spec = experiment.spec
    attachments = resolver.attachments(spec.environment, spec.nni.storage if spec.nni and in_pods else None)
    if experiment.inherits_outputs and experiment.origin:
        attachments = attachments.model_copy(update={"outputs": experiment.origin.outputs.volume})
    elif spec.kind is Kind.BUILD and attachments.outputs and not attachments.outputs.folder:
        attachments = attachments.model_copy(update={"outputs": None})  # the server has to read its result
    if in_pods:
        attachments = attachments.model_copy(update={"hidden": shared_volumes.hidden(experiment, attachments)})
    experiment.resolved_attachments = attachments.model_dump(mode="json", exclude_defaults=True)
    refusals = settings.PROFILE.objections(spec) + resolver.refusals
    if spec.kind is Kind.TENSORBOARD and not spec.environment.outputs_refs:
        refusals.append(
            "a tensorboard needs runs to show: name them in environment.outputs, or use `polyaxon tensorboard ID...`"
        )
    experiment.needs = dependencies.on_upstream_runs(experiment, refusals)
    return refusals


def _review_fit(plan: Plan, backend: Backend, review: Review) -> None:
    if not (demands := backend.demands(plan)):
        return
    survey = backend.survey(with_pods=False)
    nodes = nodes_of(survey, settings.BACKEND)
    if survey.note:
        review.notes.append(survey.note)
    if survey.nodes is not None and (why := never_fits(demands, nodes)):
        caliban = plan.spec.caliban
        if plan.total_resources.gpu or plan.total_resources.tpu:
            why += f". On offer: {settings.PROFILE.offer(nodes)}"
            why += "" if caliban else ". --no-accelerators drops what it asks of them"
        if (
            settings.BACKEND != "local"
            and not caliban
            and any(replica.settings.preemptible for replica in plan.replicas)
        ):
            why += ". `preemptible: true` keeps it to spot nodes"
        if caliban and "/preemptible-" in why:
            why += ". --nonpreemptible_tpu asks for the other kind of TPU"
        if caliban and caliban.forced:
            review.warnings.append(f"this waits until the nodes change: {why}")
        else:
            review.refusals.append(f"this can never start: {why}" + (". --force lets it wait" if caliban else ""))


def _refuse(experiment: Experiment, refusals: list[str]) -> None:
    if refusals:
        raise InvalidSpec(Problem(refusal, experiment.sources[0]["name"]) for refusal in refusals)
