"""Puts the end of a job into one sentence, from its exit code and its log."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from polyaxon.lifecycle.diagnosis.failure import SIGNAL_NAMES, Failure, quoted, tells_of_lost_peer
from polyaxon.lifecycle.diagnosis.first_failure import OWN_CRASHES, Log
from polyaxon.lifecycle.state import FIRST_SIGNAL_CODE, JobReport
from polyaxon.lifecycle.statuses import Reason, Status
from polyaxon.spec.messages import on_node

LINES_READ = 5000
"""Enough for the Python and C++ stacks of dozens of ranks."""
LINES_KEPT = 50
LAST_WORDS = 5
SURELY_A_PEER = re.compile(r"gloo/transport|remote process exited|Horovod has been shut down|DistNetworkError")
"""Other words for a lost connection may be about any server."""

Tail = Sequence[tuple[datetime, str]]


def lines_to_read(ended: JobReport) -> int:
    """Returns how many of its last lines explain a job's end. After an exit code of 0 there is nothing to explain."""
    return LINES_READ if ended.exit_code else 0


def explain_exit(name: str, ended: JobReport, tail: Tail) -> JobReport:
    """Completes the report of a job that exited by itself, from its exit code and its last lines."""
    code = ended.exit_code or 0
    if code == 0:
        return replace(ended, status=Status.SUCCEEDED, reason=Reason.COMPLETED, message=f"{name} succeeded")

    lines = [line for _, line in tail]
    log = Log(lines)
    failure, killer = log.first_failure(), SIGNAL_NAMES.get(code - FIRST_SIGNAL_CODE)
    if failure and killer and not _explains_signal(failure, FIRST_SIGNAL_CODE - code, len(lines)):
        failure = None
    if failure and failure.code == FIRST_SIGNAL_CODE - code:
        killer = None  # mpirun only passes on its rank's signal
    if failure and failure.rank and killer == "SIGALRM":
        killer = None  # with that signal our hook ends a failed rank's wait for its peers
    message = f"{name} {f'was killed by {killer}' if killer else f'exited with code {code}'}{on_node(ended.node)}"
    if failure:
        message += f"{', after' if killer else ':'} {_described(failure)}"
    elif last := _last_words(lines, log, is_killed=bool(killer)):
        message += f"; its last line was: {last}"
    return replace(
        ended,
        status=Status.FAILED,
        reason=Reason.ERROR,
        message=message,
        failed_at=tail[failure.first][0] if failure else ended.finished_at,
        last_lines=_excerpt(lines, failure),
    )


def explain_stop(name: str, ended: JobReport, tail: Tail) -> JobReport:
    """Completes the report of a job that was stopped. If it was already on its way out, `failed_at` says since when."""
    lines, stopped = [line for _, line in tail], replace(ended, status=Status.STOPPED, message=f"{name} was stopped")
    log = Log(lines)
    failure = log.first_failure() if ended.exit_code else None
    if not failure or failure.lost_a_peer or not (failure.rank or (log.last_line() or 0) < failure.last + LAST_WORDS):
        return stopped
    message = f"{stopped.message}{on_node(ended.node)}, after {_described(failure)}"
    return replace(stopped, message=message, failed_at=tail[failure.first][0], last_lines=_excerpt(lines, failure))


def _explains_signal(failure: Failure, code: int, count: int) -> bool:
    """Says whether the failure led to the job's signal. Launchers pass on a rank's, and Lightning kills itself."""
    is_last = failure.last >= count - LAST_WORDS
    return bool(failure.rank) or failure.code is not None or code in OWN_CRASHES or (failure.lost_a_peer and is_last)


def _described(failure: Failure) -> str:
    error = quoted(failure.error)
    if failure.code is None and not failure.rank:
        return error
    rank = failure.rank or "a rank"
    if failure.lost_a_peer and SURELY_A_PEER.search(error):
        return f"{rank} lost a peer: {error}"
    if failure.code is None:
        return f"{rank} {'raised' if failure.is_raised else 'failed with'} {error}"
    if failure.code < 0:
        return f"{rank} was killed by {SIGNAL_NAMES.get(-failure.code, f'signal {-failure.code}')}"
    words = f", after {error}" if error else f"; its last line was: {quoted(failure.last_words)}"
    return f"{rank} exited with code {failure.code}{words * bool(error or failure.last_words)}"


def _last_words(lines: Sequence[str], log: Log, *, is_killed: bool) -> str:
    """Returns the last line, or one just before it that tells of a lost peer. Before a signal, only that counts."""
    recent = [quoted(line.strip()) for line in reversed(lines[-LAST_WORDS:])]
    if lost := next(filter(tells_of_lost_peer, recent), ""):
        return lost
    return "" if is_killed else quoted(log.last_words())


def _excerpt(lines: list[str], failure: Failure | None) -> list[str]:
    """Returns the lines to keep. They end at a rank's failure, since what follows is its peers' and its launcher's."""
    end = failure.last + 1 if failure and failure.rank else len(lines)
    return lines[max(end - LINES_KEPT, 0) : end]
