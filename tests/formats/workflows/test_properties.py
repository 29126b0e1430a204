"""Whatever is wrong with a pipeline or a schedule, its reader raises only InvalidSpec, and says where."""

import copy
import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polyaxon.formats import reader
from polyaxon.formats.summary import summarise
from polyaxon.spec.problems import InvalidSpec, Source
from polyaxon.spec.workload import Scope
from tests.formats.workflows.test_pipeline import KUBEFLOW, SWEEP, TRAIN

OUTPUT = "{{ steps.a.outputs.x }}"
FILES = {"train.yaml": TRAIN, "sweep.yaml": SWEEP, "job.json": KUBEFLOW}
VALID = {
    "version": 1,
    "kind": "pipeline",
    "params": {"lr": 1, "day": "{{ schedule.date }}"},
    "schedule": {"cron": "0 2 * * *", "timezone": "UTC", "start": "2030-01-01"},
    "concurrency": 2,
    "environment": {"env": {"A": "{{ lr }}"}},
    "steps": {
        "a": {"run": {"cmd": ["x {{ day }}"]}, "cache": True, "build": {"image": "i"}},
        "b": {"file": ["train.yaml"], "params": {"lr": OUTPUT}, "environment": {"env": {"B": OUTPUT}}, "folder": "."},
        "c": {"needs": ["b"], "trigger": "all_done", "when": OUTPUT, "for_each": [1], "run": {"cmd": "x {{ item }}"}},
        "d": {"params": {"p": OUTPUT}, "steps": {"a": {"roles": {"w": {"count": 1, "cmd": "x {{ p }}"}}}}},
        "e": {"hptuning": {"matrix": {"x": {"values": [OUTPUT]}}}, "run": {"cmd": "x {{ x }}"}},
    },
}
VALUES = [
    *(None, True, 0, -1, 1.5, "", " ", "a b", "a", "..", "/", "{{", "{{ lr }}", "{{ item }}", "{{ steps }}", OUTPUT),
    *([], [None], [[]], [OUTPUT], {}, {"a": None}, {OUTPUT: 1}, {"cmd": OUTPUT}, "job.json", "sweep.yaml"),
    *({"for": {"len": OUTPUT, "do": "x"}}, {"if": {"cond": "steps.a.outputs.x", "do": 1}}),
]


def paths(value, path=()):
    entries = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [found for key, inner in entries for found in [(*path, key), *paths(inner, (*path, key))]]


def run_through(operation, output):
    for step in getattr(operation, "steps", []):
        values = reader.with_item(Scope(values=dict.fromkeys(step.references, output)), output, is_data=True)
        with suppress(InvalidSpec):
            if step.when:
                reader.holds(step.when, values)
            if step.for_each:
                reader.items(step.for_each, values)
            run_through(reader.instantiate_step(step, values).operation, output)


@pytest.mark.slow
@settings(max_examples=150)
@given(st.sampled_from(paths(VALID)), st.sampled_from(VALUES), st.sampled_from(VALUES))
def test_any_value_in_any_place_is_read_or_refused_with_its_line(path, value, output):
    section = document = copy.deepcopy(VALID)
    for key in path[:-1]:
        section = section[key]
    section[path[-1]] = value
    sources = [Source("f.json", json.dumps(document, indent=1))]

    try:
        reading = reader.read(sources, files=reader.side_files(sources, FILES.get))
    except InvalidSpec as error:
        problems = error.problems
    else:
        problems, operation = [*reading.warnings, *reading.blockers], reading.operation
        json.dumps(summarise(reading))
        if operation.type == "schedule":
            with suppress(InvalidSpec):
                operation = reader.instantiate_firing(operation, datetime(2030, 1, 1, tzinfo=UTC), 1).operation
        run_through(operation, output)

    assert [problem for problem in problems if not problem.line or "steps_output" in str(problem)] == []
