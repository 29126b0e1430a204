"""What only one kind of experiment has. Each table has at most one row for an experiment."""

from enum import StrEnum
from typing import TYPE_CHECKING

from django.db import models

from polyaxon.lifecycle.state import Admission
from polyaxon.server.core.json_fields import TypedJSONField

if TYPE_CHECKING:
    from polyaxon.server.core.json_fields import Json


class Stage(StrEnum):
    WAITING = "waiting"
    ADMITTED = "admitted"


class QueueEntry(models.Model):
    """A workload's place in the queue, from when an attempt asks for admission until that attempt ends.

    Whoever writes to both this and its experiment locks the experiment first.
    """

    experiment = models.OneToOneField("Experiment", models.CASCADE, primary_key=True, related_name="queue_entry")
    stage = models.CharField(max_length=16, default=Stage.WAITING.value, db_index=True)
    admission: "Json[Admission | None]" = TypedJSONField(Admission | None, null=True)
    overtaken = models.PositiveIntegerField(default=0, help_text="By younger experiments, while first in line.")

    def __str__(self) -> str:
        return f"experiment {self.pk} is {self.stage}"


class Build(models.Model):
    experiment = models.OneToOneField("Experiment", models.CASCADE, primary_key=True)
    fingerprint = models.CharField(max_length=64, db_index=True, help_text="The hash of its inputs.")
    automatic = models.BooleanField(help_text="It was made for the runs that wait for it, and not submitted itself.")

    def __str__(self) -> str:
        return self.fingerprint


class SweepOverrides(models.Model):
    """What a user has set for a sweep, or as a pipeline's concurrency, in place of what its file says."""

    NAMES = ("concurrency", "max_trials")

    experiment = models.OneToOneField("Experiment", models.CASCADE, primary_key=True, related_name="overrides")
    concurrency = models.PositiveIntegerField(null=True)
    max_trials = models.PositiveIntegerField(null=True)

    def __str__(self) -> str:
        return f"the overrides of group {self.pk}"


class Heartbeat(models.Model):
    """The last heartbeat of a run outside the platform. A run whose client sends none has no row."""

    experiment = models.OneToOneField("Experiment", models.CASCADE, primary_key=True)
    heard_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"the heartbeat of experiment {self.pk}"
