"""Says why a job failed, and which job of a gang failed first."""

import re
import signal
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from polyaxon.lifecycle.state import JobReport, JobState
from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.lifecycle.wording import on_node

LINES_KEPT = 50
MAX_QUOTE_LENGTH = 300

EXCEPTION = re.compile(r"(?:\[[^\]]*\](?:<\w+>)?:? *)*(?P<text>(?:[\w.]+(?:Error|Exception)|Exception|Error)(?::.*)?)")
FRAME = re.compile(r"(?:\[[^\]]*\](?:<\w+>)?:?)*\s{2}")
MAX_ERROR_DISTANCE = 3  # further up, an error with no traceback was handled
LAUNCHER_SUMMARY = "ChildFailedError"  # torchrun's own traceback, printed after the one that matters
# PyTorch's threads often crash a process that is already on its way out with an exception.
OWN_CRASHES = ("SIGABRT", "SIGSEGV", "SIGBUS")
LOST_PEER = re.compile(
    r"connection ?(reset|closed|refused|aborted)|broken ?pipe|(closed|reset) by (remote )?peer|socket closed"
    r"|NCCL error|remote process exited|NCCL communicator was aborted|collective operation timeout|timed out waiting"
    r"|DistNetworkError|DistStoreError|UnavailableError|Horovod has been shut down|gloo/transport",
    re.IGNORECASE,
)


def explain_exit(name: str, ended: JobReport, tail: Sequence[tuple[datetime, str]]) -> JobReport:
    """Completes the report of a job that exited by itself, from its exit code and its last lines."""
    code = ended.exit_code or 0
    if code == 0:
        return replace(ended, status=Status.SUCCEEDED, reason=Reason.COMPLETED, message=f"{name} succeeded")

    lines = [line for _, line in tail]
    failed_at = ended.finished_at
    if killer := _signal_name(code):
        message = f"{name} was killed by {killer}{on_node(ended.node)}"
        if killer in OWN_CRASHES and (found := _last_exception(lines)):
            failed_at = tail[found[0]][0]
            message += f", after {found[1][:MAX_QUOTE_LENGTH]}"
    else:
        message = f"{name} exited with code {code}{on_node(ended.node)}"
        if found := _last_exception(lines):
            position, exception = found
            failed_at = tail[position][0]
            message += f": {exception[:MAX_QUOTE_LENGTH]}"
        elif last := next((line.strip() for line in reversed(lines) if line.strip()), None):
            message += f"; its last line was: {last[:MAX_QUOTE_LENGTH]}"
    return replace(
        ended, status=Status.FAILED, reason=Reason.ERROR, message=message, failed_at=failed_at, last_lines=lines
    )


def lost_a_peer(job: JobState) -> bool:
    """Whether the job's error is what a framework says when another replica has gone."""
    if job.report.reason is not Reason.ERROR:
        return job.report.reason is Reason.PEER_FAILED
    found = _last_exception(job.report.last_lines)
    return bool(LOST_PEER.search(found[1] if found else "\n".join(job.report.last_lines[-5:])))


def root_cause(failed: Sequence[JobState]) -> Condition:
    never = datetime.max.replace(tzinfo=UTC)
    culprit = min(failed, key=lambda job: (lost_a_peer(job), job.report.failed_at or job.report.finished_at or never))
    return Condition(Status.FAILED, culprit.report.reason, culprit.report.message, culprit.name)


def mark_peer_failure(job: JobState, culprit: str) -> JobState:
    """Marks a job that went down because of the culprit. One that had an error of its own keeps it."""
    if job.name == culprit or job.report.reason is Reason.PEER_FAILED:
        return job
    if job.status is Status.STOPPED:
        return job.with_report(reason=Reason.PEER_FAILED, message=f"{job.name} was stopped because {culprit} failed")
    if lost_a_peer(job):
        return job.with_report(reason=Reason.PEER_FAILED, message=f"after {culprit} failed, {job.report.message}")
    return job


def _last_exception(lines: Sequence[str]) -> tuple[int, str] | None:
    for position in reversed(range(len(lines))):
        match = EXCEPTION.fullmatch(lines[position].rstrip())
        ends_traceback = position > 0 and FRAME.match(lines[position - 1])
        if (
            match
            and LAUNCHER_SUMMARY not in match["text"]
            and (ends_traceback or position >= len(lines) - MAX_ERROR_DISTANCE)
        ):
            return position, match["text"]
    return None


def _signal_name(exit_code: int) -> str | None:
    """Shells and container runtimes report a death by signal N as exit code 128 + N."""
    try:
        return signal.Signals(exit_code - 128).name
    except ValueError:
        return None
