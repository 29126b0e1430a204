from typing import Any

from rest_framework import serializers

from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.nested_runs import NestedRuns, nested_runs


class NestedRunSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="experiment.pk")
    name = serializers.CharField(source="experiment.name", allow_blank=True)
    status = serializers.CharField(source="experiment.status")
    params = serializers.DictField(help_text="A few that differ among these runs.")
    metrics = serializers.DictField(help_text="A few that most of them have.")


class NestedRunsSerializer(serializers.Serializer[Any]):
    """The runs that its script began, as with MLflow's `start_run`."""

    count = serializers.IntegerField()
    results = NestedRunSerializer(many=True, help_text="The first 20.")

    def get_attribute(self, instance: Experiment) -> NestedRuns | None:
        return nested_runs(instance)
