"""Reads the manifest of a Kubeflow job."""

from dataclasses import dataclass

from polyaxon.formats.core.reading import Given, Reading
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.validation import validate
from polyaxon.formats.kubernetes.kubeflow.roles import check_plan, completion, find_roles, make_options, make_roles
from polyaxon.formats.kubernetes.kubeflow.sections import JobSpec, RunPolicy, kind_of
from polyaxon.formats.kubernetes.manifest import Manifest, Metadata, name_of, tags_of
from polyaxon.formats.kubernetes.workloads import VOLCANO, make_scheduling, reading_of, refuse_params, ttl_of
from polyaxon.spec.kinds import Kind
from polyaxon.spec.quantities import MAX_SECONDS
from polyaxon.spec.workload import KUEUE_LABEL, Environment, Role, Scheduling, Termination, Workload


@dataclass(frozen=True)
class Policy:
    section: RunPolicy
    spec_at: Cursor

    def at(self, key: str) -> Cursor:
        return self.spec_at / key if (self.spec_at / key).is_written else self.spec_at / "runPolicy" / key


def read(at: Cursor, given: Given) -> Reading:
    kind, report, spec_at = kind_of(at), at.report, at / "spec"
    manifest = validate(Manifest, at)
    metadata = manifest.metadata if manifest else Metadata()
    name = name_of(metadata)
    places = find_roles(kind, spec_at / kind.roles_key)
    job = validate(kind.section, spec_at) if manifest else None
    roles = make_roles(kind, job, places, name)
    # What follows would mistake a role that was refused for one that is not there.
    if job is None or (report.errors and (len(roles) < len(places) or not (spec_at / kind.roles_key).is_valid)):
        raise report.failure()
    options, policy = make_options(job, roles, places, spec_at), _find_policy(job, spec_at)
    refuse_params(given, report)
    report.raise_errors()
    spec = Workload(
        kind=Kind.EXPERIMENT,
        name=name,
        tags=tags_of(metadata, at / "metadata"),
        framework=kind.framework,
        backend="kubeflow",
        dialect="kubernetes",
        runtime=kind.runtime,
        environment=Environment(env=given.env),
        termination=_make_termination(policy),
        scheduling=_make_scheduling(policy, roles, at / "metadata" / "labels" / KUEUE_LABEL),
        roles=[role.model_copy(update={"completion": completion(role, roles, options)}) for role in roles],
        runtime_options=options,
    )
    check_plan(spec, places)
    return reading_of(spec, report)


def _find_policy(job: JobSpec, at: Cursor) -> Policy:
    older = {key: getattr(job, key) for key in job.written(*RunPolicy.model_fields)}
    for key in job.runPolicy.written(*older):
        if older[key] != getattr(job.runPolicy, key):
            (at / key).error(f"runPolicy has another {key}; keep one of them")
    policy = Policy(job.runPolicy.model_copy(update=older), at)
    if policy.section.managedBy:
        policy.at("managedBy").warning("no Kubeflow job is created for a controller to manage, so this is ignored")
    return policy


def _make_termination(policy: Policy) -> Termination:
    written = policy.section
    return Termination(
        deadline=written.activeDeadlineSeconds,
        ttl=0 if written.cleanPodPolicy == "All" else ttl_of(written.ttlSecondsAfterFinished),
        keeps_stopped=written.cleanPodPolicy != "Running",
        forgives_stragglers=True,
        # Kubeflow fails the job as soon as the count of restarts reaches the limit.
        max_replica_restarts=None if written.backoffLimit is None else max(written.backoffLimit - 1, 0),
    )


def _make_scheduling(policy: Policy, roles: list[Role], kueue: Cursor) -> Scheduling:
    written, at = policy.section.schedulingPolicy, policy.at("schedulingPolicy")
    suspend = policy.at("suspend") if policy.section.suspend else None
    scheduling = make_scheduling(roles, kueue, suspend, written.priorityClass)
    if scheduling.scheduler_name == VOLCANO:
        scheduling = scheduling.model_copy(update={"queue": written.queue})
    elif written.queue:
        (at / "queue").warning("this is Volcano's queue, and is ignored; add `schedulerName: volcano` to the pods")
    if written.minAvailable not in (None, size := sum(role.count for role in roles)):
        (at / "minAvailable").warning(f"this is ignored, since all {size} replicas are admitted together")
    if written.minResources:
        (at / "minResources").warning("this is ignored, since admission sums what the replicas ask for")
    timeout = written.scheduleTimeoutSeconds or Scheduling().placement_timeout
    return scheduling.model_copy(update={"placement_timeout": min(timeout, MAX_SECONDS)})
