"""Stores what a run says about logged models: their metrics, and which of them it has used and made."""

import time
from typing import Any

from polyaxon.server.core.errors import Refused
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow.callers import Caller
from polyaxon.server.integrations.mlflow.messages import Message
from polyaxon.server.projects.access import visible_projects
from polyaxon.server.projects.models import Role
from polyaxon.server.registry import logged
from polyaxon.server.registry.models import LoggedModel

MAX_LINKS_AT_ONCE = 1000


def store_points(caller: Caller, run: Experiment, metrics: list[dict[str, Any]]) -> None:
    """Gives logged models the points that name them, once the run has taken them.

    The client names whichever model the script has loaded last. If that is gone or not the caller's to change, the
    point is the run's alone.
    """
    given = [Message(metric) for metric in metrics if metric.get("model_id")]
    if not given:
        return
    own, models = caller.own_run, LoggedModel.objects.filter(pk__in={one.text("model_id") for one in given})
    writable = [own.project_id] if own else visible_projects(caller.user, Role.MEMBER)
    known = set(models.filter(project__in=writable).values_list("pk", flat=True))
    logged.add_points(run.pk, [_point(one) for one in given if one.text("model_id") in known])


def store_links(run: Experiment, models: list[dict[str, Any]], *, is_output: bool) -> None:
    if len(models) > MAX_LINKS_AT_ONCE:
        raise Refused(f"One request names at most {MAX_LINKS_AT_ONCE:,} models.")
    links = [(Message(model).text("model_id"), Message(model).integer("step") or 0) for model in models]
    if faulty := [model_id for model_id, _ in links if not 0 < len(model_id) <= 36]:
        raise Refused(f"{faulty[0][:64]!a} is not the id of a logged model.")
    for model_id, step in links:
        logged.link(run.pk, model_id, is_output=is_output, step=step if is_output else 0)


def _point(given: Message) -> logged.Point:
    return logged.Point(
        given.text("model_id"),
        given.text("key"),
        float(given.fields["value"]),
        int(given.fields.get("step") or 0),
        int(float(given.fields.get("timestamp", time.time() * 1000))),
        given.text("dataset_name", ""),
        given.text("dataset_digest", ""),
    )
