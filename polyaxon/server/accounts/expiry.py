from django.contrib.sessions.models import Session
from django.utils import timezone

from polyaxon.server.accounts.models import LoginLink, PasswordTry, Token
from polyaxon.server.accounts.passwords import KNOWN_ADDRESS_LIFETIME, WINDOW


def delete_expired() -> None:
    now = timezone.now()
    Session.objects.filter(expire_date__lte=now).delete()
    LoginLink.objects.filter(expires_at__lte=now).delete()
    Token.objects.filter(expires_at__lte=now).delete()
    PasswordTry.objects.filter(succeeded=False, created_at__lte=now - WINDOW).delete()
    PasswordTry.objects.filter(created_at__lte=now - KNOWN_ADDRESS_LIFETIME).delete()
