"""The tables of logged models, of registered models with their versions, and of their files."""

import uuid
from datetime import datetime
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from polyaxon.server.experiments.models import Experiment, Snapshot, new_key
from polyaxon.server.projects.models import Project

if TYPE_CHECKING:
    from polyaxon.server.core.json_fields import Json

MAX_NAME_LENGTH = 256
MAX_KEY_LENGTH = 250
MAX_ALIAS_LENGTH = 255


def now() -> datetime:
    """Returns the time in whole milliseconds, so that a search finds a row by the time that MLflow's client saw."""
    moment = timezone.now()
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def new_model_id() -> str:
    return f"m-{uuid.uuid4().hex}"


class KeyValue(models.Model):
    key = models.CharField(max_length=MAX_KEY_LENGTH)
    value = models.TextField(blank=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.key}={self.value}" if self.value else self.key


class LoggedModel(models.Model):
    """A model that a script has saved with MLflow's `log_model`. It goes with its run."""

    class Status(models.TextChoices):
        PENDING = "PENDING"
        READY = "READY"
        FAILED = "FAILED"

    id = models.CharField(max_length=36, primary_key=True, default=new_model_id)
    project = models.ForeignKey(Project, models.CASCADE, related_name="logged_models")
    mlflow_experiment = models.CharField(max_length=32, db_index=True, help_text="The id of MLflow's experiment.")
    run = models.ForeignKey(Experiment, models.CASCADE, null=True, related_name="logged_models")
    """The run that it belongs to: its source, or else the job that logged it."""
    source_run_id = models.CharField(max_length=32, blank=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    name = models.CharField(max_length=500)
    model_type = models.CharField(max_length=500, blank=True)
    status = models.CharField(max_length=8, choices=Status, default=Status.PENDING)
    deleted = models.BooleanField(default=False, help_text="Its files are gone, and searches leave it out.")
    created_at = models.DateTimeField(default=now)
    updated_at = models.DateTimeField(default=now)

    def __str__(self) -> str:
        return self.pk


class LoggedParam(KeyValue):
    owner = models.ForeignKey(LoggedModel, models.CASCADE, related_name="params")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "key"], name="one_logged_param_a_key")]


class LoggedTag(KeyValue):
    owner = models.ForeignKey(LoggedModel, models.CASCADE, related_name="tags")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "key"], name="one_logged_tag_a_key")]


class LoggedMetric(models.Model):
    """A point that a run has logged about a model. The run has it too."""

    owner = models.ForeignKey(LoggedModel, models.CASCADE, related_name="metrics")
    run = models.ForeignKey(Experiment, models.CASCADE, related_name="+")
    key = models.CharField(max_length=MAX_KEY_LENGTH)
    value = models.FloatField()
    step = models.BigIntegerField()
    timestamp = models.BigIntegerField(help_text="Milliseconds since 1970.")
    is_nan = models.BooleanField(default=False, help_text="Then `value` is 0, since SQLite cannot store a NaN.")
    dataset_name = models.CharField(max_length=500, blank=True)
    dataset_digest = models.CharField(max_length=36, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["owner", "key", "step", "timestamp", "run", "value", "dataset_digest"], name="one_logged_point"
            )
        ]

    def __str__(self) -> str:
        return f"{self.key}={self.value}"


class ModelLink(models.Model):
    """Says that a run has used or made a logged model. It outlives the model."""

    run = models.ForeignKey(Experiment, models.CASCADE, related_name="model_links")
    model_id = models.CharField(max_length=36)
    is_output = models.BooleanField()
    step = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "model_id", "is_output", "step"], name="one_model_link")]

    def __str__(self) -> str:
        return f"{'output' if self.is_output else 'input'} {self.model_id}"


class RegisteredModel(models.Model):
    """A name under which a project keeps the versions of a model."""

    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="registered_models")
    """Null until the first version, if MLflow's client made it outside a job: that call names no project."""
    name = models.CharField(max_length=MAX_NAME_LENGTH, db_index=True)
    description = models.TextField(blank=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    last_number = models.PositiveIntegerField(default=0, help_text="Of its versions. No number is given twice.")
    created_at = models.DateTimeField(default=now)
    updated_at = models.DateTimeField(default=now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], name="one_model_a_name"),
            models.UniqueConstraint(
                fields=["user", "name"], condition=models.Q(project=None), name="one_unplaced_model_a_name"
            ),
        ]

    def __str__(self) -> str:
        return self.name


class ModelTag(KeyValue):
    owner = models.ForeignKey(RegisteredModel, models.CASCADE, related_name="tags")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "key"], name="one_model_tag_a_key")]


class ModelVersion(models.Model):
    """Files that never change, and where they came from. It needs nothing of its run, and so outlives it."""

    class Stage(models.TextChoices):
        NONE = "None"
        STAGING = "Staging"
        PRODUCTION = "Production"
        ARCHIVED = "Archived"

    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    model = models.ForeignKey(RegisteredModel, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    description = models.TextField(blank=True)
    stage = models.CharField(max_length=16, choices=Stage, default=Stage.NONE)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    source = models.TextField(blank=True, help_text="What it was registered from, as a URI of MLflow's.")
    location = models.TextField(blank=True, help_text="The URI of its files, if they are not stored here.")
    size = models.PositiveBigIntegerField(default=0, help_text="Of its files, in bytes.")
    logged_model_id = models.CharField(max_length=36, blank=True)
    run = models.ForeignKey(Experiment, models.SET_NULL, null=True, related_name="model_versions")
    source_run_id = models.CharField(max_length=32, blank=True, db_index=True, help_text="MLflow's id of its run.")
    run_link = models.TextField(blank=True)
    run_project = models.ForeignKey(Project, models.SET_NULL, null=True, related_name="+")
    """The project that its run was deleted from, whose members may go on reading `lineage` and `code`."""
    lineage: "Json[dict[str, Any]]" = models.JSONField(default=dict, help_text="What is kept of a deleted run.")
    code = models.ForeignKey(Snapshot, models.PROTECT, null=True, related_name="model_versions")
    created_at = models.DateTimeField(default=now)
    updated_at = models.DateTimeField(default=now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["model", "number"], name="one_version_a_number")]

    def __str__(self) -> str:
        return f"{self.model}/{self.number}"


class VersionTag(KeyValue):
    owner = models.ForeignKey(ModelVersion, models.CASCADE, related_name="tags")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "key"], name="one_version_tag_a_key")]


class Alias(models.Model):
    model = models.ForeignKey(RegisteredModel, models.CASCADE, related_name="aliases")
    name = models.CharField(max_length=MAX_ALIAS_LENGTH)
    version = models.ForeignKey(ModelVersion, models.CASCADE, related_name="aliases")

    class Meta:
        ordering = ["name"]
        verbose_name_plural = "aliases"
        constraints = [models.UniqueConstraint(fields=["model", "name"], name="one_version_an_alias")]

    def __str__(self) -> str:
        return self.name


class Registration(models.Model):
    """A call of `tracking.log_model`, which becomes a version once all of its files have arrived."""

    run = models.ForeignKey(Experiment, models.CASCADE, related_name="registrations")
    key = models.CharField(max_length=32, help_text="Names the folder in the outputs where the files arrive.")
    request: "Json[dict[str, Any]]" = models.JSONField()
    is_pending = models.BooleanField(default=True)
    error = models.TextField(blank=True, help_text="Why it did not become a version.")
    attempt = models.PositiveIntegerField(db_default=1)
    name = models.CharField(max_length=300, db_default="")
    rank = models.PositiveIntegerField(db_default=0)
    ranks = models.PositiveIntegerField(db_default=1)
    turn = models.PositiveIntegerField(db_default=0, help_text="How often its rank has called for that name before.")
    received_at = models.DateTimeField(default=timezone.now, db_default=Now())
    version = models.ForeignKey(ModelVersion, models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "key"], name="one_registration_a_key")]
        indexes = [models.Index(fields=["run"], condition=models.Q(is_pending=True), name="pending_registrations")]

    def __str__(self) -> str:
        return self.key


class Blob(models.Model):
    """The content of a file. It is written once, so a logged model and its versions can share it."""

    key = models.CharField(max_length=32, primary_key=True, default=new_key)
    size = models.PositiveBigIntegerField(default=0)
    reserved_until = models.DateTimeField(null=True, help_text="Until then it may be on its way into a model.")

    def __str__(self) -> str:
        return self.key


class ModelFile(models.Model):
    """A file of either a logged model or a version."""

    logged_model = models.ForeignKey(LoggedModel, models.CASCADE, null=True, related_name="files", db_index=False)
    version = models.ForeignKey(ModelVersion, models.CASCADE, null=True, related_name="files", db_index=False)
    path = models.TextField()
    blob = models.ForeignKey(Blob, models.PROTECT, related_name="files")
    mode = models.PositiveSmallIntegerField(default=0o644)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["logged_model", "path"], name="one_logged_file_a_path"),
            models.UniqueConstraint(fields=["version", "path"], name="one_version_file_a_path"),
        ]

    def __str__(self) -> str:
        return self.path
