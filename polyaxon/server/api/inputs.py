"""The parser and the serializers that validate requests."""

import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import IO, Any

from django.core.validators import RegexValidator
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.exceptions import ParseError
from rest_framework.parsers import BaseParser

from polyaxon.admission.amounts import RUNNING, from_user_units, in_user_units
from polyaxon.backends.kubernetes.allowlist import allowances
from polyaxon.formats.core.reading import CommandLineText
from polyaxon.lifecycle.statuses import Status
from polyaxon.query.parsing import parse_columns, parse_query, parse_sort
from polyaxon.query.scanning import BadQuery
from polyaxon.server.experiments.actions import MAX_TAGS
from polyaxon.server.experiments.lists.fields import CHOICES
from polyaxon.server.experiments.submission.submit import Submission
from polyaxon.server.metrics.logged_data import MAX_TAG_LENGTH
from polyaxon.spec.omissions import MAX_REPORTED, Omission
from polyaxon.spec.problems import Source
from polyaxon.spec.quantities import cores, devices, mebibytes
from polyaxon.spec.workload import MAX_PRIORITY
from polyaxon.storage.logs import cursors

MAX_OVERRIDES = 20
IDEMPOTENCY_KEY = OpenApiParameter("Idempotency-Key", location="header", description="A repeat gets the first.")
LIMITS = {"cpu": cores, "memory": mebibytes, "gpu": devices, "tpu": devices, RUNNING: devices}


class Strict(serializers.Serializer[Any]):
    """A request in which an unknown key is an error."""

    def to_internal_value(self, data: Any) -> Any:
        writable = [name for name, field in self.fields.items() if not field.read_only]
        if isinstance(data, dict) and (unknown := sorted(data.keys() - set(writable))):
            known = ", ".join(writable)
            raise serializers.ValidationError(dict.fromkeys(unknown, f"This key is not known; use {known}."))
        return super().to_internal_value(data)


def text(**options: Any) -> serializers.CharField:
    return serializers.CharField(trim_whitespace=False, allow_blank=True, **options)


def name_field(**options: Any) -> serializers.RegexField:
    advice = {"invalid": "Use up to 128 letters, digits, '-' and '_'."}
    return serializers.RegexField(r"\A[\w-]{1,128}\Z", error_messages=advice, **options)


def tag_list(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(max_length=MAX_TAG_LENGTH), max_length=MAX_TAGS, **options)


def priority_field(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=-MAX_PRIORITY, max_value=MAX_PRIORITY, **options)


def allowance_list(help_text: str) -> serializers.ListField:
    def check(allowance: str) -> None:
        if fault := allowances.fault(allowance):
            raise serializers.ValidationError(fault)

    child = serializers.CharField(validators=[check])
    return serializers.ListField(child=child, max_length=100, required=False, help_text=help_text)


def submitter_env_field() -> serializers.DictField:
    def check(variables: dict[str, str]) -> None:
        if faulty := [name for name in variables if not name or "=" in name or not name.isprintable()]:
            raise serializers.ValidationError(f"{faulty[0].partition('=')[0][:80]!a} is not a variable's whole name.")

    help_text = "The environment that a local job starts from. The embedded server keeps it out of its database."
    return serializers.DictField(child=text(), default=dict, validators=[check], help_text=help_text)


class SubmissionSerializer(Strict):
    content = text(help_text="The text of a polyaxonfile, a Kubernetes manifest, a W&B sweep or an NNI config.")
    overrides = serializers.ListField(
        child=text(), max_length=MAX_OVERRIDES, default=list, help_text="Further files, merged left to right."
    )
    file_names = serializers.ListField(
        child=serializers.CharField(max_length=4096),
        default=list,
        help_text="What messages call the content and each override.",
    )
    files = serializers.DictField(
        child=text(), default=dict, help_text="The texts of the files that the content names, by those names."
    )
    params = serializers.DictField(default=dict)
    param_texts = serializers.DictField(child=text(), default=dict, help_text="Params as text, read as `-P` reads it.")
    env = serializers.DictField(child=text(), default=dict)
    code = serializers.RegexField(r"\A[0-9a-f]{64}\Z", allow_null=True, default=None, help_text="A snapshot's digest.")
    commit = serializers.RegexField(
        r"\A[0-9a-f]{40,64}\Z", allow_null=True, default=None, help_text="Of the git checkout that the code came from."
    )
    dirty = serializers.BooleanField(
        allow_null=True, default=None, help_text="Whether the code differs from that commit."
    )
    left_out = serializers.DictField(
        child=serializers.ChoiceField([why.value for why in Omission]),
        default=dict,
        help_text="By path, why the snapshot lacks it. A job that fails on such a path is told.",
    )
    code_folder = text(
        max_length=3 * 4096,
        default="",
        validators=[RegexValidator(r"\A/(?!.*%00)", "Give an absolute path.", flags=re.DOTALL)],
        help_text="The percent-encoded path that the code came from. A local job imports its snapshot instead.",
    )
    name = name_field(allow_null=True, default=None)
    tags = tag_list(default=list)
    priority = priority_field(allow_null=True, default=None)
    accelerators = serializers.BooleanField(default=True, help_text="False drops every GPU and TPU request.")
    submitter_env = submitter_env_field()
    submitter_env_of = serializers.IntegerField(
        min_value=1,
        max_value=10**18,
        allow_null=True,
        default=None,
        help_text="A run of yours, whose submitter's environment this one starts from.",
    )

    def validate_left_out(self, paths: dict[str, str]) -> dict[str, str]:
        if len(paths) > MAX_REPORTED or not all(0 < len(path) <= 4096 for path in paths):
            raise serializers.ValidationError(f"Give at most {MAX_REPORTED} paths, of 1 to 4,096 characters.")
        return paths


class DryRunSerializer(SubmissionSerializer):
    code_size = serializers.IntegerField(
        min_value=0, allow_null=True, default=None, help_text="The bytes of the snapshot that a run would upload."
    )
    check_fit = serializers.BooleanField(default=False, help_text="Refuse it if it is too large ever to start here.")


class SweepOverrides(Strict):
    concurrency = serializers.IntegerField(
        min_value=1, max_value=10**9, required=False, help_text="For a group or a pipeline."
    )
    max_trials = serializers.IntegerField(min_value=1, max_value=10**9, required=False, help_text="For a group.")


class ExperimentChanges(SweepOverrides):
    name = name_field(allow_blank=True, required=False)
    tags = tag_list(required=False, help_text="Replaces them all.")
    add_tags = tag_list(required=False, help_text="Keeps the others, whoever is changing them meanwhile.")
    remove_tags = tag_list(required=False)
    archived = serializers.BooleanField(required=False, help_text="A group's trials follow it.")
    priority = priority_field(required=False)


class ProjectChanges(Strict):
    description = serializers.CharField(allow_blank=True, required=False)
    quota = serializers.DictField(required=False, help_text=f"Any of {', '.join(LIMITS)}; null lifts one. For staff.")
    max_priority = priority_field(allow_null=True, required=False, help_text="For staff.")
    allow = allowance_list("Widens the pod allowlist, as with host-network or capability=IPC_LOCK. For staff.")
    disallow = allowance_list("Takes back what was allowed. For staff.")

    def validate_quota(self, quota: dict[str, Any]) -> dict[str, float | None]:
        if unknown := quota.keys() - LIMITS.keys():
            raise serializers.ValidationError(f"There is no limit on {min(unknown)!r}; use {', '.join(LIMITS)}.")
        try:
            amounts = {name: LIMITS[name](limit) for name, limit in quota.items() if limit is not None}
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None
        return dict.fromkeys(quota) | in_user_units(from_user_units(amounts))


class StopSerializer(Strict):
    force = serializers.BooleanField(default=False, help_text="Do not wait for the backend, which may be gone.")


class RerunVariables(Strict):
    env = serializers.DictField(
        child=text(), default=dict, help_text="Added to the run's `env`, which comes along only if you gave it."
    )
    submitter_env = submitter_env_field()


class RestartSerializer(RerunVariables):
    copy = serializers.BooleanField(default=False, help_text="Start with a copy of the outputs.")
    from_step = serializers.CharField(
        max_length=64, required=False, help_text="For a pipeline: run this step and all after it, and keep the others."
    )


class ResumeSerializer(SweepOverrides, RerunVariables):
    pass


class Parsed(serializers.CharField):
    """A text in the query language, which validation parses."""

    def __init__(self, parse: Callable[[str], Any], help_text: str) -> None:
        super().__init__(required=False, allow_blank=True, help_text=help_text)
        self._parse = parse

    def run_validation(self, data: Any = serializers.empty) -> Any:
        try:
            return self._parse(data) if isinstance(data, str) else super().run_validation(data)
        except BadQuery as error:
            raise serializers.ValidationError(str(error)) from None


class ExperimentFilter(Strict):
    query = Parsed(partial(parse_query, choices=CHOICES), "Such as `status:running|queued, metric.loss:<0.3`.")
    sort = Parsed(parse_sort, "Such as `-metric.accuracy, created_at`. Default: newest first.")
    columns = Parsed(parse_columns, "The params and metrics to give, such as `params.*, metric.loss`. Default: all.")
    group = serializers.IntegerField(
        min_value=1, max_value=10**18, required=False, help_text="Only its trials, steps or scheduled runs."
    )
    status = serializers.ListField(child=serializers.ChoiceField([status.value for status in Status]), required=False)
    limit = serializers.IntegerField(min_value=1, max_value=10**18, required=False)


class ExperimentPageFilter(ExperimentFilter):
    cursor = serializers.CharField(required=False)


class LogFilter(Strict):
    job = serializers.CharField(required=False, help_text="A replica's name, such as worker-1.")
    attempt = serializers.IntegerField(min_value=1, max_value=10**9, required=False)
    completion = serializers.IntegerField(min_value=0, max_value=10**9, required=False, help_text="A Job's index.")


class LogPageFilter(LogFilter):
    tail = serializers.IntegerField(min_value=0, max_value=10**9, required=False, help_text="Start so many lines back.")
    follow = serializers.BooleanField(default=False, help_text="Give a `next` for as long as more may be written.")
    cursor = serializers.RegexField(cursors.PATTERN, required=False)


def validated(serializer: type[Strict], data: Any) -> dict[str, Any]:
    checked = serializer(data=data)
    checked.is_valid(raise_exception=True)
    return dict(checked.validated_data)


def idempotency_key(header: str) -> str:
    if len(header) > 128 or not header.isprintable():
        raise serializers.ValidationError({"Idempotency-Key": "Use at most 128 printable characters."})
    return header


def as_submission(data: dict[str, Any], key: str = "") -> Submission:
    texts, given = [data.pop("content"), *data.pop("overrides")], data.pop("file_names")
    names = [*given, *(f"overrides.{n - 1}" if n else "content" for n in range(len(given), len(texts)))]
    data["params"] |= {name: CommandLineText(typed) for name, typed in data.pop("param_texts").items()}
    return Submission(list(map(Source, names, texts)), idempotency_key=idempotency_key(key), **data)


class StorableJSONParser(BaseParser):
    """Parses JSON, and refuses what a database cannot store: NaN, and halves of characters."""

    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        try:
            data = json.loads(stream.read())
            json.dumps(data, ensure_ascii=False, allow_nan=False).encode()
        except (ValueError, RecursionError) as error:
            raise ParseError(f"The request is not valid JSON: {error}") from None
        return data
