from django.contrib.sessions.models import Session
from django.utils import timezone

from polyaxon.server.accounts.models import LoginLink, PasswordTry, Token
from polyaxon.server.accounts.passwords import ADDRESS_IS_KNOWN_FOR, WINDOW


def forget_expired() -> None:
    now = timezone.now()
    Session.objects.filter(expire_date__lte=now).delete()
    LoginLink.objects.filter(expires_at__lte=now).delete()
    Token.objects.filter(expires_at__lte=now).delete()
    PasswordTry.objects.filter(succeeded=False, created_at__lte=now - WINDOW).delete()
    PasswordTry.objects.filter(created_at__lte=now - ADDRESS_IS_KNOWN_FOR).delete()
