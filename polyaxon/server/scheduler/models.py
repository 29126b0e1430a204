from django.db import models


class Leadership(models.Model):
    """The one row that says which monitor leads. Its times are the database's, so no two clocks need agree."""

    holder = models.CharField(max_length=300)
    renewed_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.holder
