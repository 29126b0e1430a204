"""Reads the manifest of a Kubeflow job."""

import shlex
from collections.abc import Mapping

from polyaxon.formats.core.reading import Given, Reading
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.tree import Place
from polyaxon.formats.core.validation import validate
from polyaxon.formats.kubernetes.kubeflow.roles import completion, find_roles, make_options, make_roles
from polyaxon.formats.kubernetes.kubeflow.run_policy import find_policy, make_scheduling, make_termination
from polyaxon.formats.kubernetes.kubeflow.sections import kind_of
from polyaxon.formats.kubernetes.manifest import Manifest, Metadata, name_of, tags_of
from polyaxon.formats.kubernetes.pod_template import containers_at
from polyaxon.spawners.plan import Duty
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.kinds import Kind
from polyaxon.spec.workload import KUEUE_LABEL, Environment, Restart, Role, Workload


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
    options, policy = make_options(job, roles, places, spec_at), find_policy(job, spec_at)
    for param in given.params:
        report.error("a manifest has no params; pass a variable with --env, or edit the file", Place("-P"), (param,))
    report.raise_errors()
    spec = Workload(
        kind=Kind.EXPERIMENT,
        name=name,
        tags=tags_of(metadata, at / "metadata"),
        framework=kind.framework,
        backend="kubeflow",
        runtime=kind.runtime,
        environment=Environment(env=given.env),
        termination=make_termination(policy),
        scheduling=make_scheduling(policy, roles, at / "metadata" / "labels" / KUEUE_LABEL),
        roles=[role.model_copy(update={"completion": completion(role, roles, options)}) for role in roles],
        runtime_options=options,
    )
    _check_against_the_plan(spec, places)
    commands = [shlex.join(role.template.arguments) for role in roles if role.template and role.template.arguments]
    return Reading(
        operation=spec,
        warnings=report.in_order(report.warnings),
        blockers=report.in_order(report.blockers),
        commands=list(dict.fromkeys(commands)),
        code_folder=None,
    )


def _check_against_the_plan(spec: Workload, places: Mapping[str, Cursor]) -> None:
    plan = make_plan(spec)
    for first in (replica for replica in plan.replicas if replica.index == 0):
        at, ours = places[first.role], plan.dry_run(first).env
        if spec.role(first.role).restart is Restart.ALWAYS and plan.duty(first) is Duty.LEADER:
            advice = "write OnFailure, unless it is to run until it is stopped"
            (at / "restartPolicy").warning(f"this role decides the result, so Always can never succeed; {advice}")
        if spec.role(first.role).restart in (Restart.ON_FAILURE, Restart.ALWAYS):
            _warn_of_other_containers(spec.role(first.role), at / "template" / "spec")
        for variable in (found for container in containers_at(at / "template" / "spec") for found in container / "env"):
            name = str((variable / "name").node.value)
            if name in ours and ours[name] != (variable / "value").node.value:
                variable.warning(f"the platform sets {name}, which replaces this value; to override it, use --env")


def _warn_of_other_containers(role: Role, pod: Cursor) -> None:
    """Under Kubeflow it is kubelet that restarts, and so any container."""
    assert role.template
    for container in containers_at(pod):
        if (container / "name").node.value == role.template.container or (container / "restartPolicy").is_written:
            continue
        is_init = container.path[-2] == "initContainers"
        advice = "let it retry by itself" if is_init else "move it to initContainers, with `restartPolicy: Always`"
        container.warning(f"only the main container is started again after a failure; if this one may fail, {advice}")
