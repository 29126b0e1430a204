"""Authenticates requests, by `Authorization: Bearer TOKEN` or `Token TOKEN`, or by a browser's cookie."""

import base64
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication, SessionAuthentication, get_authorization_header
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from polyaxon.server.accounts import passwords
from polyaxon.server.accounts.models import User
from polyaxon.server.accounts.tokens import token_in, use_token
from polyaxon.server.experiments import gangs

if TYPE_CHECKING:  # it imports this module, through the settings
    from rest_framework.views import APIView


class UserToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, Any] | None:
        if not (secret := _token(request)):
            return None
        if token := use_token(secret):
            return token.user, token
        raise AuthenticationFailed("Invalid token.")

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class JobToken(UserToken):
    """Accepts a job's token, and sets `request.auth` to its experiment. Only the routes that list it use it."""

    def authenticate(self, request: Request) -> tuple[Any, Any] | None:
        token = _token(request)
        if not token or not token.startswith(gangs.JOB_TOKEN_PREFIX):
            return None
        if experiment := gangs.holder_of(token):
            return AnonymousUser(), experiment
        raise AuthenticationFailed("This job token is wrong, or its attempt has ended.")


class BrowserSession(SessionAuthentication):
    """Accepts the session's cookie, with a CSRF token for changes, and sets `request.auth` to the session."""

    def authenticate(self, request: Request) -> tuple[Any, Any] | None:
        if _token(request) is not None or not request._request.user.is_active:
            return None
        self.enforce_csrf(request._request)  # type: ignore[arg-type]  # DRF's own request would parse the body
        return request._request.user, request.session

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class Password(UserToken):
    """Accepts `Authorization: Basic`, to create a token. We never ask for it, so no browser remembers it."""

    def authenticate(self, request: Request) -> tuple[Any, Any] | None:
        scheme, _, encoded = get_authorization_header(request).partition(b" ")
        if scheme.lower() != b"basic" or request.method != "POST":
            return None
        try:
            username, _, password = base64.b64decode(encoded).decode().partition(":")
        except ValueError:
            raise AuthenticationFailed("Basic credentials are USERNAME:PASSWORD in UTF-8, in base 64.") from None
        if user := passwords.check_password(request._request, username, password):
            return user, None
        raise AuthenticationFailed(passwords.WRONG_CREDENTIALS)


class HasToken(BasePermission):
    """Allows a request with a user's token, a job's token or a session, whichever the route accepts."""

    def has_permission(self, request: Request, view: "APIView") -> bool:
        return request.auth is not None


class TokenScheme(OpenApiAuthenticationExtension):
    """Describes a way of authenticating in the OpenAPI schema. Defining a subclass registers it."""

    target_class: Any = UserToken
    name, definition = "token", {"type": "http", "scheme": "bearer"}

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return self.definition


class JobScheme(TokenScheme):
    target_class, name = JobToken, "jobToken"


class SessionScheme(TokenScheme):
    target_class, name = BrowserSession, "session"
    about = "Set by /login/. Its name ends with the port, if there is one. A change also needs X-CSRFToken."
    definition = {"type": "apiKey", "in": "cookie", "name": settings.SESSION_COOKIE_NAME, "description": about}


class PasswordScheme(TokenScheme):
    target_class, name, definition = Password, "password", {"type": "http", "scheme": "basic"}


def user_of(request: Request) -> User:
    assert isinstance(request.user, User)
    return request.user


def _token(request: Request) -> str | None:
    token = token_in(request.headers.get("Authorization", ""))
    if token and not (token.isascii() and token.isprintable()):
        raise AuthenticationFailed("Invalid token.")
    return token
