from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from polyaxon.server.accounts.models import User
from polyaxon.server.admin.base import BaseAdmin, EditForm, WordSetField, actor, checked
from polyaxon.server.api.views.catalogue import EntryChanges
from polyaxon.server.catalogue import entries
from polyaxon.server.catalogue.models import Entry, EntryKind
from polyaxon.server.core.errors import Conflict


class EntryForm(EditForm):
    description = forms.CharField(required=False, widget=forms.Textarea({"rows": 2, "cols": 70}))
    location = forms.JSONField(
        required=False,
        initial=dict,
        widget=forms.Textarea({"rows": 4, "cols": 70}),
        help_text='Where it is, as JSON, such as {"pvc": "datasets"}; never what it holds. See docs/concepts/data.md.',
    )
    granted_to = WordSetField(
        required=False, widget=forms.TextInput({"size": 70}), help_text="Projects' names, with commas between."
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.fields["granted_to"].initial = _grantees(self.instance)

    def clean_location(self) -> Any:
        return checked(EntryChanges, location=self.cleaned_data["location"] or {})["location"]

    def clean_granted_to(self) -> Any:
        return checked(EntryChanges, projects=WordSetField.words(self.cleaned_data["granted_to"]))["projects"]


class Entries(BaseAdmin):
    form = EntryForm
    fields = ["kind", "name", "description", "location", "granted_to", "all_projects"]
    list_display = ["name", "kind", "description", "grantees", "all_projects"]
    list_filter = ["kind", "all_projects"]
    search_fields = ["name", "description"]
    deletion_note = "; what it points to stays"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Entry]:
        return entries.visible_entries(actor(request)).prefetch_related("projects").order_by("kind", "name")

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    has_add_permission = has_delete_permission = has_change_permission

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["kind", "name"] if obj else []

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> forms.Field | None:
        if db_field.name == "kind":
            return forms.ChoiceField(choices=[(kind.value, kind.value) for kind in EntryKind])
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def apply(self, user: User, pk: int | None, changes: dict[str, Any]) -> Entry:
        entry = Entry.objects.get(pk=pk) if pk else Entry(kind=changes.pop("kind"), name=changes.pop("name"))
        if not pk and Entry.objects.filter(kind=entry.kind, name=entry.name).exists():
            raise Conflict(f"The catalogue already has the {entry}.")
        if "granted_to" in changes:
            changes["add_projects"], changes["remove_projects"] = changes.pop("granted_to")
        return entries.save_entry(user, EntryKind(entry.kind), entry.name, **changes)

    def remove(self, user: User, row: Entry) -> bool:
        entries.delete_entry(user, EntryKind(row.kind), row.name)
        return True

    @admin.display(description="Granted to")
    def grantees(self, entry: Entry) -> str:
        return _grantees(entry)


def _grantees(entry: Entry) -> str:
    return ", ".join(sorted(project.name for project in entry.projects.all()))
