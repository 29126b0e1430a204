"""The index of params: a row for each param of each run, which `param_index` keeps equal to `Experiment.params`."""

from typing import Any

from django.db import models
from django.db.models import Q

from polyaxon.query.params import value_of
from polyaxon.server.experiments.models.experiment import Experiment


class CodePointField(models.TextField):
    """Text whose order no locale changes, so that its index gives the same order on SQLite and PostgreSQL."""

    def db_parameters(self, connection: Any) -> Any:
        return {**super().db_parameters(connection), "collation": "C" if connection.vendor == "postgresql" else None}


class Param(models.Model):
    """Its columns are those of `query.params.Entry`."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="indexed_params", db_index=False)
    name = CodePointField(help_text="With dots between the keys of nested maps.")
    is_nested = models.BooleanField()
    type = models.CharField(max_length=8)
    number = models.FloatField(null=True)
    text = CodePointField(blank=True)
    rest = CodePointField(blank=True, help_text="What follows `text` in a long value.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["experiment", "name"], name="one_param")]
        indexes = [
            models.Index(fields=["name", "text", "experiment"], name="params_by_text"),
            models.Index(
                fields=["name", "number", "experiment"], name="params_by_number", condition=Q(number__isnull=False)
            ),
        ]

    def __str__(self) -> str:
        return f"{self.name} = {self.text}"

    @property
    def value(self) -> Any:
        return value_of(self.type, self.text + self.rest)
