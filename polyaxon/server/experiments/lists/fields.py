"""Maps the fields of the query language to database expressions."""

import time
from typing import Any

from django.db.models import BigIntegerField, Case, Exists, F, FloatField, OuterRef, Q, Subquery, TextField, Value, When
from django.db.models.functions import Cast, Coalesce, Greatest, NullIf, Round
from django.db.models.lookups import IsNull

from polyaxon.lifecycle.statuses import Reason, Status
from polyaxon.query.fields import Field
from polyaxon.query.parsing import Choices
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.lists.sql import JsonAt
from polyaxon.server.experiments.models import Experiment, HistoryEntry
from polyaxon.server.experiments.models.experiment import having
from polyaxon.server.projects.access import visible_projects
from polyaxon.spec.kinds import Kind
from polyaxon.spec.search import ALGORITHMS

SUMMARY_COLUMNS = {"metric": "last", "min": "min", "max": "max"}
CHOICES: Choices = {
    **dict.fromkeys(("status", "group.status", "origin.status", "build.status"), tuple(Status)),
    "reason": tuple(Reason),
    "kind": tuple(Kind),
    "type": ("study", "selection"),
    "search_algorithm": (*ALGORITHMS, "grid", "random"),
}


def naming(field: Field) -> dict[str, Any]:
    """Returns the columns that name a param in the index. A name whose dots were in quotes is no nested one."""
    is_top_level = len(field.path) == 1 and "." in field.key
    return {"name": field.key} | ({"is_nested": False} if is_top_level else {})


def spellings(field: Field, user: User | None) -> list[Any]:
    """Returns the expression for a field's value, followed by any others that a query may match it by."""
    match field.name:
        case "backend":  # older files mean the spec's own key by it
            return [F("backend"), _of_the_workload("backend")]
        case "search_algorithm":
            return [_algorithm(suffix="_search"), _algorithm(suffix="")]
        case "framework":
            return [_of_the_workload("framework")]
        case "concurrency":
            written = JsonAt("operation", "number", ["search", "concurrency"])
            return [Coalesce("overrides__concurrency", written, output_field=FloatField())]
        case "type":
            return [Case(When(having("has_trials"), then=Value("study")))]
        case "independent":
            return [Case(When(parent=None, then=True), default=F("top_level"))]
        case "mlflow_experiment":
            return [Coalesce("mlflow__mlflow_experiment__name", "project__name")]
        case "duration":
            running = Coalesce(Value(time.time()) - F("counting_since"), 0.0)
            return [Cast(Round(F("seconds_run") + running), BigIntegerField())]
        case "updated_at":
            history = HistoryEntry.objects.filter(experiment=OuterRef("pk")).order_by("-pk").values("created_at")
            return [Greatest(Coalesce(Subquery(history[:1]), "created_at"), Coalesce("tracked_at", "created_at"))]
        case "origin.name" | "origin.status":
            return [Case(When(is_visible("origin", user), then=field.name.replace(".", "__")))]
        case name:
            return [F(name.replace("group", "parent").replace(".", "__"))]


def is_visible(relation: str, user: User | None) -> Q:
    """Says whether the user may see a related run, which may be in another project."""
    return Q(**{f"{relation}__project__in": visible_projects(user) if user else []})


def bookmarked_by(user: User | None) -> Exists | Value:
    if not user:
        return Value(False)
    return Exists(Experiment.bookmarked_by.through.objects.filter(experiment=OuterRef("pk"), user=user))


def unless_empty(text: Any) -> NullIf:
    return NullIf(text, Value(""), output_field=TextField())


def _of_the_workload(name: str) -> JsonAt:
    return JsonAt("operation", "text", [name], ["workload", name])


def _algorithm(suffix: str) -> Case:
    def named(algorithm: str) -> Value:
        return Value(algorithm.replace("_search", suffix))

    chosen = [
        When(IsNull(JsonAt("operation", "json", ["search", name]), False), then=named(name)) for name in ALGORITHMS
    ]
    return Case(When(~having("has_trials"), then=None), *chosen, default=named("grid_search"))
