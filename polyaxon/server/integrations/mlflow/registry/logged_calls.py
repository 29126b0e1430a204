"""One function for each of the client's calls about a logged model."""

from collections.abc import Callable
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404

from polyaxon.backends.base import Attempt
from polyaxon.server.core.errors import Refused
from polyaxon.server.core.ids import id_in
from polyaxon.server.experiments.masking import mask_for
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow import experiments, names, runs, writing
from polyaxon.server.integrations.mlflow.callers import Caller
from polyaxon.server.integrations.mlflow.messages import Body, Message
from polyaxon.server.integrations.mlflow.registry import rights, run_data, shapes
from polyaxon.server.projects.access import require
from polyaxon.server.projects.models import Role
from polyaxon.server.registry import logged, tags
from polyaxon.server.registry.models import LoggedModel, now

VERSIONS_TAG = "mlflow.modelVersions"


def create(caller: Caller, message: Message) -> Body:
    """Creates a logged model. It is in its run's project, whichever experiment the client names."""
    run_id, masked = message.text("source_run_id", ""), masking(caller)
    run = caller.find_run(run_id, role=Role.MEMBER) if run_id else caller.own_run
    experiment_id = message.text("experiment_id")
    if run and run_id and not run.project.mlflow_experiments.filter(pk=id_in(experiment_id) or 0).exists():
        experiment_id = str(Experiment.objects.values_list(runs.EXPERIMENT_ID, flat=True).get(pk=run.pk))
    experiments.require_active(experiment := experiments.by_id(caller, experiment_id))
    if not caller.own_run:
        require(caller.user, experiment.project, Role.MEMBER, "Logging a model")
    model = logged.create(
        caller.user,
        experiment.project,
        str(experiment.pk),
        message.text("name", "") or names.made_up(),
        run=run,
        source_run_id=run_id,
        model_type=message.text("model_type", ""),
        params=masked(message.pairs("params")),
        model_tags=masked(message.pairs("tags")),
    )
    return _answer(model)


def get(caller: Caller, message: Message) -> Body:
    or_deleted = message.text("allow_deleted", "").lower() == "true"
    return _answer(rights.logged_to_read(caller, message.text("model_id"), or_deleted=or_deleted))


def finalize(caller: Caller, message: Message) -> Body:
    model = _to_change(caller, message)
    statuses = {theirs: ours for ours, theirs in shapes.STATUSES.items()}
    if (status := message.text("status")) not in statuses:
        raise Refused(f"A logged model's status is one of {', '.join(statuses)}, not {status[:64]!a}.")
    model.status, model.updated_at = statuses[status], now()
    model.save(update_fields=["status", "updated_at"])
    return _answer(model)


def delete(caller: Caller, message: Message) -> Body:
    rights.require_deletion(caller, model := _to_change(caller, message))
    logged.delete(model)
    return {}


@transaction.atomic
def log_params(caller: Caller, message: Message) -> Body:
    model, params = _to_change(caller, message), masking(caller)(message.pairs("params"))
    known = tags.as_dict(model.params)
    if changed := [key for key, value in params.items() if known.get(key, value) != value]:
        raise Refused(f"The param {changed[0]!a} of {model} is {known[changed[0]][:100]!a}, and cannot be changed.")
    tags.store(model.params, params, "param", logged.MAX_PARAMS)
    return {}


@transaction.atomic
def set_tags(caller: Caller, message: Message) -> Body:
    given = masking(caller)(message.pairs("tags"))
    try:
        model = _to_change(caller, message)
    except PermissionDenied:
        # `register_model` ends by listing the versions in this tag, which the server has done already.
        if given.keys() == {VERSIONS_TAG}:
            return {}
        raise
    tags.store(model.tags, given)
    return {}


def delete_tag(caller: Caller, message: Message) -> Body:
    model, key = _to_change(caller, message), message.text("tag_key")
    if not model.tags.filter(key=key).delete()[0]:
        raise Http404(f"The logged model {model} has no tag {key[:250]!a}.")
    return {}


def log_outputs(caller: Caller, message: Message) -> Body:
    with writing.changing(caller.locate(message.run_id, "uuid", "attempt", role=Role.MEMBER)) as (run, _):
        run_data.store_links(run.row, message.objects("models"), is_output=True)
    return {}


def masking(caller: Caller) -> Callable[[Any], Any]:
    """Returns the function that hides a calling job's secrets in what it sends."""
    own = caller.own_run
    return mask_for(Attempt(own.pk, own.attempt)) if own else lambda value: value


def _to_change(caller: Caller, message: Message) -> LoggedModel:
    return rights.logged_to_change(caller, message.text("model_id"), or_deleted=True)


def _answer(model: LoggedModel) -> Body:
    return {"model": shapes.logged_models([model])[0]}
