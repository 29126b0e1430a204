"""The requests and the responses of the model registry's routes."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from polyaxon.server.api import inputs
from polyaxon.server.api.serializers import OptionalText
from polyaxon.server.registry import files, lineage, tags
from polyaxon.server.registry.models import LoggedModel, ModelVersion, RegisteredModel

TEXTS = serializers.DictField(child=serializers.CharField(allow_blank=True))


def _id(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=10**18, required=False, **options)


def _texts(help_text: str = "") -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), max_length=1000, required=False, help_text=help_text)


class PageQuery(inputs.Strict):
    limit = _id()
    cursor = serializers.CharField(required=False)


class ModelsQuery(PageQuery):
    project = serializers.CharField(required=False)
    name = inputs.text(required=False, help_text="Only the model that this NAME or PROJECT.NAME stands for.")


class VersionsQuery(PageQuery):
    model = _id(help_text="The model's id.")
    experiment = _id(help_text="The run that made them.")


class LoggedQuery(inputs.Strict):
    experiment = serializers.IntegerField(min_value=1, max_value=10**18, help_text="It or its nested runs logged them.")


class FileQuery(inputs.Strict):
    path = serializers.CharField(trim_whitespace=False)


class Reference(inputs.Strict):
    name = inputs.text(help_text="NAME or PROJECT.NAME.")
    version = serializers.CharField(default="latest", help_text="A number, `@ALIAS` or `latest`.")
    project = serializers.CharField(default="")
    after = serializers.CharField(default="", help_text="The key of a call of `tracking.log_model` to wait for.")


class NewVersion(inputs.Strict):
    name = inputs.text(help_text="Of the model, which is created if need be.")
    experiment = _id(help_text="The run whose outputs have the files.")
    logged_model = serializers.CharField(required=False, help_text="In place of a run: a logged model's id.")
    path = inputs.text(default="", help_text="A file or a folder there, or the name of a model that the run logged.")
    project = serializers.CharField(required=False, help_text="Default: that of the run.")
    description = inputs.text(default="")
    tags = serializers.DictField(child=inputs.text(), default=dict)
    aliases = _texts()

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        if ("experiment" in given) == ("logged_model" in given):
            raise serializers.ValidationError("Give either experiment or logged_model.")
        return given


class Changes(inputs.Strict):
    description = inputs.text(required=False)
    add_tags = _texts("Each is KEY=VALUE, or KEY alone.")
    remove_tags = _texts("Their keys.")


class ModelChanges(Changes):
    name = inputs.text(required=False)


class VersionChanges(Changes):
    add_aliases = _texts("One that another version has is taken from it.")
    remove_aliases = _texts()
    stage = serializers.ChoiceField(ModelVersion.Stage.values, required=False)


@extend_schema_field(TEXTS)
class Pairs(serializers.ReadOnlyField):
    def to_representation(self, related: Any) -> Mapping[str, str]:
        return tags.as_dict(related)


class RegisteredModelSerializer(serializers.ModelSerializer[RegisteredModel]):
    project = serializers.CharField(source="project.name", allow_null=True, default=None)
    user = serializers.CharField(source="user.username")
    tags = Pairs()
    aliases = serializers.SerializerMethodField(help_text="The number of each one's version.")
    version_count = serializers.IntegerField()
    latest_version = serializers.IntegerField(allow_null=True)

    class Meta:
        model = RegisteredModel
        fields = [
            *("id", "project", "name", "description", "tags", "aliases", "version_count", "latest_version"),
            *("user", "created_at", "updated_at"),
        ]

    def get_aliases(self, model: RegisteredModel) -> dict[str, int]:
        return {alias.name: alias.version.number for alias in model.aliases.all()}


class DataSourceSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField(help_text="volume, outputs, dataset or model.")
    name = serializers.CharField(allow_blank=True)
    detail = serializers.CharField(allow_blank=True)


class LineageSerializer(serializers.Serializer[Any]):
    run = serializers.IntegerField()
    run_name = serializers.CharField(allow_blank=True)
    project = serializers.CharField()
    deleted = serializers.BooleanField(help_text="Whether the run has been deleted since.")
    code = serializers.CharField(allow_null=True, help_text="The digest of its snapshot.")
    commit = serializers.CharField(allow_null=True)
    dirty = serializers.BooleanField(allow_null=True)
    image = serializers.CharField(allow_null=True)
    params = serializers.DictField()
    metrics = serializers.DictField()
    data = DataSourceSerializer(many=True)  # type: ignore[assignment]  # the metaclass takes it off the class


class ModelFileSerializer(serializers.Serializer[Any]):
    path = serializers.CharField()
    size = serializers.IntegerField()
    executable = serializers.BooleanField()


class VersionSummarySerializer(serializers.ModelSerializer[ModelVersion]):
    project = serializers.CharField(source="model.project.name")
    name = serializers.CharField(source="model.name")
    version = serializers.IntegerField(source="number")
    user = serializers.CharField(source="user.username")
    aliases: Any = serializers.SlugRelatedField(slug_field="name", many=True, read_only=True)
    tags = Pairs()
    experiment = serializers.IntegerField(source="run_id", allow_null=True, help_text="Null once it is deleted.")
    location = OptionalText()

    class Meta:
        model = ModelVersion
        fields = [
            *("id", "model", "project", "name", "version", "aliases", "stage", "description", "tags"),
            *("experiment", "size", "location", "user", "created_at", "updated_at"),
        ]


class VersionSerializer(VersionSummarySerializer):
    lineage = serializers.SerializerMethodField(help_text="Null if it has no run, or one that you may not read.")
    files = serializers.SerializerMethodField()

    class Meta(VersionSummarySerializer.Meta):
        fields = [*VersionSummarySerializer.Meta.fields, "lineage", "files"]

    @extend_schema_field(LineageSerializer(allow_null=True))
    def get_lineage(self, version: ModelVersion) -> dict[str, Any] | None:
        found = self.context["scope"].sees_lineage(version) and lineage.of(version)
        return asdict(found) if found else None

    @extend_schema_field(ModelFileSerializer(many=True))
    def get_files(self, version: ModelVersion) -> list[dict[str, Any]]:
        entries = files.Reader.of(version).entries()
        return [{"path": entry.path, "size": entry.size, "executable": bool(entry.mode & 0o100)} for entry in entries]


class LoggedModelSerializer(serializers.ModelSerializer[LoggedModel]):
    project = serializers.CharField(source="project.name")
    experiment = serializers.IntegerField(source="run_id", allow_null=True)
    status = serializers.CharField(help_text="PENDING, READY or FAILED.")
    size = serializers.IntegerField(help_text="Of its files, in bytes.")

    class Meta:
        model = LoggedModel
        fields = ["id", "project", "name", "experiment", "status", "size", "created_at"]


class LoggedModelsSerializer(serializers.Serializer[Any]):
    results = LoggedModelSerializer(many=True)
