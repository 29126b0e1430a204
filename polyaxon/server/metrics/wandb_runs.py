"""Finds the experiment for each run that a job begins with `wandb.init`."""

from django.db.models import QuerySet

from polyaxon.server.core.prepared import prepared
from polyaxon.server.experiments import external
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics.models import WandbRun


def experiment_for(owner: Experiment, attempt: int, job: str, key: str, script: str) -> int | None:
    """Returns the id, or None if that run was deleted. The first run of each script is the job's own experiment."""
    if known := owner.wandb_runs.filter(key=key).first():
        return known.run_id
    # A replica that starts again is another Job, so it gets the experiment anew.
    start = owner.jobs.all().named(job).filter(attempt=attempt).values_list("pk", flat=True).last()
    run = owner
    if owner.wandb_runs.filter(start=start, script=script).exists():
        parent = Experiment.objects.select_related("user", "project").get(pk=owner.pk)
        run = external.begin(parent.user, parent.project.name, parent=parent)
        Experiment.objects.filter(pk=run.pk).update(top_level=not parent.parent_id)  # a trial keeps its own to itself
    return WandbRun.objects.create(owner=owner, key=key, run=run, job=job, start=start, script=script).run_id


@prepared
def unfinished(owner: int) -> QuerySet[WandbRun, tuple[int | None, str]]:
    """Returns the further runs that are still going, each with its replica."""
    further = WandbRun.objects.filter(owner=owner, run__parent=owner, run__finished_at=None)
    return further.values_list("run", "job")
