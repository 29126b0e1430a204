from enum import StrEnum

from django.db import models

from polyaxon.server.projects.models import Project
from polyaxon.spec.attachments import Registry, Repository, Variables, Volume


class EntryKind(StrEnum):
    VOLUME = "volume"
    SECRET = "secret"
    CONFIG_MAP = "config_map"
    REGISTRY = "registry"
    REPOSITORY = "repository"

    @property
    def shape(self) -> type[Volume | Variables | Registry | Repository]:
        shapes = {EntryKind.VOLUME: Volume, EntryKind.REGISTRY: Registry, EntryKind.REPOSITORY: Repository}
        return shapes.get(self, Variables)  # type: ignore[return-value]


class Entry(models.Model):
    kind = models.CharField(max_length=16)
    name = models.CharField(max_length=253)
    description = models.TextField(blank=True)
    location = models.JSONField(help_text="Where it is; never what it holds.")
    projects = models.ManyToManyField(Project, related_name="granted", blank=True)
    all_projects = models.BooleanField(default=False)

    class Meta:
        verbose_name_plural = "entries"
        constraints = [models.UniqueConstraint(fields=["kind", "name"], name="one_entry_a_name")]

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class OutputsPlace(models.Model):
    """A volume on which a project has kept outputs. The row outlives both, as the files may."""

    place = models.TextField()
    project = models.ForeignKey(Project, on_delete=models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["place", "project"], name="one_row_a_place")]

    def __str__(self) -> str:
        return self.place
