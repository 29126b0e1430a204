"""What a run ran in."""

from typing import TYPE_CHECKING, Annotated

from django.db import models
from pydantic import BaseModel, Field

from polyaxon.server.core.json_fields import TypedJSONField

if TYPE_CHECKING:
    from polyaxon.server.core.json_fields import Json

MAX_PACKAGES = 10_000
Text = Annotated[str, Field(max_length=4096)]
Count = Annotated[int, Field(ge=0, lt=2**40)]


class Python(BaseModel):
    version: Text
    executable: Text = ""
    packages: Annotated[dict[Text, Text], Field(max_length=MAX_PACKAGES)] = {}
    runs_users_code: bool = False
    """False for a tool, such as pip or conda, whose Python may be another than the script's."""


class Machine(BaseModel):
    host: Text = ""
    system: Text = ""
    cpu: Text = ""
    cores: Count = 0
    memory: Count = 0
    """MiB."""
    gpus: Text = ""
    gpu_driver: Text = ""


class Environment(models.Model):
    """The Python and the machine of one replica in one attempt, as the job itself has reported them."""

    experiment = models.ForeignKey("Experiment", models.CASCADE, related_name="environments", db_index=False)
    attempt = models.PositiveIntegerField()
    job = models.CharField(max_length=64)
    python: "Json[Python | None]" = TypedJSONField(Python | None, null=True)
    machine: "Json[Machine | None]" = TypedJSONField(Machine | None, null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["experiment", "attempt", "job"], name="one_environment")]

    def __str__(self) -> str:
        return f"the environment of {self.job}"
