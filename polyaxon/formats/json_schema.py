"""The JSON Schema of a polyaxonfile, for editors. It is as lenient as the reader about how a value is spelled."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from polyaxon.formats.core.sweep_section import SweepSection
from polyaxon.formats.polyaxon.v1.sections import KINDS_THAT_TAKE, NEEDED, WRITTEN_KINDS, Polyaxonfile
from polyaxon.formats.workflows.sections import ScheduleSection, StepKeys
from polyaxon.spec.kinds import Kind

_LATE_REF = "$lateRef"  # pydantic follows each `$ref` that it meets, and knows only its own definitions.
_COMPUTED = {
    "description": "A template, or a `for` or `if` operator.",
    "anyOf": [
        {"type": "string", "pattern": r"\{[{%]"},
        {"type": "object", "patternProperties": {"^(for|if)$": {"type": "object", "required": ["do"]}}}
        | {"additionalProperties": False, "minProperties": 1, "maxProperties": 1},
    ],
}


class Step(StepKeys, Polyaxonfile):
    """A step of a pipeline, written in place or in a file."""

    steps: dict[str, "Step"] = {}


class File(Polyaxonfile):
    steps: dict[str, Step] = {}
    """A pipeline's steps, by name."""
    schedule: ScheduleSection | None = None
    """When to run it, again and again or once."""
    sweep: SweepSection | None = None
    """A group's concurrency and budget, in place of those under hptuning."""


def json_schema() -> dict[str, Any]:
    generated = json.dumps(File.model_json_schema(schema_generator=_Generator))
    schema = json.loads(generated.replace(_LATE_REF, "$ref"))
    schema["$defs"]["Computed"] = _COMPUTED
    schema["properties"]["version"] = {"const": 1}
    return {
        "$schema": _Generator.schema_dialect,
        **schema,
        "title": Polyaxonfile.__name__,
        "description": "An experiment, group, pipeline, job, build, notebook, tensorboard or service.",
        "required": ["version", "kind"],
        "allOf": [_rules_of(kind) for kind in WRITTEN_KINDS],
    }


def _rules_of(kind: Kind) -> dict[str, Any]:
    refused = {key: {"type": "null"} for key, kinds in KINDS_THAT_TAKE.items() if kind not in kinds}
    return {
        "if": {"properties": {"kind": {"const": kind.value}}},
        "then": {"properties": refused, "required": list(NEEDED.get(kind, ())[:1])},
    }


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        """Lets an optional key also be empty."""
        return {"anyOf": [self.generate_inner(schema["schema"]), {"type": "null"}]}

    def model_field_schema(self, schema: Any) -> JsonSchemaValue:
        return _or_computed(super().model_field_schema(schema))

    def list_schema(self, schema: Any) -> JsonSchemaValue:
        listed = super().list_schema(schema)
        return listed | {"items": _or_computed(listed["items"])}

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def literal_schema(self, schema: Any) -> JsonSchemaValue:
        return _in_any_case(schema["expected"])

    def enum_schema(self, schema: Any) -> JsonSchemaValue:
        return _in_any_case([member.value for member in schema["members"] if member is not Kind.SCHEDULE])


def _or_computed(schema: JsonSchemaValue) -> JsonSchemaValue:
    return {"anyOf": [*schema.get("anyOf", [schema]), {_LATE_REF: "#/$defs/Computed"}]}


def _in_any_case(words: list[str]) -> JsonSchemaValue:
    """Returns a schema for these words in any case. Editors complete the list, and accept the pattern."""
    spellings = ("".join(f"[{letter.lower()}{letter.upper()}]" for letter in word) for word in words)
    return {"anyOf": [{"enum": words}, {"type": "string", "pattern": f"^({'|'.join(spellings)})$"}]}
