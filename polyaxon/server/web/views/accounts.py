"""Signing in and out, and the account page. Only signing in and out changes data without the API."""

from typing import Any

from django.conf import settings
from django.contrib.auth import login, logout
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.decorators import method_decorator
from django.utils.http import url_has_allowed_host_and_scheme
from django.views import View
from django.views.decorators.cache import never_cache

from polyaxon.server.accounts import links, passwords
from polyaxon.server.accounts.models import LoginLink, User
from polyaxon.server.accounts.tokens import tokens_of
from polyaxon.server.core.errors import Refused
from polyaxon.server.projects.models import Membership
from polyaxon.server.web.views.base import Page


@method_decorator(never_cache, "dispatch")
class SignIn(View):
    def get(self, request: HttpRequest) -> HttpResponse:
        if not (link := self._link()):
            if request.user.is_authenticated:
                return self._redirect()
            return self._link_expired() if "ticket" in request.GET else self._form("password")
        # Another site's page must not slip a visitor into an account of its choosing.
        is_sent_here = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if link.is_invitation or is_sent_here or request.user.pk not in (None, link.user_id):
            return self._form("link", link=link)
        return self._redeem(link)

    def post(self, request: HttpRequest) -> HttpResponse:
        if "ticket" in request.GET:
            return self._accept(link) if (link := self._link()) else self._repeated()
        return self._check_password()

    def _check_password(self) -> HttpResponse:
        request, username = self.request, self.request.POST.get("username", "")
        try:
            user = passwords.check_password(request, username, request.POST.get("password", ""))
        except passwords.TooManyFailures as error:
            response = self._form("password", 429, username=username, error=error)
            response["Retry-After"] = error.seconds
            return response
        if user:
            return self._sign_in(user)
        if "ticket" in request.GET:
            return self._link_expired()
        return self._form("password", username=username, error=passwords.WRONG_CREDENTIALS)

    def _link(self) -> LoginLink | None:
        return links.find(self.request.GET["ticket"]) if "ticket" in self.request.GET else None

    def _accept(self, link: LoginLink) -> HttpResponse:
        if not link.is_invitation:
            return self._redeem(link)
        password = self.request.POST.get("password", "")
        try:
            if password != self.request.POST.get("again"):
                raise Refused("The two passwords differ.")
            passwords.validate_new_password(link.user, password)
        except Refused as error:
            return self._form("link", link=link, error=error)
        return self._redeem(link, password)

    def _redeem(self, link: LoginLink, password: str = "") -> HttpResponse:
        with transaction.atomic():  # whoever finds the link spent also finds the password set
            if (is_first := links.redeem(link)) and password:
                passwords.set_password(self.request, link.user, password)
        return self._sign_in(link.user) if is_first else self._repeated()

    def _repeated(self) -> HttpResponse:
        """Answers a link's form that was sent twice. A browser drops the first answer, with its session."""
        if "username" in self.request.POST:
            return self._check_password()
        return self._link_expired()

    def _sign_in(self, user: User) -> HttpResponse:
        if self.request.user != user:
            _sign_out(self.request)
        login(self.request, user)
        return self._redirect()

    def _redirect(self) -> HttpResponse:
        return HttpResponseRedirect(self._next)

    def _link_expired(self) -> HttpResponse:
        error = "This link has been used, or has expired. If you have chosen a password, sign in with it."
        return self._form("password", 403, error=error)

    def _form(self, name: str, status: int = 200, **variables: Any) -> HttpResponse:
        return render(self.request, f"web/signing_in/{name}.html", {"next": self._next, **variables}, status=status)

    @property
    def _next(self) -> str:
        page = self.request.POST.get("next") or self.request.GET.get("next", "")
        return page if page.startswith("/") and url_has_allowed_host_and_scheme(page, None) else "/"


class SignOut(View):
    def post(self, request: HttpRequest) -> HttpResponse:
        _sign_out(request)
        return HttpResponseRedirect(settings.LOGIN_URL)


class Account(Page):
    template_name = "web/workspace/account.html"

    def content(self) -> dict[str, Any]:
        memberships = Membership.objects.filter(user=self.user).select_related("project")
        return {"memberships": memberships.order_by("project__name"), "tokens": tokens_of(self.user)}


def _sign_out(request: HttpRequest) -> None:
    """Ends the session, and revokes the notebooks' cookies, which would outlive it."""
    if isinstance(request.user, User):
        request.user.visits.all().delete()
    logout(request)
