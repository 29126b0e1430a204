from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from polyaxon.server.accounts import tokens
from polyaxon.server.accounts.models import Token, User
from polyaxon.server.admin.base import BaseAdmin, EditForm, ReadOnlyInline, actor
from polyaxon.server.projects import users
from polyaxon.server.projects.models import Membership


class UserForm(EditForm):
    is_active = forms.BooleanField(label="Active", required=False, help_text="Without it no password or token works.")
    is_staff = forms.BooleanField(
        label="Staff", required=False, help_text="Manages the catalogue, and the limits of the projects they are in."
    )
    is_superuser = forms.BooleanField(
        label="Administrator", required=False, help_text="An admin of every project, who also manages accounts."
    )


class NewUserForm(EditForm):
    is_superuser = UserForm.base_fields["is_superuser"]


class Roles(ReadOnlyInline):
    model = Membership
    fields = ["project", "role", "created_at"]
    readonly_fields = ["created_at"]
    classes = ["untitled"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Membership]:
        return Membership.objects.select_related("project", "user").order_by("project__name")


class Users(BaseAdmin):
    list_display = ["username", "email", "is_active", "is_staff", "is_superuser", "has_password", "last_login"]
    list_filter = ["is_active", "is_staff", "is_superuser"]
    search_fields = ["username", "email", "first_name", "last_name"]
    ordering = ["username"]
    actions = ["invite", "deactivate", "activate"]
    account_facts = ["has_password", "last_login", "date_joined"]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return actor(request).is_superuser

    has_add_permission = has_change_permission = has_view_permission

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if not obj:
            return ["username", "is_superuser"]
        return ["username", "first_name", "last_name", "email", *users.RIGHTS, *self.account_facts]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        """Fixes the username of an existing account, since the user's own project is named after it."""
        return ["username", *self.account_facts] if obj else []

    def get_inlines(self, request: HttpRequest, obj: Any) -> Any:
        return [Roles] if obj else []

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return super().get_form(request, obj, change, **kwargs | {"form": UserForm if obj else NewUserForm})

    def apply(self, user: User, pk: int | None, changes: dict[str, Any]) -> User:
        if not pk:
            return users.create_user(user, changes["username"], changes["is_superuser"])
        users.update_user(user, row := User.objects.get(pk=pk), **changes)
        return row

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if not change:
            _show_invitation(request, obj)

    @admin.display(boolean=True)
    def has_password(self, user: User) -> bool:
        return user.has_usable_password()

    @admin.action(description="Invite the selected users to choose a password")
    def invite(self, request: HttpRequest, rows: QuerySet[User]) -> None:
        self.for_each(request, rows, "Invited", lambda row: _show_invitation(request, row))

    @admin.action(description="Deactivate the selected users")
    def deactivate(self, request: HttpRequest, rows: QuerySet[User]) -> None:
        self.for_each(request, rows, "Deactivated", lambda row: users.update_user(actor(request), row, is_active=False))

    @admin.action(description="Activate the selected users")
    def activate(self, request: HttpRequest, rows: QuerySet[User]) -> None:
        self.for_each(request, rows, "Activated", lambda row: users.update_user(actor(request), row, is_active=True))


class Tokens(BaseAdmin):
    list_display = fields = ("name", "user", "created_at", "expires_at", "last_used_at")
    list_filter = ["last_used_at", ("expires_at", admin.EmptyFieldListFilter)]
    search_fields = ["name", "user__username"]
    deletion_note = ", which stops working at once"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Token]:
        user = actor(request)
        return (Token.objects.all() if user.is_superuser else user.tokens.all()).select_related("user").order_by("-id")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def remove(self, user: User, row: Token) -> bool:
        tokens.revoke(row)
        return True


def _show_invitation(request: HttpRequest, user: User) -> None:
    link = users.invite(request, actor(request), user.username).link
    words = "Give {} this link, to choose a password. It works once, within three days: <code>{}</code>"
    messages.info(request, format_html(words, user.username, link))
