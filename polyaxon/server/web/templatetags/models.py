"""The tags with which other pages show models."""

from typing import Any

from django import template

from polyaxon.server.experiments.models import Experiment
from polyaxon.server.registry import deletion, listing
from polyaxon.server.registry.access import Scope

register = template.Library()
register.filter("models_in", deletion.models_in)

MAX_SHOWN = 20


@register.inclusion_tag("web/models/of_run.html", takes_context=True)
def models_of(context: Any, run: Experiment) -> dict[str, Any]:
    """Shows the models that a run has logged and registered, and offers to register its outputs."""
    scope, made = Scope(context["user"]), listing.made_by(run.pk)
    logged = listing.logged_models(scope.logged_models.filter(made)).order_by("-created_at")
    versions = scope.versions.filter(made).select_related("model").prefetch_related("aliases").order_by("-pk")
    return {
        "experiment": run,
        "logged": logged[:MAX_SHOWN],
        "versions": versions[:MAX_SHOWN],
        "most": MAX_SHOWN,
        "may_register": context.get("may_change") and context.get("has_results") and not run.outputs.expired_at,
    }
