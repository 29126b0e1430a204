from typing import Any

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from polyaxon.server.accounts.models import Token, User
from polyaxon.server.admin import accounts, catalogue, experiments, projects, registry
from polyaxon.server.audit.models import Event
from polyaxon.server.catalogue.models import Entry
from polyaxon.server.experiments.models import Experiment, Job
from polyaxon.server.projects.models import Project
from polyaxon.server.registry.models import ModelVersion, RegisteredModel


class Site(admin.AdminSite):
    """The admin site. It leaves signing in and passwords to the UI's pages, where failures are counted."""

    site_header = site_title = "Polyaxon admin"
    index_title = "Administration"
    final_catch_all_view = False
    enable_nav_sidebar = False  # the lists need the width

    def get_urls(self) -> list[Any]:
        """Leaves out the routes that would tell staff which ids exist."""
        return [url for url in super().get_urls() if getattr(url, "name", "") not in ("view_on_site", "autocomplete")]

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not request.user.is_authenticated:
            return redirect_to_login(request.GET.get("next", "/admin/"), settings.LOGIN_URL)
        if not self.has_permission(request):
            raise PermissionDenied("The admin is for staff.")
        return HttpResponseRedirect("/admin/")

    def logout(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return HttpResponseRedirect("/logout/", preserve_request=True)

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return HttpResponseRedirect("/account/")


site = Site()
site.register(User, accounts.Users)
site.register(Token, accounts.Tokens)
site.register(Project, projects.Projects)
site.register(Entry, catalogue.Entries)
site.register(Experiment, experiments.Experiments)
site.register(Job, experiments.Jobs)
site.register(RegisteredModel, registry.RegisteredModels)
site.register(ModelVersion, registry.ModelVersions)
site.register(Event, projects.Events)
