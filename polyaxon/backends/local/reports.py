"""Turns the state in a job's folder into a report on the job."""

import socket
import time
from dataclasses import replace
from datetime import UTC, datetime

from polyaxon.backends.base import Gang
from polyaxon.backends.local import mirror
from polyaxon.backends.local.workspace import Workspace
from polyaxon.lifecycle import diagnosis
from polyaxon.lifecycle.state import JobReport
from polyaxon.lifecycle.statuses import Reason, Status
from polyaxon.storage.layout import Storage
from polyaxon.storage.logs import files


def report_on(job: str, gang: Gang, workspace: Workspace, storage: Storage) -> JobReport | None:
    name = gang.incarnation(job)
    folder = workspace.job(name)
    supervised = folder.is_supervised()  # first: a supervisor records the end before it lets go
    facts = folder.read()
    if not facts:
        return JobReport(Status.STARTING, Reason.LAUNCHING, f"{job} is starting") if supervised else None

    started_at = datetime.fromtimestamp(facts["started_at"], UTC)
    last_beat, pauses = folder.heartbeat(until=facts.get("finished_at", time.time()))
    running = JobReport(Status.RUNNING, Reason.STARTED, f"{job} is running", started_at=started_at, pauses=pauses)
    has_ended = "finished_at" in facts or not supervised
    if has_ended and (message := mirror.pending_upload(workspace, name)):
        report = replace(running, reason=Reason.SAVING_OUTPUTS, message=message, exit_code=facts.get("exit_code"))
    elif "finished_at" not in facts:
        message = f"{job} lost its supervisor: it was killed, or this machine restarted"
        lost = replace(running, status=Status.FAILED, reason=Reason.NODE_LOST, message=message)
        report = running if supervised else replace(lost, finished_at=datetime.fromtimestamp(last_beat, UTC))
    else:
        finished_at = datetime.fromtimestamp(facts["finished_at"], UTC)
        report = replace(running, exit_code=facts.get("exit_code"), finished_at=finished_at)
        if "error" in facts:
            message = f"{job} could not start: {facts['error']}"
            report = replace(report, status=Status.FAILED, reason=Reason.CONFIG_ERROR, message=message)
        else:
            tail = files.last_lines(storage.job_log(*gang.attempt, name), diagnosis.lines_to_read(report))
            report = (diagnosis.explain_stop if facts["stopped"] else diagnosis.explain_exit)(job, report, tail)
    return replace(report, node=socket.gethostname())


def with_loss(job: str, report: JobReport, loss: str) -> JobReport:
    """Turns a success into a failure, for a job whose files could not be kept."""
    if report.status is not Status.SUCCEEDED:
        return report
    return replace(report, status=Status.FAILED, reason=Reason.OUTPUTS_LOST, message=f"{job} ended well; {loss}")
