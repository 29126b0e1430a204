"""The serializers of pipelines and schedules."""

from typing import Any

from rest_framework import serializers

from polyaxon.lifecycle.schedule import Outcome
from polyaxon.server.schedules.models import Firing


class FailedStepSerializer(serializers.Serializer[Any]):
    step = serializers.CharField()
    experiment = serializers.IntegerField(allow_null=True, help_text="Null if it never had a run.")


class PipelineSerializer(serializers.Serializer[Any]):
    concurrency = serializers.IntegerField()
    counts = serializers.DictField(
        child=serializers.IntegerField(),
        help_text="Steps that are waiting, started, succeeded, failed, stopped or skipped. Each item counts as one.",
    )
    culprit = FailedStepSerializer(allow_null=True, help_text="The first step that failed, or else was stopped.")


class StepStateSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    status = serializers.CharField(help_text="That of its run; or waiting, skipped or failed if it has none.")
    message = serializers.CharField(allow_blank=True)
    experiment = serializers.IntegerField(allow_null=True, help_text="Its run.")
    reused = serializers.IntegerField(allow_null=True, help_text="The earlier run whose results it took.")
    started_at = serializers.DateTimeField(allow_null=True)
    finished_at = serializers.DateTimeField(allow_null=True)
    duration = serializers.FloatField(allow_null=True)


class StepItemSerializer(StepStateSerializer):
    item = serializers.JSONField(allow_null=True)


class StepSerializer(StepStateSerializer):
    kind = serializers.CharField()
    needs = serializers.ListField(child=serializers.CharField(), help_text="With the steps that it refers to.")
    trigger = serializers.CharField()
    when = serializers.CharField(allow_null=True)
    for_each = serializers.CharField(allow_null=True)
    cache = serializers.BooleanField()
    items = StepItemSerializer(many=True, allow_null=True, help_text="With for_each, once it has fanned out.")


class StepListSerializer(serializers.Serializer[Any]):
    results = StepSerializer(many=True)


class ScheduleSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField(help_text="Of what it runs.")
    summary = serializers.CharField(help_text="When it fires, in words.")
    cron = serializers.CharField(allow_null=True)
    every = serializers.FloatField(allow_null=True, help_text="Seconds.")
    at = serializers.DateTimeField(allow_null=True)
    timezone = serializers.CharField()
    start = serializers.DateTimeField(allow_null=True)
    end = serializers.DateTimeField(allow_null=True)
    count = serializers.IntegerField(allow_null=True)
    overlap = serializers.CharField()
    catch_up = serializers.CharField()
    next_at = serializers.DateTimeField(allow_null=True, help_text="Null if it is suspended, or none is left.")
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="Its due times so far, by outcome.")
    note = serializers.CharField(allow_null=True)


class FiredRunSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    status = serializers.CharField()
    message = serializers.CharField(allow_blank=True)
    duration = serializers.FloatField(allow_null=True)


class FiringSerializer(serializers.ModelSerializer[Firing]):
    outcome = serializers.ChoiceField([outcome.value for outcome in Outcome], read_only=True)
    run = FiredRunSerializer(source="experiment", allow_null=True, help_text="Null if it has none, or that is deleted.")

    class Meta:
        model = Firing
        fields = ["id", "due_at", "last_due_at", "count", "by_hand", "outcome", "message", "run"]
