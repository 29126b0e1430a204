from typing import Any

from django.conf import settings
from django.core.validators import RegexValidator
from django.db import models, transaction

NAME_RULE = "1 to 64 letters, digits, '-', '_' or '.', starting with a letter or a digit"
valid_name = RegexValidator(r"\A[A-Za-z0-9][A-Za-z0-9_.-]{0,63}\Z", f"A project's name is {NAME_RULE}.")


class Role(models.TextChoices):
    """A member's role. Each may do all that those before it may."""

    VIEWER = "viewer"
    MEMBER = "member"
    ADMIN = "admin"

    @property
    def or_higher(self) -> list["Role"]:
        return list(Role)[list(Role).index(self) :]


class Project(models.Model):
    name = models.CharField(max_length=64, unique=True, validators=[valid_name])
    description = models.TextField(blank=True)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="projects")
    quota = models.JSONField(default=dict, blank=True, help_text="cpu, memory (MiB), gpu, tpu, running experiments.")
    max_priority = models.IntegerField(null=True, blank=True)
    allowed = models.JSONField(default=list, blank=True, help_text="What its pods may have beyond the allowlist.")
    deleting = models.BooleanField(default=False, help_text="It goes once its last experiment is torn down.")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        with transaction.atomic():
            super().save(*args, **kwargs)
            self.memberships.update_or_create(user_id=self.owner_id, defaults={"role": Role.ADMIN})


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "project"], name="one_role_a_user")]

    def __str__(self) -> str:
        return f"{self.user} as {self.role} of {self.project}"
