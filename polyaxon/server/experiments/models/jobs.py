"""An experiment's jobs and its history."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.db import models

from polyaxon.backends.base import incarnation
from polyaxon.lifecycle import pauses
from polyaxon.lifecycle.pauses import Interval
from polyaxon.lifecycle.statuses import Reason, Status
from polyaxon.server.experiments.models.experiment import Experiment
from polyaxon.server.experiments.models.files import storage

if TYPE_CHECKING:
    from polyaxon.server.core.json_fields import Json

PLACEMENT = {"node_selector", "affinity", "tolerations", "labels", "annotations"}


class JobQuerySet(models.QuerySet["Job"]):
    def named(self, name: str) -> "JobQuerySet":
        role, _, index = name.rpartition("-")
        return self.filter(role=role, index=int(index))


class Job(models.Model):
    """One pod or process."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="jobs")
    attempt = models.PositiveIntegerField()
    role = models.CharField(max_length=32)
    index = models.PositiveIntegerField()
    restart = models.PositiveIntegerField(default=0)
    completion = models.PositiveIntegerField(null=True, help_text="The one of its batch that it runs, from 0.")
    duty = models.CharField(max_length=16)

    resources: "Json[dict[str, dict[str, float]]]" = models.JSONField(default=dict)
    node_selector: "Json[dict[str, str]]" = models.JSONField(default=dict)
    affinity: "Json[dict[str, Any]]" = models.JSONField(default=dict)
    tolerations: "Json[list[dict[str, Any]]]" = models.JSONField(default=list)
    labels: "Json[dict[str, str]]" = models.JSONField(default=dict)
    annotations: "Json[dict[str, str]]" = models.JSONField(default=dict)

    status = models.CharField(max_length=16, default=Status.CREATED.value)
    reason = models.CharField(max_length=32, default=Reason.SUBMITTED.value)
    message = models.TextField(blank=True)
    exit_code = models.IntegerField(null=True)
    node = models.CharField(max_length=253, null=True)  # noqa: DJ001 - null until it is placed, as in the API
    image = models.TextField(blank=True, default="", db_default="", help_text="By digest, as its node has reported.")
    is_ready = models.BooleanField(default=True, db_default=True, help_text="False until its probes have passed.")
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    failed_at = models.DateTimeField(null=True)
    pauses: "Json[list[Interval]]" = models.JSONField(default=list, db_default=[], help_text="When its machine slept.")
    last_lines: "Json[list[str]]" = models.JSONField(default=list)
    peak_cpu = models.FloatField(null=True, help_text="Cores.")
    peak_memory = models.FloatField(null=True, help_text="MiB.")

    objects = JobQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["experiment", "attempt", "role", "index", "restart"], name="one_job_a_run")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        return f"{self.role}-{self.index}"

    @property
    def incarnation(self) -> str:
        return incarnation(self.name, self.restart)

    @property
    def duration(self) -> float | None:
        """The seconds that it has run, without its pauses."""
        if not self.started_at:
            return None
        end = self.finished_at.timestamp() if self.finished_at else time.time()
        return pauses.length(pauses.awake(self.started_at.timestamp(), end, self.pauses))

    @property
    def log_path(self) -> Path:
        return storage().job_log(self.experiment_id, self.attempt, self.incarnation)


def create_jobs(experiment: Experiment, restarts: Mapping[str, int] | None = None) -> None:
    """Stores a job for each replica of the current attempt, or with `restarts` only the successors of those."""
    Job.objects.bulk_create(
        Job(
            experiment=experiment,
            attempt=experiment.attempt,
            role=replica.role,
            index=replica.index,
            restart=restarts[replica.name] if restarts else 0,
            completion=experiment.progress.turns.get(replica.name),
            duty=experiment.plan.duty(replica),
            resources=replica.settings.resources.as_json(),
            **replica.settings.model_dump(mode="json", include=PLACEMENT),
        )
        for replica in experiment.plan.replicas
        if not restarts or replica.name in restarts
    )


class HistoryEntry(models.Model):
    """A change of status or reason, or a warning from the backend."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="history")
    attempt = models.PositiveIntegerField()
    status = models.CharField(max_length=16)
    reason = models.CharField(max_length=32)
    message = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
        verbose_name_plural = "history entries"

    def __str__(self) -> str:
        return f"{self.status}: {self.message}"
