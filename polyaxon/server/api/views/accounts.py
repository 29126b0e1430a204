"""Tokens, passwords, login links and new accounts."""

from datetime import timedelta
from typing import Any

from django.contrib.auth import update_session_auth_hash
from django.db.models import QuerySet
from django.http import Http404
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import generics, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from polyaxon.server.accounts import links, passwords, tokens
from polyaxon.server.accounts.models import Token
from polyaxon.server.accounts.usernames import username_in
from polyaxon.server.api import inputs
from polyaxon.server.api.authentication import BrowserSession, Password, UserToken, user_of
from polyaxon.server.api.errors import ErrorSerializer
from polyaxon.server.core.errors import Refused
from polyaxon.server.projects import users
from polyaxon.spec.quantities import seconds


class NewToken(inputs.Strict):
    name = serializers.CharField(max_length=128)
    expires_in = serializers.CharField(default="90d", help_text="A duration of up to 365d, or `never`.")

    def validate_expires_in(self, written: str) -> timedelta | None:
        if written == "never":
            return None
        if not written[-1].isalpha():  # elsewhere that is seconds, and here whoever writes 30 means days
            raise serializers.ValidationError(
                f"{written!r} has no unit; write a duration such as 12h or 30d, or never."
            )
        try:
            life = timedelta(seconds=seconds(written))
        except ValueError as error:
            raise serializers.ValidationError(f"{error}; or write never".replace("seconds, or ", "")) from None
        if not life:
            raise serializers.ValidationError("A token would expire at once; write a duration such as 90d, or never.")
        return life


class TokenSerializer(serializers.ModelSerializer[Token]):
    current = serializers.SerializerMethodField(help_text="Whether this request was made with it.")

    class Meta:
        model = Token
        fields = ["id", "name", "created_at", "expires_at", "last_used_at", "current"]

    def get_current(self, token: Token) -> bool:
        return bool(token == self.context["request"].auth)


class CreatedTokenSerializer(TokenSerializer):
    token = serializers.SerializerMethodField(help_text="It is shown this once.")

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "token"]

    def get_token(self, token: Token) -> str:
        return str(self.context["secret"])


class PasswordChange(inputs.Strict):
    old_password = inputs.text(default="", help_text="Not needed by one who has none.")
    new_password = inputs.text(max_length=1024)


class Destination(inputs.Strict):
    next = serializers.RegexField(
        r"\A/(?![/\\])", default="/", max_length=2000, error_messages={"invalid": "Write a path, such as /cluster/."}
    )


class NewUser(inputs.Strict):
    username = serializers.CharField()
    admin = serializers.BooleanField(default=False)


class LoginLinkSerializer(serializers.Serializer[Any]):
    link = serializers.CharField(help_text="It works once.")
    expires_at = serializers.DateTimeField()


@extend_schema_view(get=extend_schema(description="Your tokens that have not expired."))
class Tokens(generics.ListAPIView[Token]):
    authentication_classes = [UserToken, BrowserSession, Password]
    queryset = Token.objects.none()
    serializer_class = TokenSerializer

    def get_queryset(self) -> QuerySet[Token]:
        return tokens.tokens_of(user_of(self.request))

    @extend_schema(request=NewToken, responses={201: CreatedTokenSerializer, 429: ErrorSerializer})
    def post(self, request: Request) -> Response:
        """Makes a token. This call alone also takes a username and a password."""
        wanted = inputs.validated(NewToken, request.data)
        token, secret = tokens.create_token(user_of(request), wanted["name"], wanted["expires_in"])
        return _secret(CreatedTokenSerializer(token, context={"request": request, "secret": secret}))


class OneToken(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Revokes one of your tokens."""
        if not (token := tokens.tokens_of(user_of(request)).filter(pk=pk).first()):
            raise Http404(f"You have no token {pk}.")
        tokens.revoke(token)
        return Response(status=status.HTTP_204_NO_CONTENT)


class MyPassword(APIView):
    @extend_schema(request=PasswordChange, responses={204: None, 429: ErrorSerializer})
    def post(self, request: Request) -> Response:
        """Sets your password, and signs your other browsers out. Tokens go on working."""
        user, given = user_of(request), inputs.validated(PasswordChange, request.data)
        if user.has_usable_password():
            if not given["old_password"]:
                raise Refused("You have a password; give it as old_password.")
            if not passwords.check_password(request._request, user.username, given["old_password"]):
                raise Refused("The old password is wrong.")
        passwords.set_password(request._request, user, given["new_password"])
        if isinstance(request.successful_authenticator, BrowserSession):
            update_session_auth_hash(request._request, user)
        return Response(status=status.HTTP_204_NO_CONTENT)


class MyLoginLink(APIView):
    @extend_schema(request=Destination, responses={201: LoginLinkSerializer})
    def post(self, request: Request) -> Response:
        """Creates a link that signs a browser in as you, once and within five minutes."""
        page = inputs.validated(Destination, request.data)["next"]
        return _secret(LoginLinkSerializer(links.login_link(request._request, user_of(request), page)))


class Users(APIView):
    @extend_schema(request=NewUser, responses={201: LoginLinkSerializer})
    def post(self, request: Request) -> Response:
        """Creates an account, and a link at which its user chooses a password. For administrators."""
        users.require_administrator(user_of(request))
        user = users.create_user(user_of(request), **inputs.validated(NewUser, request.data))
        return _secret(LoginLinkSerializer(users.invite(request._request, user_of(request), user.username)))


class Invitation(APIView):
    @extend_schema(request=None, responses={201: LoginLinkSerializer})
    def post(self, request: Request, username: str) -> Response:
        """Creates a link at which a user chooses a new password. For administrators."""
        link = users.invite(request._request, user_of(request), username_in(username))
        return _secret(LoginLinkSerializer(link))


def _secret(answer: serializers.BaseSerializer[Any]) -> Response:
    return Response(answer.data, status.HTTP_201_CREATED, headers={"Cache-Control": "no-store"})
