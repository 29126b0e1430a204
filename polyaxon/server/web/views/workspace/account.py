"""The user's own projects, password and tokens."""

from typing import Any

from polyaxon.server.accounts.tokens import tokens_of
from polyaxon.server.projects.models import Membership
from polyaxon.server.web.pages import Page


class Account(Page):
    template_name = "web/workspace/account.html"

    def content(self) -> dict[str, Any]:
        memberships = Membership.objects.filter(user=self.user).select_related("project")
        return {
            "memberships": memberships.order_by("project__name"),
            "tokens": tokens_of(self.user),
        }
