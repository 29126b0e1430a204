"""Says why a job failed, what may mend it, and which job of a gang failed first."""

import re
import signal
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import PurePosixPath

from polyaxon.lifecycle.state import FIRST_SIGNAL_CODE, JobReport, JobState
from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.spec.messages import on_node
from polyaxon.spec.omissions import Omission

SIGNALS = {FIRST_SIGNAL_CODE + number: number.name for number in signal.Signals}
"""The names of signals by exit code: shells and container runtimes report signal N as 128 + N."""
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
MAX_LINE_LENGTH = 2000
MISSING = re.compile(
    r"no such file|not ?found|(does ?n[o']t|must) exist|not an? (valid |local |existing )?(file|folder|directory)"
    r"|(can ?not|can't|could ?n[o']t|unable to|failed to) (open|find|load|read|access|stat|cd)",
    re.IGNORECASE,
)
EXISTS = re.compile(r"already exists|File exists")
NO_MODULE = re.compile(r"No module named '?([\w.]+)")
NO_VARIABLE = re.compile(r"KeyError: '[A-Z][A-Z0-9]*_[A-Z0-9_]+'|environment variable|: unbound variable")
NO_TRACKING = "cannot import name 'tracking' from 'polyaxon' (unknown location)"
"""The error in a pod that works in the root folder, where Python takes /polyaxon for a package."""
OUR_MODULES = ("polyaxon", "polyaxon.tracking", "polyaxon_client", "polyaxon_client.tracking")
LOST_LIBRARY = (
    "`polyaxon.tracking` is on the PYTHONPATH that a job is given, so add to that and do not replace it:"
    " `PYTHONPATH=src:$PYTHONPATH`"
)
OUTPUTS_RESTORED = (
    "What it wrote before is back in its working folder: let the script go on from that, or name it in"
    " working_folder.exclude and use `polyaxon restart`"
)
TO_MOUNT = "mount a volume there with environment.mount_paths"
REMEDIES = {
    Omission.CREDENTIALS: (
        "it holds credentials: pass them with environment.secret_refs or --env-file, or ask for it with the line"
        " `!{path}` in .polyaxonignore"
    ),
    Omission.IGNORED: f"an ignore file names it: {TO_MOUNT}, or write a .polyaxonignore that lets it in",
    Omission.LINK: f"it links to outside the folder: {TO_MOUNT}",
    Omission.ENVIRONMENT: "it is a Python environment: call plain `python`, and install packages under `build`",
}


def explain_exit(name: str, ended: JobReport, tail: Sequence[tuple[datetime, str]]) -> JobReport:
    """Completes the report of a job that exited by itself, from its exit code and its last lines."""
    code = ended.exit_code or 0
    if code == 0:
        return replace(ended, status=Status.SUCCEEDED, reason=Reason.COMPLETED, message=f"{name} succeeded")

    lines = [line for _, line in tail]
    failed_at = ended.finished_at
    if killer := SIGNALS.get(code):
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
    """Says whether the job's error is what a framework prints when another replica has gone."""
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


def with_hint(report: JobReport, left_out: Mapping[str, str], *, is_resumed: bool = False) -> JobReport:
    """Adds a likely remedy to a failure's message. `left_out` says, by path, why the upload omitted a file."""
    if report.reason is not Reason.ERROR:
        return report
    hints = (_hint(line[:MAX_LINE_LENGTH], left_out, report.message) for line in report.last_lines[-LINES_KEPT:][::-1])
    hint = next(filter(None, hints), OUTPUTS_RESTORED if is_resumed and EXISTS.search(report.message) else None)
    return replace(report, message=f"{report.message.removesuffix('.')}. {hint}") if hint else report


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


def _hint(line: str, left_out: Mapping[str, str], message: str) -> str | None:
    module = NO_MODULE.search(line)
    if (module and module[1] in OUR_MODULES) or NO_TRACKING in line:
        return LOST_LIBRARY
    if module:
        wanted = "/" + module[1].replace(".", "/")
        paths = [path for path in left_out if f"/{path}".endswith((f"{wanted}/", f"{wanted}.py"))]
    elif NO_VARIABLE.search(line) and NO_VARIABLE.search(message):  # dotenv passes over a missing file in silence
        paths = [path for path in left_out if PurePosixPath(path).name.startswith(".env") and path[-1] != "/"]
    else:
        paths = [path for path in left_out if _mentions(line, path)] if MISSING.search(line) else []
    if not paths:
        return None
    return f"{paths[0]} was not uploaded, since {REMEDIES[Omission(left_out[paths[0]])].format(path=paths[0])}"


def _mentions(line: str, path: str) -> bool:
    """Says whether the line names the path, relative or under the working folder, which is always called `code`."""
    pattern = re.escape(path.removesuffix("/")).replace(r"\*", r"[^/'\"]{0,255}", 1)
    if re.fullmatch(r"\w+/?", path):  # a bare word counts only where it is set off as a path
        pattern = rf"(?:(?<=[/'\"`‘]){pattern}|{pattern}(?=[/:]|$))"  # noqa: RUF001 - coreutils' quotation mark
    return bool(re.search(rf"(?:(?<![\w./-])|(?<=/code/)|(?<=\./)){pattern}(?![\w-]|\.\w)", line))
