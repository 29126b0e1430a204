from django.conf import settings
from django.db import models

from polyaxon.server.experiments.models import Experiment


class Visit(models.Model):
    """One browser's access to one service: first a one-time link, and once that is opened, a cookie."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="visits")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="visits")
    digest = models.CharField(max_length=64, unique=True, help_text="Of the link's secret, or else of the cookie's.")
    has_begun = models.BooleanField(default=False, help_text="The link has been opened.")
    expires_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"a visit to experiment {self.experiment_id}"


class LastUse(models.Model):
    """When a notebook or a TensorBoard was last in use. One that nobody has opened has no row."""

    experiment = models.OneToOneField(Experiment, models.CASCADE, primary_key=True, related_name="last_use")
    used_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"the last use of experiment {self.pk}"
