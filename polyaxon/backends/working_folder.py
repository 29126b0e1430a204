"""Says which runs have their working folder kept, and what their file leaves out of it."""

from pathspec import GitIgnoreSpec

from polyaxon.spec.workload import Kind, Workload


def is_kept(spec: Workload) -> bool:
    """A notebook works in its outputs folder, and a TensorBoard or a build writes nothing of the user's."""
    return not spec.kind.is_app and spec.kind is not Kind.BUILD


def exclusions(spec: Workload) -> list[str]:
    """Gives the patterns as `WorkingFolder` takes them: regular expressions, since a pod has no pathspec."""
    patterns = GitIgnoreSpec.from_lines(spec.working_folder.exclude).patterns
    return ["!" * (not found.include) + found.regex.pattern for found in patterns if found.regex]
