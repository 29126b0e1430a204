"""The Experiment: one row for anything that runs, of any kind."""

import time
import uuid
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce

from polyaxon.backends.capabilities import Capabilities
from polyaxon.backends.registry import capabilities
from polyaxon.lifecycle.state import Admission, Progress
from polyaxon.lifecycle.statuses import Condition, DesiredState, Reason, Status
from polyaxon.server.core.json_fields import TypedJSONField
from polyaxon.server.experiments.models.files import OutputsFolder, Snapshot
from polyaxon.server.projects.models import Project
from polyaxon.spawners.plan import Plan
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.attachments import Attachments
from polyaxon.spec.fields import Frozen
from polyaxon.spec.kinds import EXTERNAL_TRAITS, Kind, Traits
from polyaxon.spec.operation import Operation
from polyaxon.spec.problems import Source
from polyaxon.spec.workload import Workload

if TYPE_CHECKING:
    from polyaxon.server.core.json_fields import Json

EXTERNAL = "external"
"""What `backend` holds for a run that was started outside the platform."""


class Relation(StrEnum):
    """What a child is to its parent."""

    TRIAL = "trial"
    STEP = "step"
    FIRING = "firing"
    NESTED = "nested"
    """A run that the parent's script began, as MLflow's client does."""


class GivenOptions(Frozen):
    """What was submitted beside the files. It is stored as JSON, so a new field needs a default."""

    params: dict[str, Any] = {}
    env: dict[str, str] = {}
    env_is_own: bool = True
    """False where version 0.1.0 copied `env` into another user's restart."""
    replaced_env: dict[str, str] = {}
    """The values that `env` replaced, where no reading of the sources gives them again, as for a step."""
    files: dict[str, str] = {}
    """The texts of the files that the submitted ones name. A trial has none: they stay with its sweep."""
    accelerators: bool = True
    left_out: dict[str, str] = {}
    """Why the upload of the code left out each of these paths."""
    code_folder: str = ""
    submitter_env: dict[str, str] = {}
    """The submitter's variables, on a server that cannot keep them in files."""


class Experiment(models.Model):
    """Anything that runs. Three fields have a `db_column` because a backup reads that name in stores of any version."""

    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    project = models.ForeignKey(Project, models.PROTECT, related_name="experiments")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="experiments")
    kind = models.CharField(max_length=16)
    name = models.CharField(max_length=128, blank=True)
    description = models.TextField(blank=True)
    tags: "Json[list[str]]" = models.JSONField(default=list)
    archived = models.BooleanField(default=False, help_text="Lists leave it out.")
    bookmarked_by = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="bookmarks", blank=True)
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="children")
    relation = models.CharField(max_length=16, blank=True)
    top_level = models.BooleanField(
        default=False,
        db_default=False,
        help_text="It is one of its parent's loop of runs, and lists show it by itself.",
    )
    origin = models.ForeignKey("self", models.SET_NULL, null=True, related_name="clones")
    idempotency_key = models.CharField(max_length=128, blank=True)

    sources: "Json[tuple[Source, ...]]" = TypedJSONField(tuple[Source, ...])
    given: "Json[GivenOptions]" = TypedJSONField(GivenOptions, sparse=True, default=dict)
    operation: "Json[Operation]" = TypedJSONField(Operation)
    attachments: "Json[Attachments]" = TypedJSONField(
        Attachments, sparse=True, default=dict, db_column="resolved_attachments"
    )
    total_resources: "Json[dict[str, dict[str, float]]]" = models.JSONField(default=dict)
    warnings: "Json[list[str]]" = models.JSONField(default=list, help_text="About the file.")
    notes: "Json[list[str]]" = models.JSONField(default=list, help_text="About how this server runs it.")
    code = models.ForeignKey(Snapshot, models.PROTECT, null=True, related_name="experiments")
    commit = models.CharField(max_length=64, blank=True, help_text="Of the git checkout that the code came from.")
    dirty = models.BooleanField(null=True, help_text="Whether the code differed from that commit.")
    image = models.CharField(max_length=512, blank=True, help_text="By digest: what was built, by it or for it.")
    backend = models.CharField(max_length=16)
    submitter_env_key = models.CharField(
        max_length=32, blank=True, db_default="", default="", help_text="Names its submitter's stored variables."
    )

    params: "Json[dict[str, Any]]" = models.JSONField(default=dict)
    param_conflicts: "Json[dict[str, dict[str, Any]]]" = models.JSONField(
        default=dict, db_default={}, help_text="For each param that the script logged otherwise: {given, logged}."
    )
    confirmed_params: "Json[list[str]]" = models.JSONField(
        default=list, db_default=[], help_text="The params that the script has logged with the value that it was given."
    )
    metrics: "Json[dict[str, Any]]" = models.JSONField(default=dict, help_text="The latest value of each.")
    logged_outputs: "Json[dict[str, Any]]" = models.JSONField(
        default=dict, db_default={}, help_text="The values that it has logged for later runs."
    )
    tracked_at = models.DateTimeField(null=True, help_text="When a metric last came.")

    outputs = models.ForeignKey(OutputsFolder, models.PROTECT, db_column="outputs_key", related_name="experiments")
    outputs_seed = models.ForeignKey(
        OutputsFolder, models.PROTECT, null=True, db_column="outputs_seed", related_name="copiers"
    )
    """The outputs that it has yet to start with a copy of."""
    inherits_outputs = models.BooleanField(default=False, help_text="It resumes another, or starts with a copy.")
    logs_expired_at = models.DateTimeField(null=True)
    removal_due_at = models.DateTimeField(null=True, db_index=True, help_text="When to remove what has expired.")

    status = models.CharField(max_length=16, default=Status.CREATED.value, db_index=True)
    reason = models.CharField(max_length=32, default=Reason.SUBMITTED.value)
    message = models.TextField(blank=True)
    culprit = models.CharField(max_length=64, blank=True)
    usage_note = models.TextField(blank=True, help_text="Why CPU and memory use could not be sampled.")
    attempt = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    seconds_run = models.FloatField(null=True, help_text="Its running time up to counting_since; null until it starts.")
    counting_since = models.FloatField(null=True, help_text="Unix time. Null while its running time stands still.")

    priority = models.IntegerField(default=0)

    desired_state = models.CharField(max_length=16, default=DesiredState.RUN.value)
    stop_reason: "Json[Condition | None]" = TypedJSONField(Condition | None, null=True)
    abandoned = models.BooleanField(default=False, help_text="It is to end without the backend's word.")
    progress: "Json[Progress]" = TypedJSONField(Progress, default=dict)
    due_at = models.DateTimeField(null=True, db_index=True, help_text="When to reconcile it, if nothing does sooner.")
    lease_token = models.UUIDField(null=True)
    lease_until = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["user", "idempotency_key"], condition=~models.Q(idempotency_key=""), name="one_submission_a_key"
            )
        ]
        indexes = [  # for MLflow's searches, which list the latest start first
            models.Index("project", Coalesce("started_at", "created_at"), name="runs_of_project_by_start"),
            models.Index(Coalesce("started_at", "created_at"), name="runs_by_start"),
            models.Index(fields=["name"], name="runs_by_name"),
            # Grouping reads these of every run of a project, and a scan of the wide rows takes three times as long.
            models.Index(fields=["project", "id", "archived", "status", "kind", "backend"], name="runs_to_group"),
        ]

    def __str__(self) -> str:
        return f"experiment {self.pk}"

    @property
    def spec(self) -> Workload:
        """The gang that it runs. For a sweep, that of a typical trial."""
        return self.operation.workload

    @cached_property
    def plan(self) -> Plan:
        return make_plan(self.spec)

    @cached_property
    def needs(self) -> list["Dependency"]:
        return list(self.dependencies.select_related("upstream__outputs")) if self.spec.may_have_dependencies else []

    @property
    def traits(self) -> Traits:
        return EXTERNAL_TRAITS if self.backend == EXTERNAL else Kind(self.kind).traits

    @property
    def capabilities(self) -> Capabilities:
        return capabilities(self.backend)

    @property
    def submission(self) -> "Experiment":
        """The run whose files a user submitted: the outermost pipeline or schedule around it, or else itself."""
        run = found = self
        while run.relation not in ("", Relation.NESTED) and run.parent:
            found, run = run.parent if run.relation != Relation.TRIAL else found, run.parent
        return found

    @property
    def overridden(self) -> dict[str, int]:
        """What a user has set for this sweep or pipeline in place of what its file says."""
        row = getattr(self, "overrides", None)
        return {name: value for name in row.NAMES if (value := getattr(row, name))} if row else {}

    @property
    def admission(self) -> Admission | None:
        """What admission has granted to its current attempt."""
        return self.queue_entry.admission if hasattr(self, "queue_entry") else None

    @property
    def is_final(self) -> bool:
        return Status(self.status).is_final

    @property
    def duration(self) -> float | None:
        """The seconds that it has run, without those in a queue, in suspension or on a machine that slept."""
        if self.seconds_run is None or self.counting_since is None:
            return self.seconds_run
        return self.seconds_run + max(0, time.time() - self.counting_since)

    @property
    def is_deleting(self) -> bool:
        return self.desired_state == DesiredState.DELETE or self.project.deleting


def having(trait: str) -> Q:
    """Returns the condition under which an experiment has the named trait."""
    of_kind = Q(kind__in=[kind for kind in Kind if getattr(kind.traits, trait)])
    return of_kind | Q(backend=EXTERNAL) if getattr(EXTERNAL_TRAITS, trait) else of_kind & ~Q(backend=EXTERNAL)


class Purpose(StrEnum):
    IMAGE = "image"
    OUTPUTS = "outputs"
    VIEW = "view"
    """A TensorBoard shows it, without waiting for it."""


class Dependency(models.Model):
    """An experiment's need of another."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="dependencies")
    upstream = models.ForeignKey(Experiment, models.SET_NULL, null=True, related_name="dependents")
    purpose = models.CharField(max_length=16)
    reference = models.CharField(max_length=300, help_text="As the file has it, such as experiments.12.")
    met = models.BooleanField(default=False, help_text="What it supplies has been written into the experiment.")

    class Meta:
        ordering = ["id"]
        verbose_name_plural = "dependencies"

    def __str__(self) -> str:
        return f"{self.purpose} of {self.reference}"


class Installation(models.Model):
    """The one row that names this installation. The name is on all that it creates, so several can share a cluster."""

    name = models.CharField(max_length=8)
    admitting_since = models.DateTimeField(null=True, help_text="When the last round of admission began.")

    def __str__(self) -> str:
        return self.name
