"""The rows that stand for stored files."""

import uuid
from typing import IO, TYPE_CHECKING

from django.conf import settings
from django.db import models

from polyaxon.backends.base import Outputs
from polyaxon.server.core.json_fields import TypedJSONField
from polyaxon.spec.attachments import Volume
from polyaxon.storage.layout import Storage, open_storage

if TYPE_CHECKING:
    from polyaxon.server.core.json_fields import Json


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


class OutputsFolder(models.Model):
    """A folder of outputs. Its files stay for as long as a row refers to it, as each run that resumes another does."""

    key = models.CharField(max_length=32, primary_key=True)
    volume: "Json[Volume | None]" = TypedJSONField(
        Volume | None, sparse=True, null=True, help_text="Null for the server's own storage."
    )
    expired_at = models.DateTimeField(null=True, help_text="When retention removed its files.")

    def __str__(self) -> str:
        return self.key

    @property
    def location(self) -> Outputs:
        return Outputs(self.key, self.volume)


class SavedPath(models.Model):
    """A replica's claim on a path of the outputs, where replicas each save a folder of their own."""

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

    experiment = models.ForeignKey("Experiment", models.CASCADE, related_name="+")
    job = models.CharField(max_length=64)
    attempt = models.PositiveIntegerField()
    content = models.TextField(help_text="JSON.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["experiment", "job"], name="one_mark")]

    def __str__(self) -> str:
        return f"the mark of {self.job}"
