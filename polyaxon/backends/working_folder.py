"""Converts a file's `working_folder.exclude` into the form that the agent takes."""

from pathspec import GitIgnoreSpec

from polyaxon.spec.workload import Workload


def exclusions(spec: Workload) -> list[str]:
    """Returns `working_folder.exclude` as regular expressions for `WorkingFolder`, since a pod has no pathspec."""
    patterns = GitIgnoreSpec.from_lines(spec.working_folder.exclude).patterns
    return ["!" * (not found.include) + found.regex.pattern for found in patterns if found.regex]
