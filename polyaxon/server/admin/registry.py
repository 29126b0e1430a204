from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from polyaxon.server.accounts.models import User
from polyaxon.server.admin.base import BaseAdmin, EditForm, ReadOnlyInline, WordSetField, actor
from polyaxon.server.projects.access import may
from polyaxon.server.projects.models import Project, Role
from polyaxon.server.registry import editing, listing, versions
from polyaxon.server.registry.access import Scope
from polyaxon.server.registry.models import ModelVersion, RegisteredModel


class VersionForm(EditForm):
    alias_names = WordSetField(
        label="Aliases", required=False, help_text="With commas between. One that another version has moves here."
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["alias_names"].initial = _aliases(self.instance)


class VersionRows(ReadOnlyInline):
    model = ModelVersion
    fields = readonly_fields = ("number", "stage", "size", "user", "created_at")
    show_change_link = True

    def get_queryset(self, request: HttpRequest) -> QuerySet[ModelVersion]:
        return ModelVersion.objects.select_related("model", "user").defer("lineage").order_by("-number")


class RegistryAdmin(BaseAdmin):
    def project_of(self, row: Any) -> Project | None:
        raise NotImplementedError

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        project = obj and self.project_of(obj)
        return not project or may(actor(request), project, Role.MEMBER)

    has_delete_permission = has_change_permission

    @admin.display(description="Tags")
    def tag_list(self, row: RegisteredModel | ModelVersion) -> str:
        return ", ".join(f"{tag!s:.200}" for tag in row.tags.all())

    @admin.display(description="Aliases")
    def alias_list(self, row: RegisteredModel | ModelVersion) -> str:
        return _aliases(row)


class RegisteredModels(RegistryAdmin):
    readonly_fields = ["project", "tag_list", "user", "created_at", "updated_at"]
    fields = ["name", "description", *readonly_fields]
    list_display = ["name", "project", "version_count", "alias_list", "user", "updated_at"]
    list_filter = [("project", admin.RelatedOnlyFieldListFilter)]
    search_fields = ["name", "description", "project__name"]
    inlines = [VersionRows]
    deletion_note = ", with all its versions and their files"

    def get_queryset(self, request: HttpRequest) -> QuerySet[RegisteredModel]:
        return listing.models(Scope(actor(request)).models).order_by("name", "pk")

    def project_of(self, row: RegisteredModel) -> Project | None:
        return row.project

    def view_on_site(self, model: RegisteredModel) -> str:
        return f"/models/{model.pk}/"

    def apply(self, user: User, pk: int | None, changes: dict[str, Any]) -> RegisteredModel:
        editing.edit_model(user, model := RegisteredModel.objects.get(pk=pk or 0), **changes)
        return model

    def remove(self, user: User, row: RegisteredModel) -> bool:
        versions.delete_model(user, row)
        return True

    @admin.display(description="Versions", ordering="version_count")
    def version_count(self, model: Any) -> int:
        return int(model.version_count)


class ModelVersions(RegistryAdmin):
    form = VersionForm
    readonly_fields = ["model", "number", "tag_list", "size", "user", "created_at"]
    fields = ["alias_names", "stage", "description", *readonly_fields]
    list_display = ["__str__", "project", "alias_list", "stage", "size", "user", "created_at"]
    list_filter = ["stage", ("model__project", admin.RelatedOnlyFieldListFilter)]
    search_fields = ["model__name", "description"]
    deletion_note = ", with its aliases and its files"

    def get_queryset(self, request: HttpRequest) -> QuerySet[ModelVersion]:
        return listing.versions(Scope(actor(request)).versions).defer("lineage").order_by("-pk")

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        """Shows the aliases as text to a viewer, whose page has no form."""
        return self.fields if self.has_change_permission(request, obj) else ["alias_list", *self.fields[1:]]

    def project_of(self, row: ModelVersion) -> Project | None:
        return row.model.project

    project = admin.display(description="Project")(project_of)

    def view_on_site(self, version: ModelVersion) -> str:
        return f"/models/{version.model_id}/versions/{version.number}/"

    def apply(self, user: User, pk: int | None, changes: dict[str, Any]) -> ModelVersion:
        if "alias_names" in changes:
            changes["add_aliases"], changes["remove_aliases"] = changes.pop("alias_names")
        editing.edit_version(user, version := ModelVersion.objects.get(pk=pk or 0), **changes)
        return version

    def remove(self, user: User, row: ModelVersion) -> bool:
        versions.delete_version(user, row)
        return True


def _aliases(row: RegisteredModel | ModelVersion) -> str:
    return ", ".join(alias.name for alias in row.aliases.all())
