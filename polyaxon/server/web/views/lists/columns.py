"""Which params and metrics a table offers, and which it shows until the user chooses."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count

from polyaxon.query.fields import Field
from polyaxon.query.scanning import quoted
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.metrics.models import Summary

USUAL_OF_A_FAMILY = 4
OFFERED_OF_A_FAMILY = 200


@dataclass(frozen=True)
class Offer:
    params: list[Field]
    """Those that tell the most rows apart come first."""
    metrics: list[Field]
    """The most common come first."""

    @classmethod
    def among(cls, ids: Sequence[int]) -> "Offer":
        values: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for params in Experiment.objects.filter(pk__in=ids).values_list("params", flat=True):
            for name, value in params.items():
                values[name][json.dumps(value)] += 1
        telling = sorted(values, key=lambda name: (-len(values[name]), -values[name].total(), name))
        logged = Summary.objects.filter(experiment__in=ids).values_list("name").annotate(runs=Count("pk"))
        common = logged.order_by("-runs", "name")[:OFFERED_OF_A_FAMILY]
        return cls(
            [Field("params", (name,)) for name in telling[:OFFERED_OF_A_FAMILY] if name],
            [Field("metric", (name,)) for name, _ in common],
        )

    @property
    def usual(self) -> list[Field]:
        return self.params[:USUAL_OF_A_FAMILY] + self.metrics[:USUAL_OF_A_FAMILY]

    def spelt_out(self, columns: Sequence[Field]) -> list[Field]:
        """A whole family stands for all of it that is on offer."""
        family = {"params": self.params}
        named = (
            [column] if column.path else [Field(column.name, one.path) for one in family.get(column.name, self.metrics)]
            for column in columns
        )
        return list(dict.fromkeys(column for some in named for column in some))


def as_written(field: Field) -> str:
    """In the query language."""
    return ".".join([field.name, *map(quoted, field.path)])
