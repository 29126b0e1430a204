"""Where a job that calls no tracking library reports its metrics: in its log, in a file, or in TensorBoard's events."""

import posixpath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from polyaxon.spec.fields import Frozen

MAX_PATTERNS = 20
MAX_PROGRAM_SIZE = 5000
"""RE2's time is the text's length times this size, at worst."""
STEP = "step"
"""The name of the group that captures the step."""


class MetricSource(Frozen):
    kind: Literal["log", "text", "json", "events"] = "log"
    """The job's standard output and error; a file of text, or of JSON lines; or a folder of event files."""
    path: str = ""
    """The absolute path of the file or the folder. Each replica has its own."""
    patterns: list[str] = []
    """For the log and for text, in RE2's syntax. The first group captures a metric's name, and the second its value."""
    has_named_groups: bool = False
    """Whether a group with a name captures the value of that metric instead."""
    names: list[str] = []
    """The only metrics that are stored, unless it is empty."""
    replicas: list[str] = []
    """The roles and the single replicas that report. If it is empty, the first that trains does."""

    @property
    def folder(self) -> str:
        return self.path if self.kind == "events" else posixpath.dirname(self.path)


def compiled(pattern: str) -> Any:
    """Compiles a pattern for bytes with RE2, which never backtracks. Raises ValueError."""
    import re2  # few commands need it

    options = re2.Options()
    options.log_errors, options.max_mem = False, 2 << 20
    try:
        found = re2.compile(pattern.encode(), options)
    except re2.error as error:
        why = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        advice = "write it in RE2's syntax, which has no look-around and no back-reference"
        raise ValueError(f"this is not a pattern ({why!s:.100}); {advice}") from None
    if found.programsize > MAX_PROGRAM_SIZE:
        raise ValueError("this pattern is too large; write + or * in place of long counted repetitions")
    return found


def group_names(pattern: Any) -> dict[str, int]:
    return {name.decode(): index for name, index in pattern.groupindex.items()}


def _captures_a_pair(pattern: str) -> str:
    if compiled(pattern).groups < 2:
        raise ValueError(r"this needs two groups, for a metric's name and then its value, as in (\w+)=(\S+)")
    return pattern


def _captures_a_metric(pattern: str) -> str:
    found = compiled(pattern)
    names = group_names(found)
    if not (names.keys() - {STEP} if names else found.groups >= 2):
        raise ValueError(
            r"this captures no metric; name a group, as in loss: (?P<loss>\S+), or write two groups without names,"
            r" for a name and then a value, as in (\w+)=(\S+)"
        )
    return pattern


PairPattern = Annotated[str, Field(max_length=1000), AfterValidator(_captures_a_pair)]
MetricPattern = Annotated[str, Field(max_length=1000), AfterValidator(_captures_a_metric)]


def _printable(name: str) -> str:
    if not name.isprintable():
        raise ValueError("this cannot name a metric; use printable characters")
    return name


MetricName = Annotated[str, Field(min_length=1, max_length=240), AfterValidator(_printable)]
