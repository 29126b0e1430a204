"""Says which models a caller of MLflow's protocol may read and change."""

from django.core.exceptions import PermissionDenied

from polyaxon.server.experiments import external
from polyaxon.server.integrations.mlflow.callers import Caller
from polyaxon.server.projects.access import require
from polyaxon.server.projects.models import Role
from polyaxon.server.registry.access import Scope
from polyaxon.server.registry.models import LoggedModel


def scope_of(caller: Caller) -> Scope:
    return Scope(caller.user, caller.own_run)


def logged_to_read(caller: Caller, model_id: str, *, or_deleted: bool = False) -> LoggedModel:
    """Returns a logged model. A job keeps its own also once its user has left the project, as it keeps its run."""
    if own := caller.own_run:
        model = LoggedModel.objects.filter(pk=model_id, project=own.project_id, deleted=False).first()
        if model and model.run and external.is_within(model.run, own):
            return model
    return scope_of(caller).find_logged_model(model_id, or_deleted=or_deleted)


def logged_to_change(caller: Caller, model_id: str, *, or_deleted: bool = False) -> LoggedModel:
    model = logged_to_read(caller, model_id, or_deleted=or_deleted)
    if not caller.own_run:
        require(caller.user, model.project, Role.MEMBER, "Changing a logged model")
    elif not (model.run and external.is_within(model.run, caller.own_run)):
        raise PermissionDenied(f"A job changes only the models that it has logged, and {model} is not one of them.")
    return model


def require_deletion(caller: Caller, model: LoggedModel) -> None:
    """Lets members delete files of their own logged models only, as with runs."""
    if model.user_id != caller.user.pk:
        require(caller.user, model.project, Role.ADMIN, "Deleting from another user's logged model")
