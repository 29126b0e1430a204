from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from polyaxon.server.accounts.models import User
from polyaxon.server.admin.base import BaseAdmin, EditForm, ReadOnlyInline, actor, checked
from polyaxon.server.api.inputs import ExperimentChanges
from polyaxon.server.core.errors import Conflict
from polyaxon.server.experiments import actions as experiment_actions
from polyaxon.server.experiments.access import role_to_delete, visible_experiments
from polyaxon.server.experiments.deletion_scope import DeletionScope
from polyaxon.server.experiments.models import Experiment, HistoryEntry, Job
from polyaxon.server.experiments.submission import reruns
from polyaxon.server.projects.access import may, visible_projects
from polyaxon.server.projects.models import Role
from polyaxon.server.sweeps import resuming
from polyaxon.server.web.templatetags import ui

LARGE = ("sources", "operation", "attachments", "given", "progress")


class ExperimentForm(EditForm):
    def clean_name(self) -> Any:
        """Validates the name only if it was edited, since MLflow's runs may have names that we refuse."""
        name = self.cleaned_data["name"]
        return checked(ExperimentChanges, name=name)["name"] if "name" in self.changed_data else name

    def clean_priority(self) -> Any:
        return checked(ExperimentChanges, priority=self.cleaned_data["priority"])["priority"]


class JobRows(ReadOnlyInline):
    model = Job
    fields = readonly_fields = ("attempt", "status", "reason", "exit_code", "node", "started_at", "finished_at")
    show_change_link = True


class History(ReadOnlyInline):
    model = HistoryEntry
    fields = readonly_fields = ("created_at", "attempt", "status", "reason", "message")
    verbose_name_plural = "history"
    classes = ["untitled"]


def _action(name: str, label: str, verb: str, act: Callable[[Experiment, User], object]) -> Any:
    def run(model_admin: BaseAdmin, request: HttpRequest, rows: QuerySet[Experiment]) -> None:
        model_admin.for_each(request, rows, verb, lambda row: act(row, actor(request)))

    run.__name__ = name
    return admin.action(description=f"{label} the selected experiments")(run)


def _stop(experiment: Experiment, user: User) -> None:
    experiment_actions.stop(experiment, user)
    if experiment.is_final:
        raise Conflict(f"{experiment} has already ended ({experiment.status}).")


class Experiments(BaseAdmin):
    form = ExperimentForm
    list_display = ["id", "name", "project", "user", "kind", "state", "reason", "created_at"]
    list_display_links = ["id", "name"]
    list_filter = ["status", "kind", ("project", admin.RelatedOnlyFieldListFilter), "archived", "created_at"]
    search_fields = ["id__exact", "name", "project__name", "user__username", "message"]
    ordering = ["-id"]
    fieldsets: ClassVar[Any] = [
        (None, {"fields": ["name", "priority", "archived", "project", "user", "kind", "parent", "origin", "tags"]}),
        ("Status", {"fields": ["state", "reason", "message", "attempt", "created_at", "started_at", "finished_at"]}),
        (
            "Run",
            {
                "fields": ["backend", "params", "metrics", "logged_outputs", "total_resources", "commit", "image"],
                "classes": ["collapse"],
            },
        ),
    ]
    readonly_fields = [
        name for _, part in fieldsets for name in part["fields"] if name not in ("name", "priority", "archived")
    ]
    inlines = [JobRows, History]
    actions = [
        _action("stop", "Stop", "Asked to stop", _stop),
        _action("suspend", "Suspend", "Asked to suspend", experiment_actions.suspend),
        _action("unsuspend", "Unsuspend", "Unsuspended", experiment_actions.unsuspend),
        _action("restart", "Restart", "Restarted", reruns.restart),
        _action("resume", "Resume", "Resumed", resuming.resume),
        _action("archive", "Archive", "Archived", partial(experiment_actions.update, archived=True)),
        _action("unarchive", "Unarchive", "Unarchived", partial(experiment_actions.update, archived=False)),
        "delete_selected",
    ]
    deletion_note = ", with its logs, metrics and outputs; if it runs, it is stopped first"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Experiment]:
        return visible_experiments(actor(request)).select_related("project", "user").defer(*LARGE)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is None or may(actor(request), obj.project, Role.MEMBER)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is None or may(actor(request), obj.project, role_to_delete(actor(request), obj))

    def view_on_site(self, experiment: Experiment) -> str:
        return f"/experiments/{experiment.pk}/"

    def apply(self, user: User, pk: int | None, changes: dict[str, Any]) -> Experiment:
        experiment_actions.update(experiment := Experiment.objects.get(pk=pk or 0), user, **changes)
        return experiment

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        listed, counts, *rest = super().get_deleted_objects(objs, request)
        scope = DeletionScope.of([row.pk for row in objs])
        inside = {"trials": len(scope.trials), "nested runs": len(scope.nested_runs)}
        inside |= {"steps": len(scope.steps), "scheduled runs": len(scope.firings)}
        return [*listed, *scope.notes], counts | {name: count for name, count in inside.items() if count}, *rest

    def remove(self, user: User, row: Experiment) -> bool:
        return experiment_actions.delete(row, user)

    @admin.display(description="Status", ordering="status")
    def state(self, experiment: Experiment) -> str:
        return ui.status(experiment.status)


class Jobs(BaseAdmin):
    list_display = ["name", "experiment", "attempt", "state", "reason", "exit_code", "node", "started_at"]
    list_filter = ["status", "role", "node"]
    search_fields = ["experiment__id__exact", "node", "message"]
    ordering = ["-id"]
    fields = [
        *("experiment", "name", "attempt", "restart", "state", "reason", "message", "exit_code", "node"),
        *("started_at", "finished_at", "resources", "peak_cpu", "peak_memory"),
        *("node_selector", "affinity", "tolerations", "labels", "annotations"),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Job]:
        jobs = Job.objects.filter(experiment__project__in=visible_projects(actor(request))).select_related("experiment")
        return jobs.defer(*(f"experiment__{name}" for name in LARGE))

    @admin.display(description="Status", ordering="status")
    def state(self, job: Job) -> str:
        return ui.status(job.status)
