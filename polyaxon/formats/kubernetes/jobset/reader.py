"""Reads the manifest of a JobSet, or the `spec` of one that another manifest holds."""

from polyaxon.formats.core.reading import Given, Reading
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.validation import validate
from polyaxon.formats.kubernetes.batch.roles import (
    EXCLUSIVE,
    NOT_EXCLUSIVE,
    Job,
    is_dns_label,
    make_role,
    max_disruptions,
)
from polyaxon.formats.kubernetes.jobset import policies
from polyaxon.formats.kubernetes.jobset.sections import JobSetSpec, ReplicatedJob
from polyaxon.formats.kubernetes.manifest import Manifest, Metadata, name_of, tags_of
from polyaxon.formats.kubernetes.pod_template import Pod, read_pod
from polyaxon.formats.kubernetes.workloads import check_version, make_scheduling, reading_of, refuse_params, ttl_of
from polyaxon.spawners.plan import Runtime
from polyaxon.spec.kinds import Kind
from polyaxon.spec.workload import KUEUE_LABEL, Environment, Role, RuntimeOptions, Termination, Workload

KIND = "JobSet"
_READ_BY_OTHERS = "trainer.kubeflow.org/"


def read(at: Cursor, given: Given) -> Reading:
    check_version(at, "jobset.x-k8s.io/v1alpha2", "jobset.x-k8s.io/v1alpha1")
    if not (manifest := validate(Manifest, at)):
        raise at.report.failure()
    return reading_of(read_spec(at / "spec", manifest.metadata, at / "metadata", given), at.report)


def read_spec(at: Cursor, metadata: Metadata, metadata_at: Cursor, given: Given, main: str | None = None) -> Workload:
    """Reads a JobSet's `spec`, or raises InvalidSpec. `main` names the main container of the pods that have it."""
    report, spec = at.report, validate(JobSetSpec, at)
    claims = [
        str((claim / "metadata" / "name").node.value)
        for policy in at / "volumeClaimPolicies"
        for claim in policy / "templates"
    ]
    pods = [read_pod(job / "template" / "spec" / "template" / "spec", claims) for job in at / "replicatedJobs"]
    refuse_params(given, report)
    # What follows would mistake a job or a rule that was refused for one that is not there.
    if report.errors or not spec:
        raise report.failure()
    name = name_of(metadata) or KIND.lower()
    roles = _make_roles(spec, pods, name, main, at)
    report.raise_errors()
    coordinator = policies.coordinator_of(spec, roles, name, at / "coordinator")
    termination = Termination(
        deadline=spec.activeDeadlineSeconds,
        ttl=ttl_of(spec.ttlSecondsAfterFinished),
        keeps_stopped=False,
        max_restarts=spec.failurePolicy.maxRestarts,
        max_disruptions=max_disruptions(roles),
        recoveries=policies.recoveries(spec, at / "failurePolicy"),
        needs_all_batches=spec.successPolicy.operator == "All",
    )
    report.raise_errors()
    _warn_of_ignored(spec, at)
    groups = {job.name: job.groupName for job in spec.replicatedJobs if job.groupName}
    suspend = at / "suspend" if spec.suspend else None
    return Workload(
        kind=Kind.EXPERIMENT,
        name=name_of(metadata),
        tags=tags_of(_without_exclusive_placement(metadata, metadata_at), metadata_at),
        dialect="kubernetes",
        runtime=Runtime.JOBSET,
        runtime_options=RuntimeOptions(object_name=name, coordinator=coordinator, role_groups=groups),
        environment=Environment(env=given.env),
        termination=termination,
        scheduling=make_scheduling(roles, metadata_at / "labels" / KUEUE_LABEL, suspend),
        roles=roles,
    )


def _make_roles(spec: JobSetSpec, pods: list[Pod | None], name: str, main: str | None, at: Cursor) -> list[Role]:
    subdomain = (spec.network.subdomain or name) if spec.network.enableDNSHostnames else None
    if subdomain:
        is_dns_label(subdomain, at / "network" / "subdomain")
    deciding, roles = policies.deciding_roles(spec, at), list[Role]()
    for position, (job, pod) in enumerate(zip(spec.replicatedJobs, pods, strict=True)):
        job_at, section = at / "replicatedJobs" / position, job.template.spec
        if any(other.name == job.name for other in spec.replicatedJobs[:position]):
            (job_at / "name").error(f"another replicated job is named {job.name}; rename one of them")
        after = policies.awaited_roles(spec, position, job_at)
        if not (pod and job.replicas):
            continue
        _warn_of_ignored_in(job, pod, subdomain, job_at / "template")
        last = f"{name}-{job.name}-{job.replicas - 1}"
        found = Job(section, pod, job_at / "template" / "spec", last, job.replicas, is_in_set=True)
        own = None if subdomain else pod.spec.get("subdomain") or None  # the set's replaces it, if it has one
        if own:
            is_dns_label(own, found.at / "template" / "spec" / "subdomain")
        role = make_role(job.name, found, roles, subdomain or own, main)
        if role and role.batch:
            in_set = {"after": after, "decides": job.name in deciding, "deadline": section.activeDeadlineSeconds}
            if spec.failurePolicy.restartStrategy == "InPlaceRestart":
                in_set["max_failures"] = 0  # it must write the largest backoffLimit, yet one failure restarts the set
            roles.append(role.model_copy(update={"batch": role.batch.model_copy(update=in_set)}))
    return roles


def _without_exclusive_placement(metadata: Metadata, at: Cursor) -> Metadata:
    others = {key: value for key, value in metadata.annotations.items() if not key.startswith(EXCLUSIVE)}
    for key in (key for key in metadata.annotations if key not in others):
        (at / "annotations" / key).warning(NOT_EXCLUSIVE)
    return metadata.model_copy(update={"annotations": others})


def _warn_of_ignored(spec: JobSetSpec, at: Cursor) -> None:
    if spec.managedBy:
        (at / "managedBy").warning("no JobSet is created for a controller to manage, so this is ignored")
    if spec.scheduling:
        (at / "scheduling").warning(
            "this is ignored, since the platform admits all replicas together; place the pods with nodeSelector or"
            " affinity"
        )
    if not spec.network.publishNotReadyAddresses:
        (at / "network" / "publishNotReadyAddresses").warning("a pod's name resolves before it is ready all the same")
    if spec.volumeClaimPolicies:
        (at / "volumeClaimPolicies").blocker(
            "the platform creates no claims; name one from the catalogue under each pod's volumes, or have the jobs"
            " share files through $POLYAXON_RUN_OUTPUTS_PATH"
        )


def _warn_of_ignored_in(job: ReplicatedJob, pod: Pod, subdomain: str | None, at: Cursor) -> None:
    metadata = _without_exclusive_placement(job.template.metadata, at / "metadata")
    for side, keys in (("labels", metadata.labels), ("annotations", metadata.annotations)):
        for key in (key for key in keys if not key.startswith(_READ_BY_OTHERS)):
            (at / "metadata" / side / key).warning("there is no Job object; for the pods, move it to their template")
    for key in metadata.written("name", "generateName", "namespace"):
        (at / "metadata" / key).warning("the set names its Jobs, so this is ignored")
    for key in job.template.spec.written("suspend", "ttlSecondsAfterFinished"):
        (at / "spec" / key).warning("this is ignored in one Job of a set; move it to the JobSet's own spec")
    if subdomain and pod.spec.get("subdomain", subdomain) != subdomain:
        (at / "spec" / "template" / "spec" / "subdomain").warning("this is ignored; set network.subdomain instead")
