"""Says why an earlier step's outputs cannot stand for a step's, or be gone on in."""

import re
from collections.abc import Iterable
from datetime import datetime

from django.db.models import Q
from django.utils import timezone

from polyaxon.agent.files.folder import Entry
from polyaxon.lifecycle.statuses import FINAL_STATUSES, DesiredState, Reason, Status
from polyaxon.lifecycle.triggers import StepStatus
from polyaxon.server.artifacts import outputs
from polyaxon.server.experiments.models import Experiment, Purpose, Step
from polyaxon.server.pipelines.inputs import digest
from polyaxon.server.sweeps.state import load_state

_WRITTEN_BY_READERS = re.compile(r"(^|/)(__pycache__|\.git|\.cache)/|\.lock$")
_HIDDEN = re.compile(r"(^|/)\.")


def why_stale(step: Step, *, for_cache: bool) -> str:
    """Returns nothing if a step's outputs are there, with nothing writing to them, and its inputs are as they were.

    Those of a success must be as it left them. Those of a failure, which are to be written to, must hold no success.
    """
    found = Experiment.objects.filter(pk=step.experiment_id or 0).exclude(desired_state=DesiredState.DELETE)
    if not (run := found.first()):
        return "its earlier run has been deleted"
    sharers = Experiment.objects.filter(outputs=run.outputs_id)
    trials = Experiment.objects.filter(proposed_as__group=run)
    is_lost = ~Q(status__in=FINAL_STATUSES) | Q(outputs__expired_at__isnull=False)
    if sharers.filter(is_lost).exists() or (run.traits.has_trials and trials.filter(is_lost).exists()):
        return f"the outputs of #{run.pk} have expired, or are being written"
    if run.traits.has_steps:  # each of which is asked in its turn
        return ""
    if writer := _overwriter_of_inputs(step):
        return f"#{writer} has since written in outputs that #{step.made_by} read"
    if step.status != StepStatus.SUCCEEDED:
        writers = sharers.filter(status=Status.SUCCEEDED)
    else:
        writers = sharers.filter(pk__gt=step.made_by or 0).exclude(reason=Reason.REUSED)
    if writer := writers.values_list("pk", flat=True).first():
        return f"#{writer} has since written in the outputs of #{run.pk}"
    is_changed = step.files and _have_changed(step.files, _entries(run), for_cache=for_cache)
    return f"a later job has changed the files of #{run.pk}" if is_changed else ""


def files_of(run: Experiment) -> str:
    """Returns a hash of a local run's files, to which a later job can write, and the span of their times."""
    if (entries := _entries(run)) is None:
        return ""
    times = sorted(entry.modified for entry in entries)
    return " ".join(map(str, [_hash(entries), *times[:1], *times[-1:]]))


def resumes_of(runs: Iterable[int]) -> list[tuple[int, datetime]]:
    """Returns the later runs that have written in these runs' outputs, each with the time until which it has."""
    read = dict(Experiment.objects.filter(pk__in=list(runs)).values_list("outputs", "pk"))
    sharers = Experiment.objects.filter(outputs__in=read).exclude(reason=Reason.REUSED).order_by("pk")
    rows = sharers.values_list("pk", "outputs", "finished_at")
    return [(pk, ended or timezone.now()) for pk, key, ended in rows if pk > read[key]]


def _overwriter_of_inputs(step: Step) -> int | None:
    if not (maker := Experiment.objects.filter(pk=step.made_by or 0).only("created_at").first()):
        return None
    read = maker.dependencies.filter(purpose=Purpose.OUTPUTS).exclude(upstream=None).values_list("upstream", flat=True)
    return next((pk for pk, until in resumes_of(read) if until > maker.created_at), None)


def _have_changed(files: str, entries: list[Entry] | None, *, for_cache: bool) -> bool:
    """A resume minds no added file, such as a tokenizer's cache: its own steps put that there, and want it again."""
    if entries is None:
        return True
    at_its_end, *span = files.split()
    # What is unpacked from an archive may be older. A changed file lands here too, and so is missed in the hash.
    added = {entry.path for entry in entries if not (span and float(span[0]) <= entry.modified <= float(span[1]))}
    if for_cache and not all(map(_HIDDEN.search, added)):
        return True
    return at_its_end != _hash([entry for entry in entries if entry.path not in added])


def _entries(run: Experiment) -> list[Entry] | None:
    if run.traits.has_trials and (best := load_state(run).best_with_outputs):
        run = Experiment.objects.get(pk=best.run)
    if not (run.traits.has_jobs and run.capabilities.same_machine and outputs.is_in_sight(run.outputs)):
        return None
    return [entry for entry in outputs.store_of(run.outputs).entries() if not _WRITTEN_BY_READERS.search(entry.path)]


def _hash(entries: list[Entry]) -> str:
    return digest([(entry.path, entry.size, entry.modified) for entry in entries])[:48]  # the times need room too
