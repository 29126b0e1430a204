"""Says why a job failed, which job of a gang failed first, and what may mend it."""

from polyaxon.lifecycle.diagnosis.culprit import lost_a_peer, mark_peer_failure, root_cause
from polyaxon.lifecycle.diagnosis.exits import LINES_KEPT, explain_exit, explain_stop, lines_to_read
from polyaxon.lifecycle.diagnosis.left_out import MISSING
from polyaxon.lifecycle.diagnosis.lines import MAX_LINE_LENGTH
from polyaxon.lifecycle.diagnosis.remedies import DEFAULT_LIMIT, ON_THIS_MACHINE, Remedies, with_hint

__all__ = [
    "DEFAULT_LIMIT",
    "LINES_KEPT",
    "MAX_LINE_LENGTH",
    "MISSING",
    "ON_THIS_MACHINE",
    "Remedies",
    "explain_exit",
    "explain_stop",
    "lines_to_read",
    "lost_a_peer",
    "mark_peer_failure",
    "root_cause",
    "with_hint",
]
