"""Passes a run's trials and metrics on to the runs that resume it, at the latest before it is deleted."""

from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Coalesce

from polyaxon.lifecycle.statuses import DesiredState, Status
from polyaxon.server.experiments.models import Experiment

INHERITED = 2**30
"""A series that has passed to another run has an `attempt` from here on, so that it is none of that run's own."""


def inherit_trials(group: Experiment) -> None:
    """Copies the origin's Trial rows to a sweep that resumes it."""
    origin = group.origin
    if origin and origin.outputs_id == group.outputs_id and not group.proposals.exists():
        rows = origin.proposals.values("number", "point", "bracket", "rung", "parent", "experiment_id")
        group.proposals.bulk_create(group.proposals.model(group=group, **row) for row in rows)


@transaction.atomic
def pass_on_trials(group: Experiment) -> None:
    """Gives each group that resumes this one the trials that it goes on from."""
    for resumer in _resumers(group) if group.traits.has_trials else ():
        if resumer.origin_id == group.pk:  # both of these read the origin, and may be still to come
            inherit_trials(resumer)
            if group.status == Status.FAILED:
                resumer.proposals.filter(experiment__lt=resumer.pk, experiment__status=Status.FAILED).update(retry=True)
        group.children.filter(proposed_as__group=resumer).update(parent=resumer)


@transaction.atomic
def pass_on_curves(run: Experiment) -> None:
    """Gives its series to the next run that resumes it. The curves of all later ones include that run's."""
    if resumer := _resumers(run).first():
        run.series.update(
            experiment=resumer,
            logged_by=Coalesce("logged_by", "experiment"),
            logged_in_attempt=Coalesce("logged_in_attempt", "attempt"),
            attempt=INHERITED + F("pk") % INHERITED,
        )


def _resumers(run: Experiment) -> QuerySet[Experiment]:
    """Returns the later runs that resume it. They are locked, so one that is deleted next passes on what it got."""
    later = Experiment.objects.filter(outputs=run.outputs_id, pk__gt=run.pk).exclude(desired_state=DesiredState.DELETE)
    return later.select_for_update(no_key=True).order_by("pk")
