import time
import uuid
from collections.abc import Mapping
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import IO

from django.conf import settings
from django.db import models

from polyaxon.backends.base import Outputs, incarnation
from polyaxon.lifecycle import pauses
from polyaxon.lifecycle.state import Admission
from polyaxon.lifecycle.statuses import DesiredState, Reason, Status
from polyaxon.server.core.prepared import prepared
from polyaxon.server.projects.models import Project
from polyaxon.spawners.plan import Plan
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.attachments import Attachments
from polyaxon.spec.workload import Workload
from polyaxon.storage.layout import Storage, open_storage

PLACEMENT = {"node_selector", "affinity", "tolerations", "labels", "annotations"}
EXTERNAL = "external"
"""The backend of a run that was started outside the platform."""


def storage() -> Storage:
    return open_storage(settings.STORAGE_ROOT, settings.STORAGE_BUCKET)


def new_key() -> str:
    return uuid.uuid4().hex


class Snapshot(models.Model):
    """An uploaded code folder, named by the SHA-256 of its archive."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="snapshots")
    digest = models.CharField(max_length=64)
    size = models.PositiveBigIntegerField()
    offered_at = models.DateTimeField(help_text="When it was last uploaded or asked for.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "digest"], name="one_snapshot_a_digest")]

    def __str__(self) -> str:
        return self.digest

    @property
    def file_name(self) -> str:
        return f"{self.digest}.tar.gz"

    def open(self) -> IO[bytes]:
        return storage().snapshots(self.user_id).open(self.file_name)[1]


class Stage(StrEnum):
    """Where the current attempt stands with admission."""

    OUT = "out"
    WAITING = "waiting"
    ADMITTED = "admitted"


class Experiment(models.Model):
    """Anything that was submitted, of any kind."""

    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    project = models.ForeignKey(Project, models.PROTECT, related_name="experiments")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="experiments")
    kind = models.CharField(max_length=16)
    name = models.CharField(max_length=128, blank=True)
    description = models.TextField(blank=True)
    tags = models.JSONField(default=list)
    archived = models.BooleanField(default=False, help_text="Lists leave it out.")
    bookmarked_by = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="bookmarks", blank=True)
    group = models.ForeignKey("self", models.PROTECT, null=True, related_name="trials")
    origin = models.ForeignKey("self", models.SET_NULL, null=True, related_name="clones")
    idempotency_key = models.CharField(max_length=128, blank=True)

    sources = models.JSONField(help_text="The submitted files: a list of {name, text}.")
    given = models.JSONField(default=dict, help_text="The params, env and accelerators that they were read with.")
    resolved_spec = models.JSONField()
    resolved_attachments = models.JSONField(default=dict, help_text="What the catalogue gave it.")
    params = models.JSONField(default=dict)
    param_conflicts = models.JSONField(
        default=dict, db_default={}, help_text="For each param that the script logged otherwise: {given, logged}."
    )
    confirmed_params = models.JSONField(
        default=list, db_default=[], help_text="The params that the script has logged with the value that it was given."
    )
    metrics = models.JSONField(default=dict, help_text="The latest value of each.")
    tracked_at = models.DateTimeField(null=True, help_text="When a metric last came.")
    is_watched = models.BooleanField(default=False, help_text="Its group stops early, so wants to hear of each metric.")
    steering = models.JSONField(default=dict, help_text="A group's concurrency and max_trials, if they were changed.")
    total_resources = models.JSONField(default=dict)
    warnings = models.JSONField(default=list, help_text="About the file.")
    notes = models.JSONField(default=list, help_text="About how this server runs it.")
    code = models.ForeignKey(Snapshot, models.PROTECT, null=True, related_name="experiments")
    commit = models.CharField(max_length=64, blank=True, help_text="Of the git checkout that the code came from.")
    dirty = models.BooleanField(null=True, help_text="Whether the code differed from that commit.")
    image = models.CharField(max_length=512, blank=True, help_text="By digest: what was built, by it or for it.")
    fingerprint = models.CharField(max_length=64, blank=True, db_index=True, help_text="The hash of a build's inputs.")
    automatic = models.BooleanField(default=False, help_text="It was made for the runs that wait for it.")
    backend = models.CharField(max_length=16)
    submitter_env = models.JSONField(default=dict, help_text="Where local jobs find their programs.")
    submitter_env_key = models.CharField(
        max_length=32, blank=True, db_default="", default="", help_text="Names its submitter's stored variables."
    )
    env_is_own = models.BooleanField(
        db_default=False, default=False, help_text="Its own user is known to have given the `env` of `given`."
    )
    code_folder = models.TextField(blank=True, db_default="", default="", help_text="Where the code was uploaded from.")
    outputs_key = models.CharField(
        max_length=32, default=new_key, db_index=True, help_text="Shared with those that resume it."
    )
    inherits_outputs = models.BooleanField(default=False, help_text="It resumes another, or starts with a copy.")
    outputs_seed = models.CharField(max_length=32, blank=True, help_text="Outputs that it has yet to start a copy of.")
    logs_expired_at = models.DateTimeField(null=True)
    outputs_expired_at = models.DateTimeField(null=True)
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
    heard_at = models.DateTimeField(null=True, help_text="When a script outside the platform last sent a heartbeat.")
    used_at = models.DateTimeField(null=True, help_text="When a notebook or a TensorBoard was last in use.")

    priority = models.IntegerField(default=0)
    stage = models.CharField(max_length=16, default=Stage.OUT.value, db_index=True)
    admission = models.JSONField(default=dict)
    overtaken = models.PositiveIntegerField(default=0, help_text="By younger experiments, while first in line.")

    wish = models.CharField(max_length=16, default=DesiredState.RUN.value)
    farewell = models.JSONField(default=dict, help_text="The reason and the message with which it is to retire.")
    abandoned = models.BooleanField(default=False, help_text="It is to end without the backend's word.")
    progress = models.JSONField(default=dict)
    due_at = models.DateTimeField(null=True, db_index=True, help_text="When to reconcile it, if nothing does sooner.")
    lease_token = models.UUIDField(null=True)
    lease_until = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["user", "idempotency_key"], condition=~models.Q(idempotency_key=""), name="one_submission_a_key"
            )
        ]

    def __str__(self) -> str:
        return f"experiment {self.pk}"

    @cached_property
    def spec(self) -> Workload:
        return Workload.model_validate(self.resolved_spec)

    @cached_property
    def plan(self) -> Plan:
        return make_plan(self.spec)

    @cached_property
    def needs(self) -> list["Dependency"]:
        """Its dependencies. Vetting sets them for one that is not stored yet."""
        return list(_needs_of(self.pk))

    @property
    def attachments(self) -> Attachments:
        return Attachments.model_validate(self.resolved_attachments)

    @property
    def outputs(self) -> Outputs:
        return Outputs(self.outputs_key, self.attachments.outputs)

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
    def is_external(self) -> bool:
        return self.backend == EXTERNAL

    @property
    def is_deleting(self) -> bool:
        return self.wish == DesiredState.DELETE or self.project.deleting

    @property
    def granted_admission(self) -> Admission | None:
        return Admission(**self.admission) if self.stage == Stage.ADMITTED else None

    def replace_spec(self, spec: Workload) -> None:
        self.resolved_spec, self.spec, self.plan = spec.model_dump(mode="json"), spec, make_plan(spec)

    def create_jobs(self, restarts: Mapping[str, int] | None = None) -> None:
        """Those of the current attempt, each with its own replica's settings; or else the successors of some."""
        Job.objects.bulk_create(
            Job(
                experiment=self,
                attempt=self.attempt,
                role=replica.role,
                index=replica.index,
                restart=restarts[replica.name] if restarts else 0,
                duty=self.plan.duty(replica),
                resources=replica.settings.resources.as_json(),
                **replica.settings.model_dump(mode="json", include=PLACEMENT),
            )
            for replica in self.plan.replicas
            if not restarts or replica.name in restarts
        )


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


@prepared
def _needs_of(pk: int) -> models.QuerySet[Dependency]:
    return Dependency.objects.filter(experiment=pk).select_related("upstream")


class SavedPath(models.Model):
    """Who writes a path of the outputs, where replicas each save a folder of their own."""

    outputs_key = models.CharField(max_length=32)
    path_hash = models.CharField(max_length=64)
    job = models.CharField(max_length=64)
    since = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["outputs_key", "path_hash", "job"], name="one_claim")]

    def __str__(self) -> str:
        return f"{self.job} writes {self.path_hash}"


class SavingMark(models.Model):
    """How far a replica has saved its outputs, for its peers to read."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="+")
    job = models.CharField(max_length=64)
    attempt = models.PositiveIntegerField()
    content = models.TextField(help_text="JSON.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["experiment", "job"], name="one_mark")]

    def __str__(self) -> str:
        return f"the mark of {self.job}"


def role_and_index(job: str) -> tuple[str, int]:
    role, _, index = job.rpartition("-")
    return role, int(index)


class JobQuerySet(models.QuerySet["Job"]):
    def named(self, name: str) -> "JobQuerySet":
        role, index = role_and_index(name)
        return self.filter(role=role, index=index)


class Job(models.Model):
    """One pod or process."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="jobs")
    attempt = models.PositiveIntegerField()
    role = models.CharField(max_length=32)
    index = models.PositiveIntegerField()
    restart = models.PositiveIntegerField(default=0)
    duty = models.CharField(max_length=16)

    resources = models.JSONField(default=dict)
    node_selector = models.JSONField(default=dict)
    affinity = models.JSONField(default=dict)
    tolerations = models.JSONField(default=list)
    labels = models.JSONField(default=dict)
    annotations = models.JSONField(default=dict)

    status = models.CharField(max_length=16, default=Status.CREATED.value)
    reason = models.CharField(max_length=32, default=Reason.SUBMITTED.value)
    message = models.TextField(blank=True)
    exit_code = models.IntegerField(null=True)
    node = models.CharField(max_length=253, null=True)  # noqa: DJ001 - null until it is placed, as in the API
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    failed_at = models.DateTimeField(null=True)
    pauses = models.JSONField(default=list, db_default=[], help_text="When its machine slept: pairs of Unix times.")
    last_lines = models.JSONField(default=list)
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


class Installation(models.Model):
    """One row. Its name is on all that we create, so that installations can share a cluster."""

    name = models.CharField(max_length=8)
    admitting_since = models.DateTimeField(null=True, help_text="When the last round of admission began.")

    def __str__(self) -> str:
        return self.name
