"""Explains the failure of a pod that looked for a file which only a peer had."""

import contextlib
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from polyaxon.agent.files.folder import IN_A_POD
from polyaxon.agent.files.store import has
from polyaxon.agent.outputs.working_folder import CODE, IN_OUTPUTS
from polyaxon.lifecycle.diagnosis import MAX_LINE_LENGTH, MISSING
from polyaxon.lifecycle.state import JobState, State
from polyaxon.lifecycle.statuses import Reason
from polyaxon.server.artifacts import outputs
from polyaxon.server.experiments.models import Experiment

SHARE_NO_FOLDER = "pods share no folder"
IN_THE_OUTPUTS = "to get one, keep the outputs on a volume that all mount, with environment.artifact_refs"
IN_THE_WORKING_FOLDER = "to get one, mount a volume at that path with environment.mount_paths"
PATH = re.compile(r"""(?<=['"`‘])[^'"`’]+(?=['"`’])|[^\s'"`‘’:,;()\[\]]*[./]\w[^\s'"`‘’:,;()\[\]]*""")  # noqa: RUF001
MAX_LOOKS = 20


def with_hint_about_peers(experiment: Experiment, state: State) -> State:
    """Adds the remedy to the failure's message. Call it once all jobs have ended, and so have saved their files."""
    if not experiment.capabilities.pods or len(state.jobs) == 1 or not outputs.is_in_sight(experiment.outputs):
        return state
    culprit = (state.progress.verdict or state.condition).culprit
    job = next((job for job in state.jobs if job.name == culprit), None)
    if not job or not (hint := _hint(experiment, job)):
        return state
    hinted = job.with_report(message=f"{job.report.message.removesuffix('.')}. {hint}")
    shown = replace(state.condition, message=state.condition.message.replace(job.report.message, hinted.report.message))
    return replace(state, condition=shown, jobs=tuple(hinted if other is job else other for other in state.jobs))


def _hint(experiment: Experiment, job: JobState) -> str | None:
    if job.report.reason is not Reason.ERROR or SHARE_NO_FOLDER in job.report.message:
        return None
    store = outputs.store_of(experiment.outputs)
    for written, is_exact in islice(_missing(job.report.last_lines), MAX_LOOKS):
        path = posixpath.normpath(posixpath.join(CODE, written))
        if path.startswith(f"{CODE}/"):
            saved, remedy = IN_OUTPUTS + path.removeprefix(CODE), IN_THE_WORKING_FOLDER
        elif path.startswith(f"{IN_A_POD}/") and not experiment.outputs.volume:
            saved, remedy = path.removeprefix(f"{IN_A_POD}/"), IN_THE_OUTPUTS
        else:
            continue
        with contextlib.suppress(OSError):  # a run's end does not wait for the storage
            if has(store, saved, or_folder=is_exact):
                return f"Another replica wrote {written}, and {SHARE_NO_FOLDER}: {remedy}"
    return None


def _missing(lines: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Yields the paths in complaints, the last first, each with whether the complaint is about that very path."""
    for line in (line[:MAX_LINE_LENGTH] for line in reversed(lines)):
        if MISSING.search(line):
            yield from ((path.rstrip("."), "No such file" in line) for path in PATH.findall(line))
