from django.db.models import Model

from polyaxon.server.accounts.models import User
from polyaxon.server.audit.models import Action, Event


def record(actor: User, action: Action, project: Model | None, detail: str = "", experiment: int | None = None) -> None:
    """Call it in the transaction of the change, so that neither is stored without the other."""
    Event.objects.create(
        actor=actor,
        actor_name=actor.username,
        action=action,
        project_id=project.pk if project else None,
        project_name=str(project or ""),
        experiment_id=experiment,
        detail=detail,
    )
