"""Keeps docs/reference/polyaxonfile.md and the JSON Schema in step with the models."""

import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from polyaxon.formats.core import limits
from polyaxon.formats.core.sweep_section import SweepSection
from polyaxon.formats.core.templates import FILTERS
from polyaxon.formats.core.validation import sections_in
from polyaxon.formats.json_schema import json_schema
from polyaxon.formats.polyaxon.v1.rendering import ForOperator, IfOperator
from polyaxon.formats.polyaxon.v1.sections import Polyaxonfile, TerminationSection
from polyaxon.formats.reader import read
from polyaxon.formats.workflows.sections import ScheduleSection, StepKeys
from polyaxon.spec.problems import Source
from polyaxon.spec.quantities import seconds
from polyaxon.spec.workload import Termination
from tests.support.paths import ROOT

REFERENCE = (ROOT / "docs/reference/polyaxonfile.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```yaml\n(.*?)```", REFERENCE, re.DOTALL)
SCHEMA = Draft202012Validator(json_schema())


def keys_of(model):
    nested = (section for field in model.model_fields.values() for section in sections_in(field.annotation))
    return set(model.model_fields).union(*map(keys_of, nested))


def quoted(text):
    return set(re.findall(r"`(\w+)`", text))


KEYS = keys_of(Polyaxonfile) | keys_of(ForOperator) | keys_of(IfOperator)
KEYS |= keys_of(StepKeys) | keys_of(ScheduleSection) | keys_of(SweepSection) | {"schedule", "sweep"}
KEY_TABLES = "".join(re.findall(r"\| Key \| Meaning \|\n((?:\|.*\n)+)", REFERENCE))


def test_every_key_is_in_a_table_of_the_reference():
    assert KEYS - quoted(KEY_TABLES) == set()


def test_every_key_in_the_reference_exists():
    assert quoted(" ".join(row.split("|")[1] for row in KEY_TABLES.splitlines())) <= KEYS


def test_the_reference_lists_the_filters():
    assert quoted(re.search(r"- Filters:(.*?)\.", REFERENCE, re.DOTALL)[1]) == set(FILTERS)


@pytest.mark.parametrize("key", TerminationSection.model_fields)
def test_the_reference_has_the_defaults_of_termination(key):
    default = re.search(rf"\| `{key}` .* Default: `?(\w+)", REFERENCE)[1]
    assert getattr(Termination(), key) == (None if default == "none" else seconds(default))


@pytest.mark.parametrize(
    ("row", "limit"),
    [
        ("Files", limits.MAX_FILES),
        ("Keys and values", limits.MAX_VALUES),
        ("Nesting", limits.MAX_DEPTH),
        ("A command", limits.MAX_TEXT_BYTES),
        ("Replicas", limits.MAX_REPLICAS),
        ("Axes", limits.MAX_AXES),
        ("Errors", limits.MAX_PROBLEMS),
    ],
)
def test_the_reference_has_the_limits(row, limit):
    assert re.search(rf"^\| {row}[^|]*\| {limit:,} ", REFERENCE, re.MULTILINE)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_examples_are_valid(example):
    reading = read([Source("example", example)])
    assert (reading.warnings, reading.blockers) == ([], [])
    SCHEMA.validate(yaml.safe_load(example.replace("1:10:2", "'1:10:2'")))  # PyYAML reads it in base 60.


@pytest.mark.parametrize(
    ("keys", "is_valid"),
    [
        ({"kind": "Experiment", "build": None, "tags": [2024], "logging": {"level": "debug"}}, True),
        ({"environment": {"replicas": {"n_workers": "{{ n }}"}, "labels": {"a": True}}}, True),
        ({"environment": {"replicas": {"n_workers": "two"}}}, False),
        ({"environment": {"resources": {"gpu": {"request": 1}}}}, False),
        ({"kind": "job"}, False),
        ({"kind": "notebook", "run": {"cmd": "x"}}, False),
        ({"version": 2}, False),
    ],
)
def test_the_schema_tells_valid_files_from_invalid_ones(keys, is_valid):
    assert SCHEMA.is_valid({"version": 1, "kind": "experiment"} | keys) is is_valid
