"""What a file would run, as `polyaxon check` and the API give it."""

from typing import Any

from polyaxon.formats.core.reading import Reading
from polyaxon.spawners.registry import make_plan


def summarise(reading: Reading) -> dict[str, Any]:
    plan = make_plan(reading.spec)
    return {
        "kind": reading.spec.kind.value,
        "framework": reading.spec.framework,
        "replicas": plan.role_counts,
        "total_resources": plan.total_resources.as_json() or None,
        "trials": reading.trials,
        "commands": reading.commands,
        "warnings": [str(problem) for problem in (*reading.obstacles, *reading.warnings)],
    }
