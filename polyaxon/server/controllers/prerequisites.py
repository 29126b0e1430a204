"""Waits for the runs that an experiment depends on, and takes their results, before it may ask for admission."""

from collections.abc import Callable
from typing import Any

from polyaxon.backends.base import Backend
from polyaxon.formats.reader import instantiate, instantiate_pipeline
from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.artifacts import outputs
from polyaxon.server.artifacts.outputs import expired_outputs
from polyaxon.server.controllers.lease import Lease
from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments import builder, param_index
from polyaxon.server.experiments.models import Dependency, Experiment, Purpose
from polyaxon.server.experiments.models.files import OutputsFolder
from polyaxon.server.experiments.models.steps import redefine_steps
from polyaxon.server.experiments.output_values import OutputFile, look_up
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.operation import Step
from polyaxon.spec.problems import InvalidSpec

COPYING_AT_ONCE = 3
"""The seconds of copying after which the controller looks for a request to stop."""


def awaited(experiment: Experiment, lease: Lease, backend: Callable[[], Backend]) -> Condition | None:
    """Returns what to show while it has to wait, or its failure. Returns None once all that it needs is stored."""
    needs = [need for need in experiment.needs if need.purpose != Purpose.VIEW]
    ended = set(experiment.spec.environment.ended_runs)
    if obstacles := list(filter(None, (_obstacle(need, need.upstream_id in ended) for need in needs))):
        return min(obstacles, key=lambda obstacle: obstacle.status is not Status.FAILED)
    try:
        if not all(need.met for need in needs):
            _take_results(experiment, needs, lease, backend())
        return _copy_seed(experiment, experiment.outputs_seed, lease) if experiment.outputs_seed else None
    except (Refused, InvalidSpec) as error:
        return Condition(Status.FAILED, Reason.UPSTREAM_FAILED, "; ".join(str(error).splitlines()))


def _obstacle(need: Dependency, takes_any_end: bool) -> Condition | None:
    upstream, is_image = need.upstream, need.purpose == Purpose.IMAGE
    if upstream and not is_image and (expired := expired_outputs(upstream)):  # since it was validated
        return Condition(Status.FAILED, Reason.UPSTREAM_FAILED, expired)
    if takes_any_end or (is_image and need.met) or (upstream and upstream.status == Status.SUCCEEDED):
        return None
    reason = Reason.BUILD_FAILED if is_image else Reason.UPSTREAM_FAILED
    if not upstream:
        lost = "the build of its image" if is_image else f"{need.reference}, whose outputs it needs,"
        return Condition(Status.FAILED, reason, f"{lost} was deleted")
    subject = f"the build of its image, #{upstream.pk}," if is_image else f"#{upstream.pk}, whose outputs it needs,"
    if upstream.is_final:
        ended = "failed" if upstream.status == Status.FAILED else "was stopped"
        return Condition(Status.FAILED, reason, f"{subject} {ended}: {upstream.message}")
    if upstream.status == Status.SUSPENDED:
        message = f"{subject} is suspended; `polyaxon unsuspend {upstream.pk}` lets it go on"
    elif is_image and upstream.status in (Status.QUEUED, Status.STARTING):
        message = f"{subject} is {upstream.status}: {upstream.message}"
    elif is_image:
        message = f"#{upstream.pk} builds its image; `polyaxon logs {upstream.pk} --follow` shows it"
    else:
        message = f"waiting for {subject} to succeed"
    if is_image:
        return Condition(Status.BUILDING, Reason.WAITING_FOR_BUILD, message)
    return Condition(Status.QUEUED, Reason.WAITING_FOR_UPSTREAM, message)


def _take_results(experiment: Experiment, needs: list[Dependency], lease: Lease, backend: Backend) -> None:
    by_reference = {need.reference: need for need in needs}
    wanted, steps = experiment.spec.environment.output_params, []
    values = {param: _value(by_reference[run], name, backend) for param, (run, name) in wanted.items()}
    if values and experiment.traits.has_steps:
        steps = _bind_pipeline(experiment, values)
    elif values:
        _bind(experiment, values)
    for need in needs:
        if need.purpose == Purpose.IMAGE and need.upstream:
            experiment.image = builder.image_of(need.upstream)
    with lease.writing():
        experiment.save(update_fields=["operation", "params", "image"])
        if wanted:
            param_index.rebuild(experiment)
            redefine_steps(experiment, steps)
        experiment.dependencies.update(met=True)
    del experiment.needs  # so that they are read again


def _value(need: Dependency, name: str, backend: Backend) -> Any:
    assert need.upstream
    found = look_up(need.upstream, name)
    return found.as_seen_on(backend) if isinstance(found, OutputFile) else found


def _bind(experiment: Experiment, values: dict[str, Any]) -> None:
    """Instantiates its template again, with the values that upstream runs have supplied."""
    given, before = experiment.given, experiment.spec
    template = before.template and before.template.with_data(list(values))
    after = instantiate(template, given.params | values, given.env).as_step(before.folder, [])
    if after.build != before.build or [role.count for role in after.roles] != [role.count for role in before.roles]:
        raise Refused("an earlier run's output can go into params, run.cmd and environment.env, and nowhere else")
    roles = []
    for old, new in zip(before.roles, after.roles, strict=True):
        pod = old.template.with_command_of(new.template) if old.template and new.template else None
        roles.append(old.model_copy(update={"command": new.command, "template": pod}))
    changes = {"params": after.params, "command": after.command, "roles": roles}
    bound = before.with_env(after.environment.env).model_copy(update=changes)
    experiment.operation = experiment.operation.with_workload(bound)
    experiment.params, experiment.plan = experiment.operation.params, make_plan(bound)


def _bind_pipeline(experiment: Experiment, values: dict[str, Any]) -> list[Step]:
    """Reads a pipeline again with those values, and returns its steps."""
    bound = instantiate_pipeline(experiment.spec, values)
    spec = experiment.spec.model_copy(update={"params": bound.params})
    experiment.operation = experiment.operation.model_copy(update={"workload": spec, "concurrency": bound.concurrency})
    experiment.params = bound.params
    return bound.steps


def _copy_seed(experiment: Experiment, seed: OutputsFolder, lease: Lease) -> Condition | None:
    """Copies more of the outputs that it starts with. Returns the progress, or None once the copy is whole."""
    if left := outputs.copy(seed, experiment.outputs, COPYING_AT_ONCE, lease.guard()):
        return Condition(Status.QUEUED, Reason.COPYING_OUTPUTS, f"copying the outputs; {left:,} files are left")
    experiment.outputs_seed = None
    with lease.writing():
        experiment.save(update_fields=["outputs_seed"])
    outputs.remove_if_unused(seed)
    outputs.forget_if_unused([seed])
    return None
