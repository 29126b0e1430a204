"""The serializers of responses."""

import copy
from typing import Any, ClassVar, TypeVar

from django.db.models import Model
from drf_spectacular.utils import extend_schema_field, extend_schema_serializer
from rest_framework import serializers

from polyaxon.lifecycle.statuses import Status
from polyaxon.server.api.authentication import user_of
from polyaxon.server.api.inputs import Strict
from polyaxon.server.api.nested_runs import NestedRunsSerializer
from polyaxon.server.api.workflow_serializers import PipelineSerializer, ScheduleSerializer
from polyaxon.server.artifacts import outputs
from polyaxon.server.experiments.completions import completions_of
from polyaxon.server.experiments.gpu_warnings import gpu_warnings
from polyaxon.server.experiments.lists import columns
from polyaxon.server.experiments.models import Dependency, Experiment, HistoryEntry, Job, Snapshot
from polyaxon.server.pipelines import state as pipelines
from polyaxon.server.projects.access import role_in
from polyaxon.server.projects.models import Project, Role
from polyaxon.server.schedules import state as schedules
from polyaxon.server.sweeps.state import as_json, load_state

Row = TypeVar("Row", bound=Model)


class CachedModelSerializer(serializers.ModelSerializer[Row]):
    # Deriving the fields for each request costs more than the rest of a GET. A docstring would show in the schema.

    _derived: ClassVar[dict[type, dict[str, Any]]] = {}

    def get_fields(self) -> dict[str, Any]:
        if type(self) not in self._derived:
            self._derived[type(self)] = super().get_fields()
        return {
            name: copy.deepcopy(field) if isinstance(field, serializers.BaseSerializer) else copy.copy(field)
            for name, field in self._derived[type(self)].items()
        }


class OptionalText(serializers.CharField):
    """A text that is empty in the database and null in the API when it is not set."""

    def __init__(self, **options: Any) -> None:
        super().__init__(read_only=True, allow_null=True, **options)

    def to_representation(self, value: str) -> Any:
        return value or None


def status_field() -> serializers.ChoiceField:
    return serializers.ChoiceField([status.value for status in Status], read_only=True)


class ProjectSerializer(Strict, serializers.ModelSerializer[Project]):
    owner = serializers.CharField(source="owner.username", read_only=True)
    allowed = serializers.ListField(child=serializers.CharField(), read_only=True, help_text="Beyond the allowlist.")
    role = serializers.SerializerMethodField(help_text="Yours.")

    class Meta:
        model = Project
        fields = ["name", "description", "owner", "role", "quota", "max_priority", "allowed", "deleting", "created_at"]
        read_only_fields = ["quota", "max_priority", "deleting"]

    @extend_schema_field(serializers.ChoiceField(Role.choices))
    def get_role(self, project: Project) -> str | None:
        return getattr(project, "role", None) or role_in(user_of(self.context["request"]), project)  # lists annotate


class SnapshotSerializer(CachedModelSerializer[Snapshot]):
    class Meta:
        model = Snapshot
        fields = ["digest", "size"]


class HistoryEntrySerializer(CachedModelSerializer[HistoryEntry]):
    status = status_field()

    class Meta:
        model = HistoryEntry
        fields = ["attempt", "status", "reason", "message", "created_at"]


class PeakSerializer(serializers.Serializer[Job]):
    cpu = serializers.FloatField(source="peak_cpu", allow_null=True, help_text="Cores.")
    memory = serializers.FloatField(source="peak_memory", allow_null=True, help_text="MiB.")


class JobSerializer(CachedModelSerializer[Job]):
    status = status_field()
    peak = PeakSerializer(source="*")

    class Meta:
        model = Job
        fields = [
            *("name", "role", "index", "attempt", "restart", "status", "reason", "message", "exit_code", "node"),
            *("resources", "peak", "node_selector", "affinity", "tolerations", "labels", "annotations"),
            *("last_lines", "started_at", "finished_at", "completion"),
        ]


class CompletionsSerializer(serializers.Serializer[Any]):
    role = serializers.CharField()
    job = serializers.IntegerField(help_text="Which of the role's Jobs it is, from 0.")
    total = serializers.IntegerField()
    succeeded = serializers.IntegerField()
    succeeded_indexes = serializers.CharField(allow_blank=True, help_text="As 0,2-4.")
    failed_indexes = serializers.CharField(allow_blank=True, help_text="Those that have been given up.")


class ParamConflictSerializer(serializers.Serializer[Any]):
    given = serializers.JSONField(allow_null=True)
    logged = serializers.JSONField(allow_null=True)


class ExperimentSummarySerializer(CachedModelSerializer[Experiment]):
    project = serializers.CharField(source="project.name")
    user = serializers.CharField(source="user.username")
    name = OptionalText()
    group = serializers.IntegerField(
        source="parent_id", allow_null=True, help_text="The group, pipeline, schedule or run that it is part of."
    )
    relation = OptionalText(help_text="What it is to that: trial, step, firing or nested.")
    url = serializers.HyperlinkedIdentityField("experiment-detail")
    status = status_field()
    culprit = OptionalText()
    commit = OptionalText()
    image = OptionalText()
    requested = serializers.CharField(
        source="desired_state", help_text="What was last asked: run, suspend, stop, retire or delete."
    )
    duration = serializers.FloatField(
        read_only=True, allow_null=True, help_text="Seconds of running, without those queued, suspended or asleep."
    )
    bookmarked = serializers.SerializerMethodField(help_text="By you.")
    param_conflicts = serializers.DictField(
        child=ParamConflictSerializer(),
        help_text="The params that the script logged with another value than was given.",
    )

    class Meta:
        model = Experiment
        fields = [
            *("id", "project", "user", "kind", "name", "description", "group", "relation", "origin", "url", "backend"),
            *("status", "reason", "message", "culprit", "requested", "attempt", "priority"),
            *("commit", "dirty", "image", "archived", "bookmarked"),
            *("params", "param_conflicts", "metrics", "tags", "total_resources"),
            *("created_at", "started_at", "finished_at", "duration"),
        ]

    def get_bookmarked(self, experiment: Experiment) -> bool:
        known = getattr(experiment, "bookmarked", None)  # lists annotate it
        return experiment.bookmarked_by.filter(pk=self.context["request"].user.pk).exists() if known is None else known


class ListedExperimentSerializer(ExperimentSummarySerializer):
    """An experiment in a list. `params` and `metrics` hold what `columns` asks for."""

    params = serializers.DictField(source="listed.params", default=dict)
    metrics = serializers.DictField(source="listed.metric", default=dict)
    metrics_min = serializers.DictField(source="listed.min", required=False, help_text="If a column is min.NAME.")
    metrics_max = serializers.DictField(source="listed.max", required=False, help_text="If a column is max.NAME.")

    class Meta(ExperimentSummarySerializer.Meta):
        fields = [*ExperimentSummarySerializer.Meta.fields, "metrics_min", "metrics_max"]

    def to_representation(self, row: columns.ListRow) -> dict[str, Any]:  # type: ignore[override]
        vars(row.experiment)["listed"] = row.values
        return super().to_representation(row.experiment)


@extend_schema_serializer(many=False)
class ExperimentPageSerializer(serializers.Serializer[Any]):
    next = serializers.URLField(allow_null=True)
    results = ListedExperimentSerializer(many=True)
    columns = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="If any were asked for: with `auto` and `*` spelt out."
    )


class DependencySerializer(CachedModelSerializer[Dependency]):
    experiment = serializers.IntegerField(source="upstream_id", allow_null=True, help_text="Null once it is deleted.")

    class Meta:
        model = Dependency
        fields = ["experiment", "purpose"]


class BestSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(help_text="With a seed axis, the best setting's trial that is nearest to its mean.")
    metric = serializers.CharField()
    value = serializers.FloatField(help_text="Its score; with a seed axis, the mean of `trials`.")
    std = serializers.FloatField(required=False, allow_null=True, help_text="Their sample standard deviation.")
    trials = serializers.ListField(
        child=serializers.IntegerField(), required=False, help_text="With a seed axis, those that `value` covers."
    )
    params = serializers.DictField(help_text="Without the seed axes.")
    searched = serializers.DictField(help_text="Those of `params` that the sweep searched, by dotted name.")
    metrics = serializers.DictField(help_text="With a seed axis, the means of those that all of `trials` have.")


class SweepSerializer(serializers.Serializer[Any]):
    algorithm = serializers.CharField()
    metric = serializers.CharField(allow_null=True, help_text="What `best` is by.")
    optimization = serializers.CharField(allow_null=True)
    score = serializers.CharField(allow_null=True, help_text="Which of a trial's reports counts: last, min or max.")
    goal = serializers.FloatField(allow_null=True, help_text="The score after which no more trials are made.")
    concurrency = serializers.IntegerField()
    max_trials = serializers.IntegerField(allow_null=True, help_text="Null if nothing limits them.")
    seed_axes = serializers.ListField(child=serializers.CharField(), help_text="What `best` is a mean over.")
    seeds = serializers.IntegerField(help_text="The trials of each setting; 1 without a seed axis.")
    unreported = serializers.ListField(
        child=serializers.IntegerField(), help_text="Trials that never logged the metric."
    )


class ExperimentSerializer(ExperimentSummarySerializer):
    last_lines = serializers.SerializerMethodField(help_text="The end of the culprit's log.")
    gpu_warnings = serializers.SerializerMethodField(help_text="Why jobs of this attempt cannot use their GPUs.")
    outputs_path = serializers.SerializerMethodField(help_text="On the server's machine, for the local backend.")
    outputs_key = serializers.CharField(source="outputs_id", help_text="Shared with the runs that resume it.")
    outputs_expired_at = serializers.DateTimeField(source="outputs.expired_at", allow_null=True)
    usage_note = OptionalText()
    code = serializers.CharField(source="code.digest", allow_null=True, default=None, help_text="Its snapshot.")
    dependencies = DependencySerializer(many=True)
    jobs = JobSerializer(many=True)
    completions = serializers.SerializerMethodField(help_text="For each Job of a Job or a JobSet.")
    runs = NestedRunsSerializer(allow_null=True)
    sweep = SweepSerializer(allow_null=True, default=None, help_text="For a group, as are `counts` and `best`.")
    counts = serializers.DictField(
        child=serializers.IntegerField(), allow_null=True, default=None, help_text="Trials by status."
    )
    best = BestSerializer(allow_null=True, default=None)
    pipeline = serializers.SerializerMethodField(help_text="For a pipeline.")
    schedule = serializers.SerializerMethodField(help_text="For a schedule.")

    class Meta(ExperimentSummarySerializer.Meta):
        fields = [
            *ExperimentSummarySerializer.Meta.fields,
            *("last_lines", "warnings", "gpu_warnings", "notes", "outputs_key", "outputs_path", "usage_note"),
            *("logs_expired_at", "outputs_expired_at"),
            *("code", "dependencies", "runs", "sweep", "counts", "best", "pipeline", "schedule", "jobs"),
            *("logged_outputs", "completions"),
        ]

    def to_representation(self, experiment: Experiment) -> dict[str, Any]:
        shown = super().to_representation(experiment)
        return shown | as_json(load_state(experiment)) if experiment.traits.has_trials else shown

    @extend_schema_field(PipelineSerializer(allow_null=True))
    def get_pipeline(self, experiment: Experiment) -> dict[str, Any] | None:
        return pipelines.as_json(experiment) if experiment.traits.has_steps else None

    @extend_schema_field(ScheduleSerializer(allow_null=True))
    def get_schedule(self, experiment: Experiment) -> dict[str, Any] | None:
        return ScheduleSerializer(schedules.as_json(experiment)).data if experiment.traits.has_firings else None

    @extend_schema_field(CompletionsSerializer(many=True))
    def get_completions(self, experiment: Experiment) -> list[dict[str, Any]]:
        return list(map(vars, completions_of(experiment)))

    def get_last_lines(self, experiment: Experiment) -> list[str]:
        culprit = experiment.jobs.named(experiment.culprit).last() if experiment.culprit else None
        return culprit.last_lines if culprit else []

    def get_gpu_warnings(self, experiment: Experiment) -> list[str]:
        return gpu_warnings(experiment)

    def get_outputs_path(self, experiment: Experiment) -> str | None:
        path = outputs.local_path(experiment)
        return str(path) if path else None
