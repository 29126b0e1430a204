from django.db import models


class Leadership(models.Model):
    """One row: which monitor is at work. Its times are the database's, so no two machines' clocks need agree."""

    holder = models.CharField(max_length=300)
    renewed_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.holder
