from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone


class User(AbstractUser):
    """An account. The model is our own, since Django cannot swap the user model later."""

    submissions_booked_until = models.FloatField(db_default=0, editable=False, help_text="For their rate limit.")


class Token(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=128)
    digest = models.CharField(max_length=128, unique=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.name


class LoginLink(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="login_links")
    digest = models.CharField(max_length=128, unique=True)
    is_invitation = models.BooleanField(default=False, help_text="Whoever opens it chooses the password.")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"a link for user {self.user_id}"


class PasswordTry(models.Model):
    """A sign-in attempt that failed or is being checked, or the last successful one from an address."""

    account = models.CharField(max_length=64, db_index=True, help_text="A hash: people type passwords as names.")
    address = models.CharField(max_length=64, db_index=True)
    succeeded = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"a try from {self.address}"
