"""The base class of the pages."""

from typing import Any

from django.contrib.auth.mixins import LoginRequiredMixin
from django.http import Http404, HttpRequest, HttpResponseBase
from django.utils.cache import add_never_cache_headers
from django.views.generic import TemplateView

from polyaxon.server.accounts.models import User
from polyaxon.server.experiments.deleted_meanwhile import GONE, JUST_DELETED


class Page(LoginRequiredMixin, TemplateView):
    section = ""
    """The entry of the top bar that is highlighted."""

    @property
    def user(self) -> User:
        assert isinstance(self.request.user, User)
        return self.request.user

    def content(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Returns the template's variables, given the route's arguments."""
        return {}

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            response = super().dispatch(request, *args, **kwargs)
        except GONE as error:
            raise Http404(JUST_DELETED) from error
        add_never_cache_headers(response)
        return response

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return {"section": self.section, **self.content(**kwargs)}
