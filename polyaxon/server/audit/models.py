from django.conf import settings
from django.db import models

from polyaxon.server.accounts.models import User


class Action(models.TextChoices):
    SUBMITTED = "submitted"
    RESTARTED = "restarted"
    RESUMED = "resumed"
    FIRED = "fired"
    STOPPED = "stopped"
    SUSPENDED = "suspended"
    UNSUSPENDED = "unsuspended"
    DELETED = "deleted"
    PROJECT_CREATED = "project_created"
    PROJECT_DELETED = "project_deleted"
    MEMBER_ADDED = "member_added"
    MEMBER_CHANGED = "member_changed"
    MEMBER_REMOVED = "member_removed"
    QUOTA_CHANGED = "quota_changed"
    ALLOWED = "allowed"
    DISALLOWED = "disallowed"
    GRANTED = "granted"
    REVOKED = "revoked"
    ENTRY_ADDED = "entry_added"
    ENTRY_CHANGED = "entry_changed"
    ENTRY_DELETED = "entry_deleted"
    ACCOUNT_CHANGED = "account_changed"
    MOVED = "moved"
    IMPORTED = "imported"
    MODEL_CREATED = "model_created"
    MODEL_CHANGED = "model_changed"
    MODEL_DELETED = "model_deleted"
    VERSION_CREATED = "version_created"
    VERSION_DELETED = "version_deleted"
    ALIAS_SET = "alias_set"
    ALIAS_DELETED = "alias_deleted"


class Event(models.Model):
    """An entry of the audit trail. It keeps names as text, so it outlives the user, the project and the experiment."""

    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    actor_name = models.CharField(max_length=150)
    action = models.CharField(max_length=32, choices=Action)
    project = models.ForeignKey("projects.Project", models.SET_NULL, null=True, related_name="events")
    project_name = models.CharField(max_length=64, blank=True, help_text="Empty if it concerns every project.")
    experiment_id = models.BigIntegerField(null=True)
    detail = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.actor_name}: {self.action}"


def record(
    actor: User, action: Action, project: models.Model | None, detail: str = "", experiment: int | None = None
) -> None:
    """Stores an event. Call it in the transaction of the change, so that neither is stored without the other."""
    Event.objects.create(
        actor=actor,
        actor_name=actor.username,
        action=action,
        project_id=project.pk if project else None,
        project_name=str(project or ""),
        experiment_id=experiment,
        detail=detail,
    )
