"""Describes what a file would run, as `polyaxon check` and the API show it."""

from typing import Any

from polyaxon.formats.core.reading import Reading, shown_command
from polyaxon.search.algorithms import count_trials
from polyaxon.spawners.registry import make_plan
from polyaxon.spec.operation import Operation, Pipeline, Schedule, Step
from polyaxon.spec.placeholders import readable


def summarise(reading: Reading) -> dict[str, Any]:
    """Of a file with a schedule, it describes one firing, and adds the timetable."""
    operation, schedule = reading.operation, None
    kind = reading.kind_as_written or operation.kind
    if isinstance(operation, Schedule):
        schedule = {**operation.timetable.model_dump(mode="json"), "summary": operation.timetable.summary}
        kind, operation = operation.child.kind, operation.child.operation
    return {
        "kind": kind.value,
        **_size(operation),
        "trials": reading.trials,
        "commands": list(map(readable, reading.commands)),
        "schedule": schedule,
        "warnings": [str(problem) for problem in (*reading.blockers, *reading.warnings)],
    }


def _size(operation: Operation) -> dict[str, Any]:
    plan = make_plan(operation.workload)
    return {
        "framework": operation.workload.framework,
        "replicas": plan.role_counts,
        "total_resources": plan.total_resources.as_json() or None,
        "steps": len(operation.steps) if isinstance(operation, Pipeline) else None,
        "graph": list(map(_step, operation.steps)) if isinstance(operation, Pipeline) else None,
    }


def _step(step: Step) -> dict[str, Any]:
    operation = step.child.operation
    return {
        "name": step.name,
        "kind": step.child.kind.value,
        "needs": step.needs,
        "trigger": step.trigger.value,
        "when": step.when and step.when.text,
        "for_each": step.for_each and step.for_each.text,
        "cache": step.cache,
        "provisional": step.child.is_provisional,
        "trials": count_trials(operation.search) if operation.search else None,
        "command": readable(shown_command(operation.workload)) or None,
        **_size(operation),
    }
