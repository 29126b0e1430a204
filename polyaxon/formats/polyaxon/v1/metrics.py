"""The `metrics` section: patterns that find metrics in the log."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from polyaxon.formats.core.report import Cursor, one_of
from polyaxon.spec.fields import Section
from polyaxon.spec.metric_source import MAX_PATTERNS, MetricName, MetricPattern, MetricSource
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import Role

ONE_OR_MORE = BeforeValidator(
    lambda one: [one] if isinstance(one, str) else one, json_schema_input_type=str | list[str]
)


class MetricsSection(Section):
    patterns: Annotated[list[MetricPattern], Field(min_length=1, max_length=MAX_PATTERNS), ONE_OR_MORE]
    """Regular expressions for the log. Each has groups that are named for metrics, or captures a name and a value."""
    names: Annotated[list[MetricName], Field(max_length=100), ONE_OR_MORE] = []
    """The only metrics to store. By default, all that match."""
    replicas: Annotated[list[str], ONE_OR_MORE] = []
    """The roles, or replicas such as worker-0, whose logs are read. By default, the first replica's."""


def metric_source(section: MetricsSection | None, roles: list[Role], at: Cursor) -> MetricSource | None:
    if not section:
        return None
    counts = {role.name: role.count for role in roles}
    for name in section.replicas:
        role, _, index = name.rpartition("-")
        is_replica = index in map(str, range(counts.get(role, 0)))
        if counts and name not in counts and not is_replica:
            advice = f"write {one_of(counts)}, or one replica, such as {roles[0].name}-0"
            (at / "replicas").error(f"there is no role or replica {shown(name)}; {advice}")
    return MetricSource(**section.model_dump(), has_named_groups=True)
