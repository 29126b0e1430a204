from django.db import models

from polyaxon.server.experiments.models import Experiment


class Trial(models.Model):
    """One proposal of a search. With their experiments' statuses and metrics, these rows are all of its state."""

    group = models.ForeignKey(Experiment, models.CASCADE, related_name="proposals", db_index=False)
    number = models.PositiveIntegerField()
    point = models.JSONField()
    bracket = models.PositiveIntegerField(default=0)
    rung = models.PositiveIntegerField(default=0)
    parent = models.PositiveIntegerField(null=True, help_text="The number of the trial that it promotes.")
    experiment = models.ForeignKey(
        Experiment,
        models.SET_NULL,
        null=True,
        related_name="proposed_as",
        help_text="In a resumed group, maybe the origin's.",
    )
    retry = models.BooleanField(
        default=False, db_default=False, help_text="It failed in a group that failed, and that has been deleted."
    )

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["group", "number"], name="one_trial_a_number")]

    def __str__(self) -> str:
        return f"trial {self.number} of group {self.group_id}"
