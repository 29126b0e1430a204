"""What MLflow keeps and the platform's own tables have no place for."""

import time
from typing import TYPE_CHECKING, Any

from django.db import models
from django.db.models import Q
from django.utils import timezone

from polyaxon.server.experiments.lists.sql import ByCodePoint
from polyaxon.server.experiments.models import Experiment, Job
from polyaxon.server.projects.models import Project

if TYPE_CHECKING:
    from polyaxon.server.core.json_fields import Json

MAX_KEY_LENGTH = 250
MAX_EXPERIMENT_NAME_LENGTH = 500


def new_experiment_id() -> int:
    """Returns the time in microseconds, which rises, is far above any project's id, and is exact in JavaScript."""
    return time.time_ns() // 1000


class MlflowExperiment(models.Model):
    """A named set of runs within a project. The project's own has the project's id, and all runs that name no other."""

    id = models.BigIntegerField(primary_key=True, default=new_experiment_id)
    project = models.ForeignKey(Project, models.CASCADE, related_name="mlflow_experiments")
    name = models.CharField(max_length=MAX_EXPERIMENT_NAME_LENGTH, db_index=True)
    deleted = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_mlflow_experiment_a_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def is_projects_own(self) -> bool:
        return self.pk == self.project_id


class ExperimentTag(models.Model):
    experiment = models.ForeignKey(MlflowExperiment, models.CASCADE, related_name="tags", db_index=False)
    key = models.CharField(max_length=MAX_KEY_LENGTH)
    value = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["experiment", "key"], name="one_experiment_tag_a_key")]

    def __str__(self) -> str:
        return f"{self.key}={self.value}"


class Record(models.Model):
    """Where MLflow's view of a run differs from its Experiment. It changes under the experiment's lock."""

    experiment = models.OneToOneField(Experiment, models.CASCADE, primary_key=True, related_name="mlflow")
    mlflow_experiment = models.ForeignKey(
        MlflowExperiment, models.SET_NULL, null=True, related_name="records", help_text="Null for the project's own."
    )
    run_id = models.UUIDField(null=True, db_index=True, help_text="Of the run that records into a job's experiment.")
    name = models.TextField(null=True, help_text="If it is not the experiment's.")  # noqa: DJ001
    user_id = models.TextField(null=True, help_text="Whom the client named.")  # noqa: DJ001
    status = models.CharField(max_length=9, blank=True, db_default="", default="", help_text="If not the experiment's.")
    ended_at = models.DateTimeField(null=True, help_text="If it is not the experiment's finished_at.")
    deleted = models.BooleanField(db_default=False, default=False, help_text="It counts while the run is archived.")
    is_loop = models.BooleanField(db_default=False, default=False, help_text="Its runs are its children; it is none.")
    has_reopened = models.BooleanField(
        db_default=False, default=False, help_text="Its job goes on with its origin's run."
    )
    params: "Json[dict[str, str]]" = models.JSONField(
        default=dict, help_text="The text of those that the experiment's params would not give back as logged."
    )
    receipts = models.BinaryField(default=bytes, help_text="Digests of the latest requests that had points.")

    class Meta:
        indexes = [  # of the few records that differ, so that a search need not read the others
            models.Index(fields=["experiment"], name="records_deleted", condition=Q(deleted=True)),
            models.Index(fields=["experiment"], name="records_with_params", condition=~Q(params={})),
            models.Index(fields=["status"], name="records_with_status", condition=~Q(status="")),
            models.Index(ByCodePoint("name"), name="records_with_names", condition=Q(name__isnull=False)),
        ]

    def __str__(self) -> str:
        return f"MLflow's record of experiment {self.experiment_id}"


class Tag(models.Model):
    """A tag of a run. `mlflow.runName` has no row, since it is the run's name."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="mlflow_tags", db_index=False)
    key = models.CharField(max_length=MAX_KEY_LENGTH)
    value = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["experiment", "key"], name="one_run_tag_a_key")]
        indexes = [models.Index("key", ByCodePoint("value"), "experiment", name="tags_by_value")]

    def __str__(self) -> str:
        return f"{self.key}={self.value}"


class DatasetInput(models.Model):
    """A dataset that a run has used."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="mlflow_datasets", db_index=False)
    name = models.CharField(max_length=500)
    digest = models.CharField(max_length=36)
    context = models.CharField(max_length=500, blank=True, help_text="Its tag mlflow.data.context, for searches.")
    details: "Json[dict[str, str]]" = models.JSONField(default=dict, help_text="source_type, source, schema, profile.")
    tags: "Json[dict[str, str]]" = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["experiment", "name", "digest"], name="one_input_a_dataset")]

    def __str__(self) -> str:
        return self.name


class Handover(models.Model):
    """Records that a job's client has been given the job's own run, so the script's further runs are children."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="+")
    scripts = models.JSONField(null=True, help_text="Those that have had it, by MLflow's source name.")

    def __str__(self) -> str:
        return f"handover to job {self.job_id}"


class ActiveExperiment(models.Model):
    """The MLflow experiment that a run's jobs last named. The client reopens a run only if it is in that one."""

    experiment = models.OneToOneField(Experiment, models.CASCADE, primary_key=True, related_name="+")
    mlflow_experiment = models.ForeignKey(MlflowExperiment, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"experiment {self.experiment_id} works in {self.mlflow_experiment_id}"


class FirstRun(models.Model):
    """A script's first run. It records into the job's experiment, and moves to a child if the script begins another."""

    run_id = models.UUIDField(primary_key=True)
    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="+")
    child = models.OneToOneField(Experiment, models.CASCADE, null=True, related_name="+")
    attempt = models.PositiveIntegerField()
    script = models.TextField(blank=True)
    mlflow_experiment = models.ForeignKey(MlflowExperiment, models.SET_NULL, null=True, related_name="+")
    name = models.TextField()
    is_named = models.BooleanField(help_text="Whether the script chose the name.")
    has_rank_0 = models.BooleanField(db_default=False, default=False, help_text="Whether rank 0 records into it.")
    status = models.CharField(max_length=9, default="RUNNING")
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.run_id.hex


class Contribution(models.Model):
    """Something that a first run has put into the job's experiment, and takes along if it moves."""

    class Part(models.TextChoices):
        METRIC = "metric"
        PARAM = "param"
        TAG = "tag"
        DATASET = "dataset"
        FILE = "file"
        COLUMN = "column"

    first_run = models.ForeignKey(FirstRun, models.CASCADE, related_name="contributions", db_index=False)
    kind = models.CharField(max_length=8, choices=Part)
    key = models.TextField()
    previous: "Json[Any]" = models.JSONField(
        null=True, help_text="What the experiment had under this key; for a metric, each replica's number of points."
    )

    class Meta:
        indexes = [models.Index(fields=["first_run", "kind"], name="contributions_by_kind")]

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"
