"""Reads the manifest of a Job."""

from polyaxon.formats.core.reading import Given, Reading
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.validation import validate
from polyaxon.formats.kubernetes.batch.roles import Job, is_dns_label, make_role, max_disruptions
from polyaxon.formats.kubernetes.batch.sections import JobSpec
from polyaxon.formats.kubernetes.manifest import Manifest, Metadata, name_of, tags_of
from polyaxon.formats.kubernetes.pod_template import read_pod
from polyaxon.formats.kubernetes.workloads import check_version, make_scheduling, reading_of, refuse_params, ttl_of
from polyaxon.spawners.plan import Runtime
from polyaxon.spec.kinds import Kind
from polyaxon.spec.workload import KUEUE_LABEL, Environment, RuntimeOptions, Termination, Workload

KIND = "Job"
ROLE = "worker"


def read(at: Cursor, given: Given) -> Reading:
    check_version(at, "batch/v1")
    report, spec_at, pod_at = at.report, at / "spec", at / "spec" / "template" / "spec"
    manifest = validate(Manifest, at)
    metadata = manifest.metadata if manifest else Metadata()
    section = validate(JobSpec, spec_at) if manifest else None
    pod = read_pod(pod_at)
    refuse_params(given, report)
    if not (section and pod):
        raise report.failure()
    name, subdomain = name_of(metadata) or KIND.lower(), pod.spec.get("subdomain") or None
    if subdomain:
        is_dns_label(subdomain, pod_at / "subdomain")
    role = make_role(ROLE, Job(section, pod, spec_at, name), [], subdomain)
    if report.errors or not (role and role.batch):
        raise report.failure()
    suspend = spec_at / "suspend" if section.suspend else None
    spec = Workload(
        kind=Kind.JOB if role.batch.size == 1 else Kind.EXPERIMENT,
        name=name_of(metadata),
        tags=tags_of(metadata, at / "metadata"),
        dialect="kubernetes",
        runtime=Runtime.JOB,
        runtime_options=RuntimeOptions(object_name=name),
        environment=Environment(env=given.env),
        termination=Termination(
            deadline=section.activeDeadlineSeconds,
            ttl=ttl_of(section.ttlSecondsAfterFinished),
            keeps_stopped=False,
            max_disruptions=max_disruptions([role]),
        ),
        scheduling=make_scheduling([role], at / "metadata" / "labels" / KUEUE_LABEL, suspend),
        roles=[role],
    )
    return reading_of(spec, report)
