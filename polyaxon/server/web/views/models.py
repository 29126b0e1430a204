"""The pages of the model registry."""

from itertools import islice
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import Http404

from polyaxon.server.projects.access import find_project, role_in
from polyaxon.server.projects.models import Role
from polyaxon.server.registry import files, lineage, listing, tags
from polyaxon.server.registry.access import Scope
from polyaxon.server.registry.models import ModelVersion, RegisteredModel
from polyaxon.server.web.views.base import Page

PAGE_SIZE = 100
MAX_FILES_SHOWN = 500
MAX_VALUES_SHOWN = 200


class ModelsPage(Page):
    template_name, section = "web/models/models.html", "models"

    def content(self, name: str | None = None) -> dict[str, Any]:
        project, found = find_project(self.user, name) if name else None, Scope(self.user).models
        search = self.request.GET.get("search", "").replace("\0", "").strip()
        found = found.filter(Q(name__icontains=search) | Q(description__icontains=search))
        rows = listing.models(found.filter(project=project) if project else found).order_by("name", "pk")
        page = Paginator(rows, PAGE_SIZE).get_page(self.request.GET.get("page"))
        return {"project": project, "search": search, "page": page}


class RegistryPage(Page):
    section = "models"

    def model(self, pk: int) -> RegisteredModel:
        if model := Scope(self.user).models.select_related("project", "user").filter(pk=pk).first():
            return model
        raise Http404(f"There is no model with the id {pk}.")

    def about(
        self, model: RegisteredModel, target: RegisteredModel | ModelVersion, authors: set[int]
    ) -> dict[str, Any]:
        role = role_in(self.user, model.project) if model.project else Role.ADMIN
        return {
            "model": model,
            "project": model.project,
            "target": target,
            "tags": [f"{key}={value}" if value else key for key, value in tags.as_dict(target.tags).items()],
            "may_change": role != Role.VIEWER,
            "may_rename": role == Role.ADMIN or (role == Role.MEMBER and model.user_id == self.user.pk),
            "may_delete": role == Role.ADMIN or (role == Role.MEMBER and authors == {self.user.pk}),
        }


class ModelPage(RegistryPage):
    template_name = "web/models/model.html"

    def content(self, pk: int) -> dict[str, Any]:
        model = self.model(pk)
        rows = listing.versions(model.versions.defer("lineage")).order_by("-number")
        page = Paginator(rows, PAGE_SIZE).get_page(self.request.GET.get("page"))
        runs = Scope(self.user).runs.only("name", "metrics").in_bulk({version.run_id for version in page} - {None})
        metrics = list(islice(dict.fromkeys(name for run in runs.values() for name in sorted(run.metrics)), 4))
        shown = [(version, runs.get(version.run_id)) for version in page]
        return self.about(model, model, {model.user_id, *model.versions.values_list("user", flat=True)}) | {
            "page": page,
            "metrics": metrics,
            "has_stages": any(version.stage != ModelVersion.Stage.NONE for version in page),
            "rows": [(version, run, [run and run.metrics.get(name) for name in metrics]) for version, run in shown],
        }


class VersionPage(RegistryPage):
    template_name = "web/models/version.html"

    def content(self, pk: int, number: int) -> dict[str, Any]:
        model = self.model(pk)
        if not (version := model.versions.filter(number=number).first()):
            raise Http404(f"The model {model} has no version {number}.")
        origin = lineage.of(version) if Scope(self.user).sees_lineage(version) else None
        entries, aliases = files.Reader.of(version).entries(), [alias.name for alias in version.aliases.all()]
        return self.about(model, version, {version.user_id}) | {
            "version": version,
            "aliases": aliases,
            "reference": f"{model}@{aliases[0]}" if aliases else str(version),
            "stages": ModelVersion.Stage.values,
            "origin": origin,
            "params": sorted(origin.params.items())[:MAX_VALUES_SHOWN] if origin else [],
            "metrics": sorted(origin.metrics.items())[:MAX_VALUES_SHOWN] if origin else [],
            "files": entries[:MAX_FILES_SHOWN],
            "file_count": len(entries),
        }
