import re
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.utils.html import format_html

from polyaxon.server.accounts.models import User
from polyaxon.server.admin.base import BaseAdmin, EditForm, ReadOnlyInline, WordSetField, actor, checked
from polyaxon.server.api.inputs import LIMITS, ProjectChanges
from polyaxon.server.audit.models import Event
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.project_actions import delete_project, update_project
from polyaxon.server.projects import members
from polyaxon.server.projects.access import may, visible_projects
from polyaxon.server.projects.creation import create_project
from polyaxon.server.projects.models import Membership, Project, Role
from polyaxon.server.registry.deletion import models_in
from polyaxon.server.web.templatetags.ui import as_typed


class LimitField(forms.CharField):
    def __init__(self, resource: str, label: str, help_text: str = "") -> None:
        super().__init__(label=label, required=False, help_text=help_text, widget=forms.TextInput({"size": 10}))
        self.resource = resource

    def clean(self, value: Any) -> Any:
        typed = super().clean(value)
        limit = checked(ProjectChanges, quota={self.resource: typed or None})["quota"][self.resource]
        if limit and self.resource == "memory" and not re.search(r"[a-zA-Z]\Z", typed):
            raise forms.ValidationError(f"{typed} has no unit; write {typed}Gi or {typed}Mi.")
        return limit


class ProjectForm(EditForm):
    description = forms.CharField(required=False, widget=forms.Textarea({"rows": 2, "cols": 70}))
    cpu = LimitField("cpu", "CPU cores")
    memory = LimitField("memory", "Memory", "With a unit, such as 64Gi.")
    gpu = LimitField("gpu", "GPUs")
    tpu = LimitField("tpu", "TPUs")
    running = LimitField("running", "Running experiments")
    allowances = WordSetField(
        required=False,
        widget=forms.Textarea({"rows": 3, "cols": 70}),
        help_text="What its pods may have beyond the allowlist, one a line: host-network, capability=IPC_LOCK.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        quota = {name: as_typed(limit, name) for name, limit in self.instance.quota.items()}
        self.initial = {**self.initial, **quota, "allowances": "\n".join(self.instance.allowed)}

    def clean_max_priority(self) -> Any:
        return checked(ProjectChanges, max_priority=self.cleaned_data["max_priority"])["max_priority"]

    def clean_allowances(self) -> Any:
        return checked(ProjectChanges, allow=WordSetField.words(self.cleaned_data["allowances"]))["allow"]


class MemberForm(EditForm):
    """A member's row. The username is typed: a drop-down would show every account, and cost a query a row."""

    username = forms.CharField(max_length=150)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        username = self.fields["username"]
        self.is_gone = bool(self.data.get(self.add_prefix("id"))) and not self.instance.pk
        if self.instance.pk:
            username.initial, username.disabled = self.instance.user.username, True
        elif self.is_gone:  # removed since the page was opened, which must not keep the rest from being saved
            username.initial, username.disabled = "(removed meanwhile)", True
            self.empty_permitted = True

    def has_changed(self) -> bool:
        return not self.is_gone and super().has_changed()


class MemberFormSet(forms.BaseInlineFormSet):  # type: ignore[type-arg]
    def get_queryset(self) -> Any:
        """Returns a row for each posted form. The admin would otherwise drop one if a member has left since."""
        if self.is_bound and "forms" in vars(self):
            posted: list[Any] = self.initial_forms
            return [None if form.is_gone else form.instance for form in posted]
        return super().get_queryset()


class Members(ReadOnlyInline):
    model = Membership
    form, formset = MemberForm, MemberFormSet
    fields = ["username", "role"]
    verbose_name, verbose_name_plural = "member", "members"
    classes = ["untitled"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Membership]:
        return Membership.objects.select_related("user", "project").order_by("user__username")

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is not None and may(actor(request), obj, Role.ADMIN)

    has_add_permission = has_delete_permission = has_change_permission

    def username(self, membership: Membership) -> str:
        return membership.user.username if membership.pk else ""


class Projects(BaseAdmin):
    list_display = ["name", "owner", "member_count", "experiment_count", "limits", "allowances", "created_at"]
    list_filter = [("owner", admin.RelatedOnlyFieldListFilter), "deleting", "created_at"]
    search_fields = ["name", "description", "owner__username"]
    deletion_note = ", with all its experiments and their logs, metrics and outputs; what runs is stopped first"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Project]:
        counts = {
            name: Subquery(rows.filter(project=OuterRef("pk")).values("project").annotate(n=Count("pk")).values("n"))
            for name, rows in (
                ("member_count", Membership.objects.all()),
                ("experiment_count", Experiment.objects.all()),
            )
        }
        return visible_projects(actor(request)).select_related("owner").annotate(**counts).order_by("name")

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    has_add_permission = has_change_permission

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is None or may(actor(request), obj, Role.ADMIN)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if not obj:
            return [(None, {"fields": ["name", *["owner"] * actor(request).is_superuser, "description"]})]
        return [
            (None, {"fields": ["name", "owner", "description", *["deleting"] * obj.deleting, "created_at"]}),
            ("Quota", {"fields": [*LIMITS, "max_priority"], "description": "An empty field is no limit."}),
            ("Pods", {"fields": ["allowances"]}),
        ]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["name", "owner", "deleting", "created_at"] if obj else []

    def get_inlines(self, request: HttpRequest, obj: Any) -> Any:
        return [Members] if obj else []

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return super().get_form(request, obj, change, **kwargs | ({"form": ProjectForm} if obj else {}))

    def view_on_site(self, project: Project) -> str:
        return f"/projects/{project.name}/"

    def apply(self, user: User, pk: int | None, changes: dict[str, Any]) -> Project:
        if not pk:
            return create_project(user, **changes)
        project = Project.objects.get(pk=pk)
        if quota := {name: changes.pop(name) for name in LIMITS if name in changes}:
            changes["quota"] = quota
        if "allowances" in changes:
            added, removed = changes.pop("allowances")
            changes |= {"allow": added, "disallow": {*removed} & {*project.allowed}}
        if changes:
            update_project(project, user, **changes)
        return project

    def save_formset(self, request: HttpRequest, form: Any, formset: Any, change: bool) -> None:
        formset.save(commit=False)  # it only sorts the rows into new, changed and deleted
        user, project = actor(request), form.instance
        if any(row.is_gone and "role" in row.changed_data for row in formset.forms):
            messages.warning(request, "A member whose role you changed was removed meanwhile, and stays removed.")
        leaving = [row for row in formset.deleted_forms if row.instance.pk]
        kept = [row for row in formset.forms if row.has_changed() and row not in formset.deleted_forms]
        # New admins come first, so that the last one can hand over; the user steps down last, to keep the right.
        promoted = [row for row in kept if row.cleaned_data["role"] == Role.ADMIN]
        for row in sorted([*kept, *leaving], key=lambda row: (row not in promoted, row.instance.user_id == user.pk)):
            if row in leaving:
                members.remove_member(project, user, row.instance.user.username)
                continue
            username, role = row.cleaned_data["username"], Role(row.cleaned_data["role"])
            row.instance.user = members.set_member(project, user, username, role, only_new=not row.instance.pk).user

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        listed, counts, *rest = super().get_deleted_objects(objs, request)
        listed += [f"The models of {row}, with their files: {named}" for row in objs if (named := models_in(row))]
        inside = Experiment.objects.filter(project__in=[row.pk for row in objs]).count()
        return listed, counts | {"experiments": inside}, *rest

    def remove(self, user: User, row: Project) -> bool:
        return delete_project(row, user)

    @admin.display(description="Members", ordering="member_count")
    def member_count(self, project: Any) -> int:
        return project.member_count or 0

    @admin.display(description="Experiments", ordering="experiment_count")
    def experiment_count(self, project: Any) -> str:
        link = '<a href="/admin/experiments/experiment/?project__id__exact={}">{}</a>'
        return format_html(link, project.pk, project.experiment_count or 0)

    @admin.display(description="Quota")
    def limits(self, project: Project) -> str:
        return ", ".join(f"{name}={as_typed(limit, name)}" for name, limit in project.quota.items())

    def allowances(self, project: Project) -> str:
        return ", ".join(project.allowed)


class Events(BaseAdmin):
    list_display = fields = ("created_at", "actor_name", "action", "project_name", "experiment_id", "detail")
    list_filter = ["action", "project_name", "created_at"]
    search_fields = ["actor_name", "project_name", "detail", "experiment_id__exact"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Event]:
        """Returns the user's projects' events. Only administrators see those of accounts and deleted projects."""
        if (user := actor(request)).is_superuser:
            return Event.objects.all()
        return Event.objects.filter(project__in=visible_projects(user, Role.ADMIN))
