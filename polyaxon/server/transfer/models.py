"""What earlier imports have brought, so that a later one makes no doubles and undoes nothing that was done here."""

from typing import TYPE_CHECKING

from django.db import models
from django.utils import timezone

from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.models import Project

if TYPE_CHECKING:
    from polyaxon.server.core.json_fields import Json


class Receipt(models.Model):
    """Says that something was imported into a project. It outlives that, so that what was deleted stays deleted."""

    class Kind(models.TextChoices):
        EXPERIMENT = "experiment"
        RUN = "run"
        LOGGED_MODEL = "logged_model"
        MODEL = "model"
        VERSION = "version"

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=16, choices=Kind)
    key = models.CharField(max_length=64, help_text="What identifies it in the source.")
    target = models.BigIntegerField(null=True, help_text="Its id here, if that is not the key.")
    seen: "Json[dict[str, str]]" = models.JSONField(default=dict, help_text="A digest of each field, as last imported.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "kind", "project"], name="one_receipt_a_key")]

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"


class ImportedRun(models.Model):
    """How much of a run has been imported. It follows the run to another project, and changes under its lock."""

    experiment = models.OneToOneField(Experiment, models.CASCADE, primary_key=True, related_name="imported")
    received_at = models.DateTimeField(default=timezone.now, help_text="Retention counts from here, not from its end.")
    seen: "Json[dict[str, str]]" = models.JSONField(default=dict, help_text="A digest of each field, as last imported.")
    points: "Json[dict[str, list[int]]]" = models.JSONField(
        default=dict, help_text="For each metric, how many of the source's first points are stored, and their CRC-32."
    )
    awaited_parent = models.UUIDField(null=True, db_index=True, help_text="Until that run has been imported too.")

    def __str__(self) -> str:
        return f"the import of experiment {self.pk}"
