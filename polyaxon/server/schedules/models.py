from django.db import models

from polyaxon.server.experiments.models import Experiment


class Firing(models.Model):
    """What has become of one due time, or of a series of them that were passed over for one reason.

    The latest says how far a schedule has come, so these rows are all of its state.
    """

    schedule = models.ForeignKey(Experiment, models.CASCADE, related_name="firings", db_index=False)
    due_at = models.DateTimeField()
    last_due_at = models.DateTimeField(help_text="It differs from due_at only for a series.")
    count = models.PositiveBigIntegerField(default=1)
    by_hand = models.BooleanField(default=False)
    outcome = models.CharField(max_length=16)
    message = models.TextField(blank=True)
    experiment = models.ForeignKey(Experiment, models.SET_NULL, null=True, related_name="as_firing")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["schedule", "by_hand", "due_at"], name="one_firing_a_time")]
        indexes = [models.Index(fields=["schedule", "outcome", "by_hand", "count"], name="firings_by_outcome")]

    def __str__(self) -> str:
        return f"the firing of {self.due_at} of schedule {self.schedule_id}"
