"""The template tags that show what runs ran in, and which of them share their code."""

from collections import defaultdict
from collections.abc import Sequence

from django import template

from polyaxon.server.experiments.environments import ReplicaEnvironment, launcher_of, main_environments
from polyaxon.server.experiments.models import Experiment

register = template.Library()


@register.simple_tag
def environment_of(run: Experiment) -> ReplicaEnvironment | None:
    return main_environments([run]).get(run.pk)


@register.simple_tag
def code_versions(runs: Sequence[Experiment]) -> list[list[int]]:
    """Returns the ids of the runs that have uploaded code, in one list for each distinct snapshot."""
    versions = defaultdict(list)
    for run in runs:
        if code := launcher_of(run).code:
            versions[code.digest].append(run.pk)
    return list(versions.values())
