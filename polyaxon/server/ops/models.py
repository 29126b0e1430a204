from django.db import models


class ReconcileTally(models.Model):
    """The reconciles of all workers that took at most `bound`, and longer than the bound before it."""

    bound = models.CharField(max_length=16, unique=True, help_text="Seconds, or +Inf.")
    count = models.PositiveBigIntegerField(default=0)
    seconds = models.FloatField(default=0)

    def __str__(self) -> str:
        return f"{self.count} within {self.bound} s"
