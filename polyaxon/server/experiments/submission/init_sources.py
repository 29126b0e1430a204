"""Looks up the runs that a draft's init steps copy from, and adds them to what its Environment asks for."""

from polyaxon.server.experiments import dependencies
from polyaxon.server.experiments.submission.draft import Draft
from polyaxon.spec.init import Copy, InitStep


def with_sources(draft: Draft, refusals: list[str]) -> Draft:
    """Names each run by its id. One that has ended may have failed; any other is waited for, and has to succeed."""
    spec = draft.spec
    if spec.kind.traits.makes_image and spec.build.prepared_in:
        roles = [role.model_copy(update={"init": spec.build.init}) for role in spec.roles]
        spec = spec.model_copy(update={"context": spec.build.prepared_in, "roles": roles})
    if not spec.context:
        return draft
    shared = spec.environment
    awaited, ended = [*shared.outputs_refs], [*shared.ended_runs]

    def looked_up(step: InitStep) -> InitStep:
        if not (isinstance(step, Copy) and step.run):
            return step
        if not (run := dependencies.all_named(draft.user, draft.project, step.run).last()):
            refusals.append(f"{step.label}: there is no run {step.run} among those that you may read")
            return step
        if run.traits.has_trials or run.traits.has_steps or run.traits.has_firings:
            refusals.append(f"{step.label}: #{run.pk} is a {run.kind}, which has no outputs; name one of its runs")
        elif run.is_final:
            ended.append(run.pk)
        else:
            awaited.append(f"experiments.{run.pk}")
        return step.model_copy(update={"run": str(run.pk)})

    roles = [role.model_copy(update={"init": list(map(looked_up, role.init))}) for role in spec.roles]
    changes = {"outputs_refs": list(dict.fromkeys(awaited)), "ended_runs": list(dict.fromkeys(ended))}
    return draft.with_spec(spec.model_copy(update={"roles": roles, "environment": shared.model_copy(update=changes)}))
