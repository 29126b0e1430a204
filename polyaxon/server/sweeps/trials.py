"""Turns a search's proposal into an experiment like any other."""

from dataclasses import asdict, replace

from polyaxon.formats.reader import instantiate
from polyaxon.lifecycle.statuses import FINAL_STATUSES, Condition, DesiredState, Reason, Status
from polyaxon.search.trials import Proposal
from polyaxon.server.experiments import given_env
from polyaxon.server.experiments.models import Experiment, Relation
from polyaxon.server.experiments.submission.children import REFUSALS, in_one_line
from polyaxon.server.experiments.submission.defaults import with_defaults
from polyaxon.server.experiments.submission.draft import Draft, copied_from
from polyaxon.server.experiments.submission.resolution import resolve
from polyaxon.server.experiments.submission.validation import validate
from polyaxon.server.sweeps.models import Trial
from polyaxon.spec import nested
from polyaxon.spec.operation import Sweep
from polyaxon.spec.workload import Workload


def draft_trial(group: Experiment, number: int, proposal: Proposal, resumed: int) -> tuple[Draft, str | Condition]:
    """Returns what `create` takes. It may call the backend. `resumed` is a run whose outputs it goes on in, or 0."""
    assert isinstance(group.operation, Sweep)
    inherited = copied_from(group, "user", "tags", "submitter_env_key")
    draft = Draft(**inherited, operation=_with_point(group.spec, proposal), parent=group, relation=Relation.TRIAL)
    draft = draft.with_given(params=group.given.params | proposal.point, files={})
    try:
        spec = instantiate(group.operation.trial, draft.given.params, draft.given.env)
        if group.given.replaced_env:  # each trial may have values of its own
            own = instantiate(group.operation.trial, draft.given.params, {}).environment.env
            draft = draft.with_given(replaced_env=given_env.replaced(own, draft.given.env))
        options = spec.runtime_options.model_copy(update={"sweep_id": group.pk, "trial_number": number})
        spec = spec.model_copy(update={"runtime_options": options})
        spec = spec.as_step(group.spec.folder, group.spec.environment.ended_runs)
        draft = replace(
            draft,
            operation=with_defaults(spec, accelerators=draft.given.accelerators),
            description=spec.description,
            tags=list(dict.fromkeys([*group.tags, *spec.tags])),
            desired_state=DesiredState.SUSPEND if spec.scheduling.suspended else DesiredState.RUN,
        )
        return validate(resolve(_resuming(draft, resumed))), f"trial {number + 1} of the group #{group.pk}"
    except REFUSALS as error:  # this point's own fault: others may do
        return draft, Condition(Status.FAILED, Reason.CONFIG_ERROR, in_one_line(error))


def record(trial: Experiment, number: int, proposal: Proposal) -> None:
    """Stores which proposal a trial stands for. One that is run again keeps its row."""
    row = Trial(group_id=trial.parent_id or 0, number=number, experiment=trial, **asdict(proposal))
    Trial.objects.bulk_create(
        [row], update_conflicts=True, unique_fields=["group", "number"], update_fields=["experiment"]
    )


def _with_point(typical: Workload, proposal: Proposal) -> Workload:
    """Returns what is stored for a trial whose own workload cannot be made."""
    params = typical.params
    for name, value in proposal.point.items():
        params = nested.with_value(params, nested.keys_of(params, name) or (name,), value)
    return typical.model_copy(update={"params": params})


def _resuming(draft: Draft, pk: int) -> Draft:
    origin = Experiment.objects.select_related("outputs").filter(pk=pk).first() if pk else None
    if not origin or origin.outputs.experiments.exclude(status__in=FINAL_STATUSES).exists():  # a user has resumed it
        return draft
    return replace(draft, origin=origin, inherits_outputs=True, outputs_key=origin.outputs_id)
